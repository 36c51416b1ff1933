import { useState } from "preact/hooks";
import type { Report } from "../../../../proto/gen/tidings/v1/moderation.js";
import { useConsole } from "../../base/context.js";
import { useQuery } from "../../base/use-query.js";
import { Loaded, Paged } from "../../controls/loaded.js";
import { EventItem, FileLink, MessageBody } from "../../controls/message.js";
import { ConversationLink, Facts, Tabs, Tag, Time, UserLink } from "../../controls/parts.js";
import { Decision } from "./decision.js";

const REPORTS_PER_PAGE = 10;
const EVENTS_AROUND = 4;
/** How the avatars begin that the server stores. Any other is a user's own text, and is only shown. */
const UPLOADED = "tidings:";

function AvatarLink({ avatar }: { avatar: string }) {
  const { call } = useConsole();
  return <FileLink getUrl={async () => (await call("getAvatarUrls", { avatars: [avatar] })).items[0]!.url} />;
}

function Evidence({ report }: { report: Report }) {
  const { message, profile } = report;
  if (message) return <MessageBody place={report} message={message} />;
  const avatar = profile?.avatar ?? "";
  const shown = (text = "") => (text ? <bdi>{text}</bdi> : <span class="faint">None</span>);
  return (
    <Facts
      facts={{
        Name: shown(profile?.name),
        Avatar: avatar.startsWith(UPLOADED) ? <AvatarLink avatar={avatar} /> : shown(avatar),
      }}
    />
  );
}

function Context({ report: { conversationId, seq } }: { report: Report }) {
  const afterSeq = Math.max(0, seq - EVENTS_AROUND - 1);
  const query = useQuery("pull", { conversationId, afterSeq, limit: seq - afterSeq + EVENTS_AROUND });
  return (
    <section aria-label="Around it">
      <h3>
        Around it now, in <ConversationLink conversationId={conversationId} seq={seq} />
      </h3>
      <Loaded query={query}>
        {({ items }) => {
          const near = items.filter((event) => event.seq <= seq + EVENTS_AROUND);
          if (near.length === 0) return <p class="empty">Those messages are no longer kept.</p>;
          return (
            <ul class="events boxed">
              {near.map((event) => (
                <EventItem key={event.seq} event={event} isMarked={event.seq === seq} />
              ))}
            </ul>
          );
        }}
      </Loaded>
    </section>
  );
}

function Resolution({ report }: { report: Report }) {
  return (
    <section aria-label="Resolution">
      <h3>Resolution</h3>
      <Facts
        facts={{ Resolved: <Time at={report.resolvedAt} />, Note: Boolean(report.note) && <bdi>{report.note}</bdi> }}
      />
    </section>
  );
}

function ReportCard({ report, isOpen, onOpen }: { report: Report; isOpen: boolean; onOpen: () => void }) {
  return (
    <article class="card report">
      <header>
        <h2>
          {report.message ? "Message from " : "Profile of "}
          <UserLink userId={report.userId} />
        </h2>
        <span class="faint">
          Reported by {report.reporterId ? <UserLink userId={report.reporterId} /> : "an erased user"},{" "}
          <Time at={report.reportedAt} />
        </span>
        {!isOpen && (
          <button type="button" class="secondary" onClick={onOpen}>
            Review
          </button>
        )}
      </header>
      <blockquote>
        <Evidence report={report} />
      </blockquote>
      <p class="reason">
        <Tag>Reason</Tag> {report.reason ? <bdi>{report.reason}</bdi> : <span class="faint">None was given.</span>}
      </p>
      {isOpen && (
        <div class="columns main-and-side review">
          {report.message && <Context report={report} />}
          {report.state === "open" ? <Decision report={report} /> : <Resolution report={report} />}
        </div>
      )}
    </article>
  );
}

export function Reports() {
  const { params, href } = useConsole();
  const [chosenId, choose] = useState("");
  const state = params.state === "resolved" ? "resolved" : "open";
  const tabs = [
    { title: "Open", href: href("reports"), isCurrent: state === "open" },
    { title: "Resolved", href: href("reports", { state: "resolved" }), isCurrent: state === "resolved" },
  ];
  const empty = state === "open" ? "No report is waiting." : "No report has been resolved lately.";
  return (
    <>
      <header class="heading">
        <div>
          <h1>Reports</h1>
          <p>Oldest first, each with what its reporter saw.</p>
        </div>
        <Tabs label="State" tabs={tabs} />
      </header>
      <Paged method="listReports" params={{ state }} rows={REPORTS_PER_PAGE} empty={empty}>
        {({ items }) => {
          const opened = items.find(({ reportId }) => reportId === chosenId) ?? items[0];
          return items.map((report) => (
            <ReportCard
              key={report.reportId}
              report={report}
              isOpen={report === opened}
              onOpen={() => choose(report.reportId)}
            />
          ));
        }}
      </Paged>
    </>
  );
}
