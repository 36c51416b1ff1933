import { describeStandalone } from "../support/index.js";

describeStandalone("tidings bench", {}, (server) => {
  const bench = (...more: string[]) => [
    "bench",
    "paced",
    "--seconds",
    "1",
    "--warm-up",
    "0",
    "--url",
    server.nodes[0]!.wsUrl,
    ...more,
  ];

  test("shows its progress, and counts what the server stored", async () => {
    const { code, output } = await server.run(bench());
    expect({ code, output }).toMatchObject({
      code: 0,
      output: expect.stringMatching(/measuring: .* deliveries\/s[^]*p99/),
    });
    const checked = Number(/checked +([\d,]+)/.exec(output)![1]!.replaceAll(",", ""));
    expect(await server.sql("SELECT COUNT(*) AS n FROM events WHERE counts = 1")).toEqual([{ n: checked }]);
  });

  test("says so when its secret is not the server's", async () => {
    const run = await server.run(bench(), { TIDINGS_JWT_SECRET: "x".repeat(32) });
    expect(run).toMatchObject({ code: 1, output: expect.stringContaining("TOKEN_INVALID") });
  });
});
