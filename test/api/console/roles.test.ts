import { at, sendFile, useAttachmentsFolder } from "../../support/content.js";
import { declaredMethods, describeBothModes, refusal, type Setup } from "../../support/index.js";
import { followLink, linkFromCommand, signInOperator } from "../../support/operators.js";
import { itemsOf, outcome } from "../../support/users.js";
import { ADMIN_ROWS, type Scene } from "../auth/access-rows.js";
import { LEAST_ROLES, ONLY_READS } from "./role-rows.js";

const METHODS = declaredMethods("admin", "Admin");
const ROLES = Object.keys(LEAST_ROLES);
const OPERATOR_ROLES = ROLES.filter((role) => role !== "backend");
const methodsOf = (role: string) =>
  Object.values(LEAST_ROLES)
    .slice(0, ROLES.indexOf(role) + 1)
    .flat();

const setup: Setup = { apps: { other: {} }, before: useAttachmentsFolder, nodes: { connect: 1, push: 1 } };

describeBothModes("operators' roles", setup, (server) => {
  const byMethod = async (call: (method: string) => Promise<string>) =>
    Object.fromEntries(await Promise.all(METHODS.map(async (method) => [method, await call(method)])));

  test("the table has one place for every declared method", () => {
    expect(methodsOf("backend").sort()).toEqual(METHODS.toSorted());
  });

  // An empty request changes next to nothing, and a role that is let through gets the backend's own answer to it.
  test.each(OPERATOR_ROLES)("a %s may call its methods and no other, by HTTP and by gRPC", async (role) => {
    const operator = await signInOperator(server, role);
    const { token, methods } = operator.session;
    const [asBackend, ...asOperator] = await Promise.all(
      [server.admin(), operator, server.grpcAdmin({ token })].map((caller) =>
        byMethod((method) => outcome(caller.call(method))),
      ),
    );
    expect(Object.values(asBackend)).not.toContain("FORBIDDEN");
    const expected = METHODS.map((method) => [
      method,
      methodsOf(role).includes(method) ? asBackend[method] : "FORBIDDEN",
    ]);
    for (const outcomes of asOperator) expect(outcomes).toEqual(Object.fromEntries(expected));
    expect(methods.sort()).toEqual(methodsOf(role).sort());

    const trail = await itemsOf(server.admin(), "listAudit", { operator: operator.session.name });
    const recorded = (wanted: (entry: any) => boolean) =>
      [...new Set(trail.filter(wanted).map(({ method }) => method))].sort();
    expect(recorded((entry) => entry.outcome === "FORBIDDEN")).toEqual(
      METHODS.filter((method) => !methods.includes(method)).sort(),
    );
    expect(recorded((entry) => entry.kind === "change" && entry.outcome !== "FORBIDDEN")).toEqual(
      methodsOf(role)
        .filter((method) => !ONLY_READS.test(method))
        .sort(),
    );
  });

  test("no method shows a message to a viewer, or to anyone without the trail saying so", async () => {
    const [targetId, reporterId] = server.users("target", "reporter");
    const [target, reporter] = [server.http(targetId), server.http(reporterId)];
    const conversationId = await target.createGroup([reporterId]);
    const file = at(await sendFile(target, conversationId, "bytes"));
    const { seq, messageId } = await target.send(conversationId, "secret");
    const scene: Scene = {
      ...{ conversationId, targetId, seq, messageId },
      newLobby: () => Promise.resolve("lobby:main"),
      newFile: () => Promise.resolve(file),
      newReport: () => reporter.call("report", { conversationId, seq, reason: "rude" }),
    };
    const more: Record<string, object> = { getMessages: { seqs: [seq] }, search: { query: "secret" } };

    const showing = [];
    for (const method of METHODS.filter((each) => ONLY_READS.test(each))) {
      const params = { ...(await ADMIN_ROWS[method]![0]({ ...scene, token: "" })), ...more[method] };
      const admin = await signInOperator(server, "admin");
      let text = JSON.stringify(await admin.call(method, params));
      if (method === "exportUser")
        text = JSON.stringify(await admin.call(method, { ...params, cursor: JSON.parse(text).nextCursor }));
      const { items } = await server.admin().call("listAudit", { operator: admin.session.name, kind: "read" });
      if (!text.includes("secret") && method !== "getDownloadUrl") continue;
      showing.push(method);
      const subject = method === "exportUser" ? { userId: targetId } : { conversationId };
      expect(items).toEqual([expect.objectContaining({ method, outcome: "OK", ...subject })]);
    }
    expect(showing).toEqual(expect.arrayContaining(["pull", "search", "listReports", "exportUser", "getDownloadUrl"]));
    expect(showing.filter((method) => LEAST_ROLES.viewer.includes(method))).toEqual([]);
    expect((await server.admin().call("getConversation", { conversationId })).lastMessage.message.text).toBe("secret");
  });

  test("a role holds in its own app, or in all", async () => {
    const conversationId = await server.admin({ app: "other" }).createGroup([]);
    const ofOne = await signInOperator(server, "admin");
    const ofAll = await followLink(await linkFromCommand(server, "everywhere"));
    const ask = ({ session }: typeof ofOne, app: string) =>
      server
        .grpcService("tidings.v1.Admin", { authorization: `Bearer ${session.token}`, "tidings-app": app })
        .call("getConversation", { conversationId });

    expect([ofOne.session.apps, ofAll.session.apps.sort()]).toEqual([["default"], ["default", "other"]]);
    expect(await outcome(ofOne.call("getConversation", { conversationId }))).toBe("NOT_FOUND");
    expect(await refusal(ask(ofOne, "other"))).toMatchObject({
      reason: "FORBIDDEN",
      message: expect.stringContaining("tidings-app"),
    });
    expect(await outcome(ask(ofAll, "other"))).toBe("ok");
    expect(await outcome(ask(ofAll, "default"))).toBe("NOT_FOUND");
    expect(await outcome(ask(ofAll, "missing"))).toBe("FORBIDDEN");
  });

  test("a session is no API key and no user's token", async () => {
    const { token } = (await signInOperator(server, "admin")).session;
    const callers = [
      server.admin({ token, as: "alice" }),
      server.grpcAdmin({ token, as: "alice" }),
      server.http("alice", { token }),
    ];
    for (const caller of callers) expect(await outcome(caller.call("sync"))).toBe("TOKEN_INVALID");
    expect(await outcome(server.connect("alice", { token }))).toBe("TOKEN_INVALID");
  });
});
