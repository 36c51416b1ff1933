// Signing in and out. The token is in local storage, which unlike a cookie belongs to this port alone.
import { hasReason, request, type Method } from "./api.js";

const TOKEN_KEY = "tidings-console-token";
const LINK = /^#link=([\w-]*)/;

export interface Session {
  token: string;
  name: string;
  role: string;
  allApps: boolean;
  apps: string[];
  /** What the role allows. The console only hides the rest: the server refuses it. */
  methods: Method[];
}

export interface SignInOutcome {
  session?: Session;
  problem?: string;
  /** The server could not be asked, so the link or the session may still be good. */
  canRetry?: boolean;
}

const callSession = (method: string, bearer: string) =>
  request<Session>("session", { method, headers: { authorization: `Bearer ${bearer}` } });

export const hasLink = () => LINK.test(location.hash);

/** Resolves with why the link is no good, if it is not. */
async function followLink(secret: string): Promise<string | undefined> {
  let problem;
  try {
    const { token } = await callSession("POST", secret);
    const earlier = localStorage.getItem(TOKEN_KEY);
    localStorage.setItem(TOKEN_KEY, token);
    // Otherwise another tab would stay in the earlier session after this one has signed out.
    if (earlier) await callSession("DELETE", earlier);
  } catch (error) {
    if (!hasReason(error, "TOKEN_INVALID")) throw error;
    problem = (error as Error).message;
  }
  history.replaceState(null, "", location.pathname);
  return problem;
}

async function resume(): Promise<SignInOutcome> {
  const token = localStorage.getItem(TOKEN_KEY);
  if (!token) return {};
  try {
    return { session: { ...(await callSession("GET", token)), token } };
  } catch (error) {
    if (!hasReason(error, "TOKEN_INVALID")) throw error;
    return { problem: (error as Error).message };
  }
}

/** By the link in the address if there is one, and otherwise with the stored token. */
export async function signIn(): Promise<SignInOutcome> {
  const secret = LINK.exec(location.hash)?.[1];
  try {
    const linkProblem = secret === undefined ? undefined : await followLink(secret);
    const { session, problem } = await resume();
    return { session, problem: linkProblem ?? problem };
  } catch (error) {
    return { problem: (error as Error).message, canRetry: true };
  }
}

export async function signOut({ token }: Session): Promise<void> {
  await callSession("DELETE", token);
  localStorage.removeItem(TOKEN_KEY);
}
