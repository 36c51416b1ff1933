import { stat } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { SettingError } from "../../../common/config/settings.js";
import type { Logger } from "../../../common/logger.js";
import { DEFAULT_APP, type App } from "../../auth/apps.js";
import type { LogicSettings } from "../../core/settings.js";
import { WordFilter, type Action } from "./word-filter.js";
import { readWordList } from "./word-list.js";

interface ListFile {
  /** The setting that names it, for messages. */
  setting: string;
  path: string;
}

/** It differs once the file is written or replaced, also behind a link, as Kubernetes does it. */
const stampOf = ({ path }: ListFile) =>
  stat(path).then(
    ({ ino, size, mtimeMs, ctimeMs }) => ({ text: `${ino} ${size} ${mtimeMs}`, changedAt: ctimeMs }),
    () => ({ text: "unreadable", changedAt: Infinity }),
  );

/** An app's word filter as its files have it. */
export class FileList {
  filter: WordFilter | undefined;
  /** What the filter was made from. */
  entries = { words: [] as string[], allowed: [] as string[] };
  private readonly startedAt = Date.now();
  private seenStamp: string | undefined = undefined;
  private isOutdated = false;

  /** Throws if the files cannot be used. */
  constructor(
    private readonly words: ListFile,
    private readonly allowed: ListFile | undefined,
    private readonly action: Action,
    private readonly log: Logger,
  ) {
    this.load();
  }

  /** Loads files that have changed, once two looks in a row find them the same, so that none is read half-written. */
  async follow(): Promise<void> {
    const stamps = await Promise.all([this.words, this.allowed].flatMap((file) => (file ? stampOf(file) : [])));
    const stamp = stamps.map(({ text }) => text).join();
    if (stamp !== this.seenStamp) {
      this.isOutdated = this.seenStamp !== undefined || stamps.some(({ changedAt }) => changedAt >= this.startedAt);
      this.seenStamp = stamp;
      return;
    }
    if (!this.isOutdated) return;
    this.isOutdated = false;
    try {
      this.log.info({ words: this.load() }, "loaded the changed word list");
    } catch (error) {
      if (!(error instanceof SettingError)) throw error;
      this.log.error({ cause: error.message }, "the changed word list cannot be used, so the old one stays in force");
    }
  }

  /** Returns how many words there are. */
  private load(): number {
    const read = ({ setting, path }: ListFile) => readWordList(setting, path);
    const { words, warnings } = read(this.words);
    const allowed = this.allowed && read(this.allowed);
    // A file that a full disk or a failed download has emptied must not turn the filter off.
    if (words.length === 0 && this.filter) throw new SettingError(warnings.join("\n"));
    for (const warning of [...warnings, ...(allowed?.warnings ?? [])]) this.log.warn(warning);
    this.filter = words.length > 0 ? new WordFilter(words, this.action, allowed?.words) : undefined;
    this.entries = { words, allowed: allowed?.words ?? [] };
    return words.length;
  }
}

/** The action that the settings give the app's filter. */
export const actionOf = (settings: LogicSettings, { name, wordFilter }: App): Action =>
  name === DEFAULT_APP && (settings.wordFilterFile ?? !wordFilter)
    ? settings.wordFilterAction
    : (wordFilter?.action ?? "mask");

export function fileListOf(settings: LogicSettings, app: App, log: Logger): FileList | undefined {
  const { name, wordFilter } = app;
  const listOf = (words: ListFile, allowed: ListFile | undefined) =>
    new FileList(words, allowed, actionOf(settings, app), log.child({ app: name }));
  const { wordFilterFile, wordFilterAllowedFile } = settings;
  if (name === DEFAULT_APP && wordFilterFile) {
    return listOf(
      { setting: "TIDINGS_WORD_FILTER_FILE", path: wordFilterFile },
      wordFilterAllowedFile ? { setting: "TIDINGS_WORD_FILTER_ALLOWED_FILE", path: wordFilterAllowedFile } : undefined,
    );
  }
  if (name === DEFAULT_APP && wordFilterAllowedFile)
    throw new SettingError("TIDINGS_WORD_FILTER_FILE: is not set, although TIDINGS_WORD_FILTER_ALLOWED_FILE is");
  if (!wordFilter) return undefined;
  const named = (key: string, file: string) => ({
    setting: `TIDINGS_APPS_FILE: ${name}.wordFilter.${key}`,
    path: resolve(dirname(settings.appsFile!), file),
  });
  const { file, allowedFile } = wordFilter;
  return listOf(named("file", file), allowedFile ? named("allowedFile", allowedFile) : undefined);
}
