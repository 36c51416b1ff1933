import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { ignoreSecondClicks } from "../page/controls/action.js";
import { keepFocus } from "../page/controls/focus.js";
import { hasLink, signIn, signOut, type SignInOutcome } from "./base/session.js";
import { Shell } from "./shell.js";
import { SignedOut } from "./signed-out.js";

function Console() {
  const [outcome, setOutcome] = useState<SignInOutcome>();
  const enter = () => void signIn().then(setOutcome);
  useEffect(() => {
    // A link that is pasted into this tab changes only the fragment.
    const onHashChange = () => hasLink() && enter();
    addEventListener("hashchange", onHashChange);
    enter();
    return () => removeEventListener("hashchange", onHashChange);
  }, []);

  if (!outcome) return null;
  const { session, problem } = outcome;
  if (!session) return <SignedOut {...outcome} onRetry={enter} />;
  const leave = () => signOut(session).then(() => setOutcome({}));
  return <Shell key={session.token} session={session} notice={problem} onEnded={enter} onSignOut={leave} />;
}

ignoreSecondClicks();
keepFocus();
document.querySelector("noscript")?.remove();
render(<Console />, document.body);
