// React hooks, published as `@tidings/client/react`. On the server, and until the client exists, each gives its empty value.

import {
  createContext,
  createElement,
  type ReactElement,
  type ReactNode,
  useCallback,
  useContext,
  useEffect,
  useMemo,
  useRef,
  useState,
  useSyncExternalStore,
} from "react";
import { keepIfEqual } from "./base/equality.js";
import {
  type Conversation,
  type ConversationInfo,
  type Events,
  type Message,
  type Presence,
  type Profile,
  type Thread,
  Tidings,
  type TidingsOptions,
} from "./index.js";

const ClientContext = createContext<{ chat: Tidings | undefined } | undefined>(undefined);

/** Give it the options of a client for it to own, or a client that you make and close yourself. */
export type TidingsProviderProps = (TidingsOptions | { client: Tidings | undefined }) & { children?: ReactNode };

/** Returns a ref that holds the value from the latest render. */
function useLatest<T>(value: T): { readonly current: T } {
  const ref = useRef(value);
  useEffect(() => {
    ref.current = value;
  });
  return ref;
}

/** The client is made in an effect, so that neither server rendering nor a discarded render opens a connection. */
function useOwnClient(options: TidingsOptions | undefined): Tidings | undefined {
  const [chat, setChat] = useState<Tidings>();
  const latest = useLatest(options);
  const url = options?.url;
  const isWanted = options !== undefined;
  useEffect(() => {
    const first = latest.current;
    if (!first) return undefined;
    const getToken = () => {
      const { token } = latest.current ?? first;
      return typeof token === "function" ? token() : token;
    };
    const client = new Tidings({ ...first, token: typeof first.token === "function" ? getToken : first.token });
    setChat(client);
    return () => {
      setChat(undefined);
      void client.close();
    };
  }, [url, isWanted, latest]);
  return chat;
}

/** Only a new `url` makes a new client, so options may be written inline. To switch users, give it a new `key`. */
export function TidingsProvider({ children, ...props }: TidingsProviderProps): ReactElement {
  const ownClient = useOwnClient("client" in props ? undefined : props);
  const chat = "client" in props ? props.client : ownClient;
  const value = useMemo(() => ({ chat }), [chat]);
  return createElement(ClientContext.Provider, { value }, children);
}

/** The provider's client. This does not render again when the client's state changes: `useChatState` does. */
export function useTidings(): Tidings | undefined {
  const context = useContext(ClientContext);
  if (!context) throw new Error("The hooks of @tidings/client/react need a <TidingsProvider> above them.");
  return context.chat;
}

/** Reads anything from the client, and renders again when the result changes. `select` may build a new array or object. */
export function useChatState<T>(select: (chat: Tidings) => T): T | undefined {
  const chat = useTidings();
  const last = useRef<T>(undefined);
  const subscribe = useCallback((notify: () => void) => chat?.on("change", notify) ?? (() => undefined), [chat]);
  const getSnapshot = () => {
    last.current = chat && keepIfEqual(last.current, select(chat));
    return last.current;
  };
  return useSyncExternalStore(subscribe, getSnapshot, () => undefined);
}

const NONE: readonly never[] = [];

/** The list. It changes when its order does, so let each row read its own `info` with `useConversationInfo`. */
export function useConversations(): readonly Conversation[] {
  return useChatState((chat) => chat.conversations) ?? NONE;
}

/** A conversation, its id, or `{ with: userId, about }` for a private chat. */
export type ConversationTarget = Conversation | string | { with: string; about?: string } | undefined;

function find(chat: Tidings, target: ConversationTarget): Conversation | undefined {
  if (!target) return undefined;
  if (typeof target === "string") return chat.conversation(target);
  return "with" in target ? chat.with(target.with, target) : target;
}

/** A conversation's name, unread count, last message and so on. It loads no messages. */
export function useConversationInfo(target: ConversationTarget): ConversationInfo | undefined {
  return useChatState((chat) => find(chat, target)?.info);
}

export interface ConversationState {
  readonly conversation: Conversation | undefined;
  readonly info: ConversationInfo | undefined;
  readonly messages: readonly Message[];
  readonly typists: readonly string[];
  readonly hasOlder: boolean;
  readonly hasNewer: boolean;
  readonly isLoading: boolean;
}

const NO_CONVERSATION: ConversationState = {
  conversation: undefined,
  info: undefined,
  messages: NONE,
  typists: NONE,
  hasOlder: false,
  hasNewer: false,
  isLoading: false,
};

/** Shows a conversation. Its newest messages are loaded once, however often the component mounts. */
export function useConversation(target: ConversationTarget): ConversationState {
  const state = useChatState((chat): ConversationState | undefined => {
    const conversation = find(chat, target);
    if (!conversation) return undefined;
    const { info, messages, typists, hasOlder, hasNewer, isLoading } = conversation;
    return { conversation, info, messages, typists, hasOlder, hasNewer, isLoading };
  });
  const conversation = state?.conversation;
  useEffect(() => conversation?.open(), [conversation]);
  return state ?? NO_CONVERSATION;
}

/** One message of a conversation that is shown, such as a quoted one. Undefined while it loads, and null if it is hidden. */
export function useMessage(target: ConversationTarget, seq: number): Message | null | undefined {
  return useChatState((chat) => find(chat, target)?.messageAt(seq));
}

export interface ThreadState {
  readonly thread: Thread | undefined;
  readonly root: Message | null | undefined;
  readonly messages: readonly Message[];
  readonly hasOlder: boolean;
  readonly isLoading: boolean;
  readonly isFollowing: boolean;
  readonly unread: number;
}

const NO_THREAD: ThreadState = {
  thread: undefined,
  root: undefined,
  messages: NONE,
  hasOlder: false,
  isLoading: false,
  isFollowing: false,
  unread: 0,
};

/** Shows the thread under the message at `seq`, or with 0 none. */
export function useThread(target: ConversationTarget, seq: number): ThreadState {
  const state = useChatState((chat): ThreadState | undefined => {
    const thread = seq ? find(chat, target)?.thread(seq) : undefined;
    if (!thread) return undefined;
    const { root, messages, hasOlder, isLoading, isFollowing, unread } = thread;
    return { thread, root, messages, hasOlder, isLoading, isFollowing, unread };
  });
  const thread = state?.thread;
  useEffect(() => thread?.open(), [thread]);
  return state ?? NO_THREAD;
}

/** Follows a user's presence while the component is mounted. Undefined means unknown, not offline. */
export function usePresence(userId: string | undefined): Presence | undefined {
  const chat = useTidings();
  useEffect(() => (userId ? chat?.people.subscribe([userId]) : undefined), [chat, userId]);
  return useChatState(({ people }) => people.presenceOf(userId ?? ""));
}

/** A user's name, avatar and data, kept current. Undefined until it has been fetched. */
export function useProfile(userId: string | undefined): Profile | undefined {
  return useChatState(({ people }) => people.profileOf(userId ?? ""));
}

/** The URL for a profile's or a conversation's `avatar`. */
export function useAvatarUrl(avatar: string | undefined): string | undefined {
  return useChatState((chat) => chat.avatarUrl(avatar));
}

/** Listens to one of the client's events while the component is mounted. */
export function useChatEvent<Name extends keyof Events>(
  name: Name,
  listener: (payload: Events[Name]) => unknown,
): void {
  const chat = useTidings();
  const latest = useLatest(listener);
  useEffect(() => chat?.on(name, (payload) => latest.current(payload)), [chat, name, latest]);
}
