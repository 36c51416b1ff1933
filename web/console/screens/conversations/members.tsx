import { useState } from "preact/hooks";
import type { Conversation } from "../../../../proto/gen/tidings/v1/conversations.js";
import type { Member } from "../../../../proto/gen/tidings/v1/groups.js";
import { useConsole, type Question } from "../../base/context.js";
import { capitalized, quoted, titleOf, untilOf, usersOfChat } from "../../base/format.js";
import { SanctionFields, termsIn } from "../../controls/forms.js";
import { Paged } from "../../controls/loaded.js";
import { AskButton, Card, Tag, UserLink } from "../../controls/parts.js";

const STATES = {
  member: "members",
  silenced: "silenced",
  banned: "banned",
  invited: "invited",
  requested: "asking to join",
};
const MEMBERS_PER_PAGE = 10;

function MemberActions({ conversation, member, state }: { conversation: Conversation; member: Member; state: string }) {
  const { call } = useConsole();
  const { conversationId } = conversation;
  const { userId } = member;
  const one = { conversationId, userId };
  const several = { conversationId, userIds: [userId] };
  const who = quoted(userId);
  const where = quoted(titleOf(conversation));

  const lift = (kind: string, work: Question["work"]): Question => ({
    title: `Lift the ${kind} of ${who} in ${where}?`,
    text: "It ends at once.",
    action: `Lift the ${kind}`,
    isHarmless: true,
    work,
    done: `The ${kind} was lifted.`,
  });
  const silence: Question = {
    title: `Silence ${who} in ${where}?`,
    text: "They can still read here, and write elsewhere.",
    content: <SanctionFields />,
    action: "Silence",
    work: (values) => call("silence", { ...one, ...termsIn(values) }),
    done: `${who} is silenced here.`,
  };
  const remove: Question = {
    title: `Remove ${who} from ${where}?`,
    text: "They can come back if the conversation lets them.",
    action: "Remove",
    work: () => call("removeMembers", several),
    done: `${who} was removed.`,
  };
  const ban: Question = {
    title: `Ban ${who} from ${where}?`,
    text: "They are removed, and kept out.",
    content: <SanctionFields />,
    action: "Ban",
    work: (values) => call("ban", { ...several, ...termsIn(values) }),
    done: `${who} is banned here.`,
  };
  const isSilenced = member.silencedUntil > Date.now();
  const silencing = isSilenced ? lift("silence", () => call("silence", { ...one, remove: true })) : silence;
  const questions = state === "banned" ? [lift("ban", () => call("unban", several))] : [silencing, remove, ban];
  return (
    <span class="buttons">
      {questions.map((question) => (
        <AskButton key={question.action} method="ban" question={question}>
          {question.action}
        </AskButton>
      ))}
    </span>
  );
}

export function Members({ conversation }: { conversation: Conversation }) {
  const [state, setState] = useState<keyof typeof STATES>("member");
  const { conversationId } = conversation;
  if (conversation.kind === "private") {
    return (
      <Card title="Members">
        <ul class="members">
          {[...new Set(usersOfChat(conversationId))].map((userId) => (
            <li key={userId}>
              <UserLink userId={userId} />
            </li>
          ))}
        </ul>
      </Card>
    );
  }

  const isOpen = conversation.state !== "none";
  const choice = (
    <select
      aria-label="Which members"
      value={state}
      onChange={(event) => setState(event.currentTarget.value as typeof state)}
    >
      {Object.entries(STATES).map(([value, title]) => (
        <option key={value} value={value}>
          {capitalized(title)}
        </option>
      ))}
    </select>
  );
  const empty = state === "member" ? "It has no members." : `Nobody is ${STATES[state]}.`;
  return (
    <Card title="Members" tools={choice}>
      <Paged method="listMembers" params={{ conversationId, state }} rows={MEMBERS_PER_PAGE} empty={empty}>
        {({ items }) => (
          <ul class="members">
            {items.map((member) => (
              <li key={member.userId}>
                <span>
                  <UserLink userId={member.userId} /> {member.role !== "member" && <Tag>{member.role}</Tag>}
                  {member.silencedUntil > Date.now() && <small>Silenced {untilOf(member.silencedUntil)}</small>}
                  {member.bannedUntil !== undefined && <small>Banned {untilOf(member.bannedUntil)}</small>}
                  {member.reason && <small dir="auto">{member.reason}</small>}
                </span>
                {isOpen && <MemberActions conversation={conversation} member={member} state={state} />}
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}
