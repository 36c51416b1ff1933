import { Caller, CallError } from "./caller.js";
import { WAIT_MS } from "./wait.js";

/** Calls the methods under one URL, such as `http://127.0.0.1:7701/v1/chat`. */
export class HttpClient extends Caller {
  constructor(
    readonly baseUrl: string,
    readonly headers: Record<string, string>,
  ) {
    super();
  }

  call(method: string, params: object = {}): Promise<any> {
    return this.post(method, JSON.stringify(params));
  }

  /** Calls a method with a hand-made body. */
  async post(method: string, body: string | Uint8Array<ArrayBuffer>): Promise<any> {
    const response = await fetch(`${this.baseUrl}/${method}`, {
      method: "POST",
      headers: { "content-type": "application/json", ...this.headers },
      body,
      signal: AbortSignal.timeout(WAIT_MS),
    });
    const answer = JSON.parse(await response.text());
    if (!response.ok) throw new CallError(answer.error, response.status);
    return answer;
  }
}
