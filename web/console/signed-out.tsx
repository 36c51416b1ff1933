import type { SignInOutcome } from "./base/session.js";

export function SignedOut({ problem, canRetry, onRetry }: SignInOutcome & { onRetry: () => void }) {
  return (
    <main class="signed-out card">
      <img src="icon.svg" alt="" width="44" height="44" />
      <h1>Tidings console</h1>
      {problem && (
        <p class="problem boxed" role="alert">
          {problem}
        </p>
      )}
      {canRetry && (
        <button class="primary" onClick={onRetry}>
          Try again
        </button>
      )}
      <p>To sign in, run this on the server, and open the link that it prints:</p>
      <pre>tidings console &lt;your name&gt;</pre>
      <p class="faint">
        Or get a link from your company’s back office. A link works once, for ten minutes. There is no password.
      </p>
    </main>
  );
}
