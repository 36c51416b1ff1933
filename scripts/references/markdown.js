export const code = (text) => `\`${text}\``;

/** A pipe would end a cell, and outside code `<` would begin a tag. */
const cell = (text) =>
  String(text)
    .replace(/`[^`]*`|</g, (match) => (match === "<" ? "&lt;" : match))
    .replaceAll("|", "\\|");

export const table = (head, rows) =>
  [head, head.map(() => "-"), ...rows].map((row) => `| ${row.map(cell).join(" | ")} |`).join("\n");

export const page = (title, source, blocks) =>
  [`<!-- Generated from ${source} by: node scripts/references.js -->`, `# ${title}`, ...blocks.flat(Infinity)].join(
    "\n\n",
  );
