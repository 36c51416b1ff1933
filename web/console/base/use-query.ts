import { useEffect, useState } from "preact/hooks";
import type { Method, Params, Result } from "./api.js";
import { useConsole } from "./context.js";

export interface Query<Data> {
  /** What was last loaded. It stays while it is loaded again, and if that fails. */
  data?: Data;
  error?: Error;
  retry: () => void;
}

/** Loads when `key` changes, after each action, and with `everyMs` again and again while the tab is in view. */
export function useLoad<Data>(key: string, load: (previous?: Data) => Promise<Data>, everyMs?: number): Query<Data> {
  const { revision } = useConsole();
  const [loaded, setLoaded] = useState<{ key: string; data?: Data; error?: Error }>({ key });
  const [attempts, setAttempts] = useState(0);
  const current = loaded.key === key ? loaded : { key };

  useEffect(() => {
    let { data } = current;
    let timer: number | undefined;
    let isWanted = true;
    async function run(isRepeat: boolean): Promise<void> {
      if (!isRepeat || !document.hidden) {
        const outcome = await load(data).then(
          (fresh) => ({ data: fresh }),
          (error: unknown) => ({ data, error: error as Error }),
        );
        if (!isWanted) return;
        data = outcome.data;
        setLoaded({ key, ...outcome });
      }
      if (everyMs) timer = window.setTimeout(() => void run(true), everyMs);
    }
    void run(false);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [key, revision, attempts]);

  function retry(): void {
    setLoaded({ key, data: current.data });
    setAttempts(attempts + 1);
  }
  return { data: current.data, error: current.error, retry };
}

export function useQuery<M extends Method>(method: M, params: Params<M> = {}, everyMs?: number): Query<Result<M>> {
  const { call } = useConsole();
  return useLoad(JSON.stringify([method, params]), () => call(method, params), everyMs);
}
