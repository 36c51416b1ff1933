// What connect passes on of its sessions' acknowledgements, and of those that did not come.
import { internalRow, writeRow, type Row } from "../calls/rows.js";
import type { Context } from "../context.js";
import { changeMarks } from "../conversations/marks.js";
import { notifyUnacknowledged } from "../notifications/unacknowledged.js";

export const acknowledgementRows = (context: Context): Row[] => [
  // Connect sends each private chat's to its owner, where they share the commits of its messages.
  writeRow(["session/ack"], async ({ items }, caller) => {
    await Promise.all(
      items.map((item) =>
        changeMarks(context.writer, caller.addressIn(item), caller, ({ state }) => {
          const seq = Math.min(item.seq, state.head);
          return seq === 0 ? undefined : (marks) => ({ delivered_seq: Math.max(seq, marks.delivered_seq) });
        }),
      ),
    );
    return {};
  }),

  internalRow("internal/noteUnacknowledged", async ({ items }) => {
    await notifyUnacknowledged(context, items);
    return {};
  }),
];
