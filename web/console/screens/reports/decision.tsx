import { useState } from "preact/hooks";
import type { Report } from "../../../../proto/gen/tidings/v1/moderation.js";
import { useConsole, type Values } from "../../base/context.js";
import { durationOf, quoted, untilOf } from "../../base/format.js";
import { useQuery } from "../../base/use-query.js";
import { DurationChoice, Field, Form } from "../../controls/forms.js";
import { Tag } from "../../controls/parts.js";

const SANCTIONS = { "": "Nothing", silence: "Silence them in the app", ban: "Ban them from the app" };
const list = new Intl.ListFormat("en");

function Standing({ userId }: { userId: string }) {
  const standing = useQuery("getUser", { userId }).data;
  if (standing?.bannedUntil) return <Tag tone="bad">Banned already, {untilOf(standing.bannedUntil)}</Tag>;
  if (standing?.silencedUntil) return <Tag tone="warn">Silenced already, {untilOf(standing.silencedUntil)}</Tag>;
  return null;
}

/** Acts on an open report and resolves it, with one call. */
export function Decision({ report: { reportId, userId, message } }: { report: Report }) {
  const { call, ask } = useConsole();
  const [sanction, setSanction] = useState("");

  function confirm(values: Values): void {
    const recall = Boolean(values.recall);
    const durationMs = Number(values.durationMs ?? 0);
    const lasting = durationMs ? `for ${durationOf(durationMs)}` : "until that is lifted";
    const who = userId ? quoted(userId) : "the system";
    const acts = [
      recall && "recalls the message for good",
      sanction && `${sanction}s ${who} in the whole app ${lasting}`,
    ];
    const chosen = acts.filter((act): act is string => Boolean(act));
    ask({
      title: `Resolve the report about ${who}?`,
      text: chosen.length > 0 ? `This ${list.format(chosen)}.` : "Nothing else is done.",
      action: "Resolve",
      isHarmless: chosen.length === 0,
      work: () => call("actOnReport", { reportId, recall, sanction, durationMs, note: values.note }),
      done: "The report is resolved.",
    });
  }

  return (
    <Form class="decision" onSubmit={confirm}>
      <h3>Decide</h3>
      {userId && <Standing userId={userId} />}
      {message && (
        <label class="tick">
          <input type="checkbox" name="recall" />
          Recall the message
        </label>
      )}
      {userId && (
        <label>
          What happens to the user
          <select value={sanction} onChange={(event) => setSanction(event.currentTarget.value)}>
            {Object.entries(SANCTIONS).map(([value, title]) => (
              <option key={value} value={value}>
                {title}
              </option>
            ))}
          </select>
        </label>
      )}
      {sanction && <DurationChoice />}
      <Field label="Note" name="note" maxLength={1000} />
      <button class="primary">Resolve</button>
    </Form>
  );
}
