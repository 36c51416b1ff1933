import type { Params } from "../base/api.js";
import { Paged } from "./loaded.js";
import { EventItem } from "./message.js";
import { ConversationLink } from "./parts.js";

export function SearchResults({ params }: { params: Params<"search"> }) {
  return (
    <Paged method="search" params={params} rows={20} empty="No message matches.">
      {({ items, matches }) => (
        <ul class="events">
          {items.map((event, i) => (
            <EventItem key={`${event.conversationId} ${event.seq}`} event={event} match={matches[i]}>
              <ConversationLink conversationId={event.conversationId} seq={event.seq}>
                Show in context
              </ConversationLink>
            </EventItem>
          ))}
        </ul>
      )}
    </Paged>
  );
}
