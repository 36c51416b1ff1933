import type { TextRange } from "@tidings/client";

/** How much of the text before the first match is shown, and how much in all. */
const LEAD_UNITS = 30;
const MAX_UNITS = 200;

/** Moves a cut from between the two halves of a character. */
const cutAt = (text: string, index: number) => (/[\udc00-\udfff]/.test(text.charAt(index)) ? index - 1 : index);

/** The part of a text around its first match, with the matches marked. */
export function Excerpt({ text, ranges }: { text: string; ranges: TextRange[] }) {
  const from = cutAt(text, Math.max(0, (ranges[0]?.start ?? 0) - LEAD_UNITS));
  const to = cutAt(text, from + MAX_UNITS);
  const shown = ranges.filter(({ start }) => start < to);
  return (
    <bdi class="excerpt">
      {from > 0 && "…"}
      {shown.map(({ start, end }, i) => (
        <>
          {text.slice(shown[i - 1]?.end ?? from, start)}
          <mark>{text.slice(start, end)}</mark>
        </>
      ))}
      {text.slice(shown.at(-1)?.end ?? from, to)}
      {to < text.length && "…"}
    </bdi>
  );
}
