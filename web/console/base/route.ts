// The address holds all that says what is shown, as in `#users?user=bob`, so that Back works and links can be shared.
import { useEffect, useState } from "preact/hooks";

export type ScreenName = "overview" | "users" | "conversations" | "reports" | "words" | "deliveries" | "audit";
export type RouteParams = Partial<Record<string, string>>;

export function hrefOf(screen: string, params: RouteParams): string {
  const given = Object.entries(params).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length > 0 ? `#${screen}?${new URLSearchParams(given).toString()}` : `#${screen}`;
}

export function useRoute(): { screen: string; params: RouteParams } {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const onHashChange = () => setHash(location.hash);
    addEventListener("hashchange", onHashChange);
    onHashChange();
    return () => removeEventListener("hashchange", onHashChange);
  }, []);
  const [, screen = "", query = ""] = /^#(\w*)\??(.*)/.exec(hash) ?? [];
  return { screen, params: Object.fromEntries(new URLSearchParams(query)) };
}
