// What an operator can do to a user.
import { useState } from "preact/hooks";
import type { Standing } from "../../../../proto/gen/tidings/v1/people.js";
import type { UserExport } from "../../../../proto/gen/tidings/v1/sync.js";
import { ActionButton } from "../../../page/controls/action.js";
import { useConsole, type Question } from "../../base/context.js";
import { countOf, quoted } from "../../base/format.js";
import { SanctionFields, termsIn } from "../../controls/forms.js";
import { finishJob, JobProgress } from "../../controls/jobs.js";
import { AskButton } from "../../controls/parts.js";

const SANCTIONS = {
  silence: {
    method: "silenceUser",
    verb: "Silence",
    text: "They can write nowhere in this app. They can still read.",
    done: "silenced",
  },
  ban: {
    method: "banUser",
    verb: "Ban",
    text: "They are disconnected, and cannot sign in to this app. Their messages stay.",
    done: "banned",
  },
} as const;

function SanctionButton({
  userId,
  kind,
  isInForce,
}: {
  userId: string;
  kind: keyof typeof SANCTIONS;
  isInForce: boolean;
}) {
  const { call } = useConsole();
  const { method, verb, text, done } = SANCTIONS[kind];
  const impose: Question = {
    title: `${verb} ${quoted(userId)}?`,
    text,
    content: <SanctionFields />,
    action: verb,
    work: (values) => call(method, { userId, ...termsIn(values) }),
    done: `${quoted(userId)} is ${done}.`,
  };
  const lift: Question = {
    title: `Lift the ${kind} of ${quoted(userId)}?`,
    text: "It ends at once.",
    action: `Lift the ${kind}`,
    isHarmless: true,
    work: () => call(method, { userId, remove: true }),
    done: `${quoted(userId)} is no longer ${done}.`,
  };
  const question = isInForce ? lift : impose;
  return (
    <AskButton method={method} question={question}>
      {question.action}
    </AskButton>
  );
}

export function SignOutButton({ userId, deviceId }: { userId: string; deviceId?: string }) {
  const { call } = useConsole();
  const question: Question = {
    title: deviceId ? `Sign ${quoted(userId)} out on ${quoted(deviceId)}?` : `Sign ${quoted(userId)} out everywhere?`,
    text: "Connections are closed, notifications stop, and the tokens issued so far are refused.",
    action: "Sign out",
    work: () => call("signOut", { userId, deviceId }),
    done: `${quoted(userId)} was signed out.`,
  };
  return (
    <AskButton method="signOut" question={question}>
      {deviceId ? "Sign out" : "Sign out everywhere"}
    </AskButton>
  );
}

function save(name: string, content: object): void {
  const href = URL.createObjectURL(new Blob([JSON.stringify(content, null, 2)], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

function ExportButton({ userId }: { userId: string }) {
  const { call, changed } = useConsole();
  const [progress, setProgress] = useState("");

  async function work(): Promise<void> {
    const whole: Partial<UserExport> = await call("exportUser", { userId });
    const { events = [], listItems = [] } = whole;
    for (let cursor = whole.nextCursor; cursor;) {
      const part = await call("exportUser", { userId, cursor });
      events.push(...part.events);
      listItems.push(...part.listItems);
      cursor = part.nextCursor;
      setProgress(`${countOf(events.length, "event")} so far`);
    }
    save(`tidings-user-${userId.replace(/[^\w-]/g, "_")}.json`, { ...whole, nextCursor: undefined });
    changed(`Exported ${quoted(userId)}, with ${countOf(events.length, "event")}.`);
  }

  return (
    <>
      <ActionButton work={() => work().finally(() => setProgress(""))}>Export</ActionButton>
      {progress && <span role="status">{progress}</span>}
    </>
  );
}

export const ErasureProgress = ({ userId }: { userId: string }) => (
  <JobProgress kind="erase" subject={userId} label="Erasing" />
);

export function UserActions({ standing: { userId, bannedUntil, silencedUntil } }: { standing: Standing }) {
  const { call, may } = useConsole();
  const erase: Question = {
    title: `Erase ${quoted(userId)}?`,
    text: "Their messages, files, profile, friends and memberships are removed for good. This cannot be undone.",
    content: <ErasureProgress userId={userId} />,
    action: "Erase",
    mustType: userId,
    work: () => finishJob(call, { kind: "erase", subject: userId }, () => call("eraseUser", { userId })),
    done: `${quoted(userId)} was erased.`,
  };
  return (
    <div class="buttons">
      {may("exportUser") && <ExportButton userId={userId} />}
      <SignOutButton userId={userId} />
      <SanctionButton userId={userId} kind="silence" isInForce={silencedUntil > 0} />
      <SanctionButton userId={userId} kind="ban" isInForce={bannedUntil > 0} />
      <AskButton method="eraseUser" question={erase}>
        Erase
      </AskButton>
    </div>
  );
}
