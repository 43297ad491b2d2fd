import { useEffect, useMemo, useState } from 'preact/hooks';
import { lacksRight } from '../api/failure.ts';

export interface Load<Data> {
  /** The last answer. It stays while a newer one is awaited or fails. */
  readonly data: Data | undefined;
  readonly error: Error | undefined;
  readonly reload: () => void;
}

/** Often enough to look alive, and seldom enough that an open console is no load. */
const POLL_MS = 1000;

/** A walk through the keys rests this many times as long as it took, so that its cost is a small share at any size. */
const REST_PER_WALK = 20;

interface Repeat {
  readonly isOnce?: boolean;
  /** It walks through the keys, or as many other things. Only the first walk shows its progress: later ones replace it when they are whole. */
  readonly isWalk?: boolean;
}

/**
 * Loads what `subject` names, and again after each answer while the tab is in view. The request is
 * aborted when the subject changes or its page closes. `report` shows an answer that is still growing.
 */
export function useLoad<Data>(
  subject: string,
  load: (signal: AbortSignal, report: (data: Data) => void) => Promise<Data>,
  { isOnce = false, isWalk = false }: Repeat = {},
): Load<Data> {
  const [round, setRound] = useState(0);
  const [state, setState] = useState<{ subject: string; data?: Data; error?: Error }>({ subject });

  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    let timer: number | undefined;
    const report = (data: Data): void => {
      if (!signal.aborted) setState({ subject, data });
    };
    const run = async (): Promise<void> => {
      const startMs = performance.now();
      let restMs = 0;
      try {
        report(await load(signal, isWalk && timer !== undefined ? () => {} : report));
        if (isWalk) restMs = REST_PER_WALK * (performance.now() - startMs);
      } catch (error) {
        if (signal.aborted) return;
        setState((last) => ({ ...(last.subject === subject && last), subject, error: error as Error }));
        // Each refusal is counted in ACL LOG and the metrics, where it would hide those that matter.
        if (lacksRight(error)) return;
      }
      if (!isOnce && !signal.aborted) timer = window.setTimeout(runInView, Math.max(POLL_MS, restMs));
    };
    const runInView = (): void => {
      if (document.hidden) document.addEventListener('visibilitychange', runInView, { once: true, signal });
      else void run();
    };
    void run();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [subject, round]);

  return useMemo(() => {
    const { data, error } = state.subject === subject ? state : {};
    return { data, error, reload: () => setRound((last) => last + 1) };
  }, [state, subject]);
}
