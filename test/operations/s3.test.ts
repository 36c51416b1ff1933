// Every source of credentials here is a mock on loopback. test/slow/attachments-s3.test.ts has a real store.
import { writeFileSync } from "node:fs";
import type { Env } from "../../stack/child.js";
import { at, linkTo, put, reasonIn, sendFile, upload as uploadFile } from "../support/content.js";
import { describeStandalone, eventually, type TestServer, until } from "../support/index.js";
import { PHOTOS, realPhoto } from "../support/photos.js";
import { sendPhoto, thumbnailAt } from "../support/pictures.js";
import { AwsMock, WEB_IDENTITY } from "./aws-mock.js";

const CHAT = "private:alice:bob";
const aws = new AwsMock();
afterAll(() => aws.close());

async function before({ env }: TestServer) {
  await aws.start();
  env.TIDINGS_S3_URL = `${aws.url}/bucket`;
}

describeStandalone("attachments in S3", { before }, (server) => {
  async function restartWith(credentials: Env): Promise<void> {
    const node = server.nodes[0]!;
    for (const name of Object.keys(node.env)) if (/^(AWS_|TIDINGS_S3_(?!URL))/.test(name)) node.env[name] = undefined;
    Object.assign(node.env, credentials);
    await node.restart();
  }

  const download = async (file: { conversationId: string; seq: number }) =>
    fetch(await linkTo(server.http("bob"), file));
  const send = (text: string) => sendFile(server.http("alice"), CHAT, text);
  const upload = async () => put((await server.http("alice").call("createUpload", { to: "bob", size: 1 })).url, "x");
  const logged = (text: string) => until(text, () => server.nodes[0]!.output.includes(text));
  const asTask = () => ({ AWS_CONTAINER_CREDENTIALS_FULL_URI: `${aws.url}/container` });

  test("with no credentials anywhere, the log says so at the start, and an upload is refused", async () => {
    await logged("TIDINGS_S3_ACCESS_KEY_ID");
    expect(await reasonIn(upload())).toBe("UNAVAILABLE");
  });

  const inVariables = (prefix: string) => {
    const { AccessKeyId, SecretAccessKey, Token } = aws.issue();
    const values = { ACCESS_KEY_ID: AccessKeyId, SECRET_ACCESS_KEY: SecretAccessKey, SESSION_TOKEN: Token };
    return Object.fromEntries(Object.entries(values).map(([name, value]) => [prefix + name, value]));
  };

  test("a photo that is sent as an image is replaced in the bucket", async () => {
    await restartWith(inVariables("TIDINGS_S3_"));
    const { original, clean } = PHOTOS.jpeg;
    const { attachmentId } = await uploadFile(server.http("alice"), CHAT, original);
    const sent = await server.http("alice").send(CHAT, "", { type: "image", attachmentId });
    expect(aws.objects.get(attachmentId)).toEqual(clean);
    expect(Buffer.from(await (await download(sent)).arrayBuffer())).toEqual(clean);
  });

  test("a forward has its own photo and thumbnail in the bucket, and each pair goes with its message", async () => {
    await restartWith(inVariables("TIDINGS_S3_"));
    const [alice, bob] = [server.http("alice"), server.http("bob")];
    const objectsBefore = aws.objects.size;
    const original = await sendPhoto(alice, CHAT, await realPhoto(800, 400));
    const thumbnail = await thumbnailAt(bob, original);
    const forward = await bob.send(CHAT, "", { forwardOf: at(original) });
    await alice.call("recall", at(original));
    await eventually(() => expect(aws.objects.size).toBe(objectsBefore + 2));
    expect(await thumbnailAt(alice, forward)).toEqual(thumbnail);
    await bob.call("recall", at(forward));
    await eventually(() => expect(aws.objects.size).toBe(objectsBefore));
  });

  const asPod = () => {
    writeFileSync(server.scratch.file("identity"), WEB_IDENTITY);
    return {
      AWS_ENDPOINT_URL: aws.url,
      AWS_ROLE_ARN: "arn:aws:iam::123456789012:role/chat",
      AWS_WEB_IDENTITY_TOKEN_FILE: server.scratch.file("identity"),
    };
  };

  test.each<[string, () => Env]>([
    ["a session token in the settings", () => inVariables("TIDINGS_S3_")],
    ["AWS's own variables", () => inVariables("AWS_")],
    ["a pod's role", asPod],
    ["an instance's role", () => ({ AWS_EC2_METADATA_DISABLED: "false", AWS_EC2_METADATA_SERVICE_ENDPOINT: aws.url })],
  ])("a file goes in and out with %s", async (source, credentials) => {
    await restartWith(credentials());
    expect(await (await download(await send(source))).text()).toBe(source);
  });

  test("a task's role is renewed when it runs out", async () => {
    const issuedBefore = aws.issued.length;
    aws.lifeMs = 1000;
    await restartWith(asTask());
    await until("the first credentials", () => aws.issued.length > issuedBefore);
    aws.lifeMs = 3_600_000;
    const { Expiration } = aws.issued.at(-1)!;
    await until("their end", () => Date.now() > Date.parse(Expiration));
    expect(await (await download(await send("renewed"))).text()).toBe("renewed");
  });

  test("a missing bucket is named, and is neither a missing file nor a done removal", async () => {
    await restartWith(inVariables("TIDINGS_S3_"));
    const [kept, recalled] = [await send("kept"), await send("recalled")];
    aws.hasBucket = false;
    expect(await reasonIn(download(kept))).toBe("UNAVAILABLE");
    expect(await reasonIn(upload())).toBe("UNAVAILABLE");
    await logged("NoSuchBucket: the bucket in TIDINGS_S3_URL does not exist");
    await server.http("alice").call("recall", at(recalled));
    await logged("remove unwanted uploads");

    aws.hasBucket = true;
    await eventually(() => expect(aws.objects.has(recalled.attachmentId)).toBe(false));
    aws.objects.delete(kept.attachmentId);
    expect(await reasonIn(download(kept))).toBe("ATTACHMENT_NOT_FOUND");
  });
});
