// Work that the server does in slices, such as an erasure.
import type { Job } from "../../../proto/gen/tidings/v1/jobs.js";
import { hasReason, type Call } from "../base/api.js";
import { countOf, durationOf } from "../base/format.js";
import { useLoad } from "../base/use-query.js";
import { useConsole } from "../base/context.js";

const POLL_MS = 1000;

type JobKey = Pick<Job, "kind" | "subject">;

async function findJob(call: Call, { kind, subject }: JobKey): Promise<Job | null> {
  let cursor = "";
  do {
    const page = await call("listJobs", { cursor });
    const job = page.items.find((each) => each.kind === kind && each.subject === subject);
    if (job) return job;
    cursor = page.nextCursor;
  } while (cursor);
  return null;
}

/** Such a call answers `UNAVAILABLE` while its job goes on, and is then made again. */
export async function finishJob(call: Call, key: JobKey, start: () => Promise<unknown>): Promise<void> {
  while (true) {
    try {
      await start();
      return;
    } catch (error) {
      if (!hasReason(error, "UNAVAILABLE") || !(await findJob(call, key))) throw error;
    }
  }
}

/** Shows nothing unless the job is running. */
export function JobProgress({ label, ...key }: JobKey & { label: string }) {
  const { call } = useConsole();
  const { data: job } = useLoad(JSON.stringify(key), () => findJob(call, key), POLL_MS);
  if (!job) return null;
  return (
    <p class="job" role="status">
      <progress aria-label={label} />
      {label}: {countOf(job.done, "item")} done in {durationOf(Date.now() - job.startedAt)}. It goes on if you leave.
    </p>
  );
}
