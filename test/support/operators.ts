// Signs operators in as the console does, without a browser.
import { CallError, type CallerOptions, HttpClient, type TestServer } from "./index.js";

/** Calls `/console/session`, with a link's secret or a session's token. */
export async function callSession(adminUrl: string, method: string, bearer: string): Promise<any> {
  const response = await fetch(`${adminUrl}/console/session`, {
    method,
    headers: { authorization: `Bearer ${bearer}` },
  });
  const answer = await response.json();
  if (!response.ok) throw new CallError(answer.error, response.status);
  return answer;
}

export const secretOf = (link: string) => new URL(link).hash.replace("#link=", "");

/** Opens a sign-in link, and gives a client that calls `Admin` in the new session. */
export async function followLink(link: string) {
  const { origin } = new URL(link);
  const session = await callSession(origin, "POST", secretOf(link));
  const client = new HttpClient(`${origin}/v1/admin`, { authorization: `Bearer ${session.token}` });
  return Object.assign(client, { session });
}

/** An operator of one app, with a name that no other has. */
export async function signInOperator(server: TestServer, role: string, options: CallerOptions = {}) {
  const [name] = server.users(role);
  return followLink((await server.admin(options).call("createConsoleLink", { name, role })).url);
}

/** What `tidings console` prints. */
export async function linkFromCommand(server: TestServer, ...args: string[]): Promise<string> {
  const { output } = await server.run(["console", ...args], {
    TIDINGS_ADMIN_PORT: server.tier("logic")[0]!.ports.admin,
  });
  return output.trim();
}
