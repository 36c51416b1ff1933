// What surrounds every screen: the navigation, the open question and the toast.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { ActionButton } from "../page/controls/action.js";
import { ProblemContext } from "../page/problems.js";
import { Toast } from "../page/toast.js";
import { callerFor } from "./base/api.js";
import { ConsoleContext, type ConsoleContextValue, type Question } from "./base/context.js";
import { hrefOf, useRoute } from "./base/route.js";
import type { Session } from "./base/session.js";
import { QuestionDialog } from "./controls/question.js";
import { SCREENS, type Screen } from "./screens/screens.js";

interface Props {
  session: Session;
  notice: string | undefined;
  onEnded: () => void;
  onSignOut: () => Promise<void>;
}

function AppChoice({ apps, app, screen }: { apps: string[]; app: string; screen: Screen }) {
  if (apps.length < 2) return <span class="app-name">{app}</span>;
  return (
    <select
      aria-label="App"
      value={app}
      onChange={(event) => (location.hash = hrefOf(screen.name, { app: event.currentTarget.value }))}
    >
      {apps.map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}

export function Shell({ session, notice, onEnded, onSignOut }: Props) {
  const { params, ...route } = useRoute();
  const [question, setQuestion] = useState<Question>();
  const [note, setNote] = useState({ text: notice ?? "" });
  const [revision, setRevision] = useState(0);
  const main = useRef<HTMLElement>(null);

  const usualApp = session.apps.includes("default") ? "default" : (session.apps[0] ?? "");
  const app = params.app ?? usualApp;
  const href: ConsoleContextValue["href"] = (name, more) =>
    hrefOf(name, { ...more, app: app === "default" && usualApp === app ? undefined : app });
  const context: ConsoleContextValue = {
    call: callerFor(session.token, app, onEnded),
    may: (method) => session.methods.includes(method),
    allApps: session.allApps,
    params,
    href,
    go: (name, more) => (location.hash = href(name, more)),
    ask: setQuestion,
    changed(text) {
      setNote({ text });
      setRevision((count) => count + 1);
    },
    revision,
  };

  const screen = SCREENS.find(({ name }) => name === route.screen) ?? SCREENS[0]!;
  const place = JSON.stringify([app, screen.name, screen.subjectIn?.(params)]);
  useLayoutEffect(() => {
    document.title = `${screen.title} · Tidings console`;
    setQuestion(undefined);
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);

  return (
    <ConsoleContext.Provider value={context}>
      <ProblemContext.Provider value={(text) => setNote({ text })}>
        <div class="shell">
          <header class="sidebar">
            <div class="brand">
              <img src="icon.svg" alt="" width="26" height="26" />
              <strong>Tidings</strong>
              <AppChoice apps={session.apps} app={app} screen={screen} />
            </div>
            <nav aria-label="Screens">
              {SCREENS.filter(({ needs }) => context.may(needs)).map(({ name, title, icon }) => (
                <a key={name} href={href(name)} aria-current={name === screen.name ? "page" : undefined}>
                  <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
                    <path d={icon} />
                  </svg>
                  {title}
                </a>
              ))}
            </nav>
            <div class="operator">
              <span class="two-lines">
                <bdi class="title">{session.name}</bdi>
                <span class="preview">{session.allApps ? `${session.role}, all apps` : session.role}</span>
              </span>
              <ActionButton work={onSignOut}>Sign out</ActionButton>
            </div>
          </header>
          <main ref={main} tabIndex={-1}>
            {context.may(screen.needs) ? (
              <screen.Component key={place} />
            ) : (
              <>
                <h1>{screen.title}</h1>
                <p class="card empty">Your role, {session.role}, does not include this screen.</p>
              </>
            )}
          </main>
        </div>
        {question && <QuestionDialog question={question} onClose={() => setQuestion(undefined)} />}
        <Toast note={note} onDone={() => setNote({ text: "" })} />
      </ProblemContext.Provider>
    </ConsoleContext.Provider>
  );
}
