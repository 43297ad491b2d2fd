import { useContext, useEffect, useMemo, useState } from 'preact/hooks';
import { lacksRight, suggestsOutage, unanswered } from '../api/failure.ts';
import { ConnectionContext } from '../shell/session.ts';

export interface Load<Data> {
  /** The last answer. It stays while a newer one is awaited or fails. */
  readonly data: Data | undefined;
  /** Never an outage, which the shell reports. */
  readonly error: Error | undefined;
  /** The data is not being kept up, for an error or an outage. */
  readonly isStale: boolean;
  readonly reload: () => void;
}

/** Often enough to look alive, and seldom enough that an open console is no load. */
const POLL_MS = 1000;

/** A walk through the keys rests this many times as long as it worked, so that its cost is a small share at any size. */
const REST_PER_WALK = 20;

/** A server that is walking reports four times a second. A longer gap is a stall, and earns no more rest. */
const MOST_WORK_PER_GAP_MS = 500;

/** A load that has reported nothing for this long is given up, and tried again. */
const PATIENCE_MS = 30_000;

interface Repeat {
  readonly isOnce?: boolean;
  /** It walks through the keys, or as many other things. Only the first walk shows its progress: later ones replace it when they are whole. */
  readonly isWalk?: boolean;
}

type Loader<Data> = (signal: AbortSignal, report: (data: Data) => void) => Promise<Data>;

/** Runs one load, which fails if it falls silent. `workMs` is how long the server may be taken to have worked on it. */
async function attempt<Data>(load: Loader<Data>, outer: AbortSignal, report: (data: Data) => void) {
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  let watchdog = setTimeout(abort, PATIENCE_MS);
  let heardAtMs = performance.now();
  let workMs = 0;
  const hear = (): void => {
    workMs += Math.min(performance.now() - heardAtMs, MOST_WORK_PER_GAP_MS);
    heardAtMs = performance.now();
  };
  outer.addEventListener('abort', abort);
  try {
    const data = await load(controller.signal, (part) => {
      hear();
      clearTimeout(watchdog);
      watchdog = setTimeout(abort, PATIENCE_MS);
      report(part);
    });
    hear();
    return { data, workMs };
  } catch (error) {
    throw controller.signal.aborted ? unanswered(`The server gave no answer in ${PATIENCE_MS / 1000} s.`) : error;
  } finally {
    clearTimeout(watchdog);
    outer.removeEventListener('abort', abort);
  }
}

/**
 * Loads what `subject` names, and again after each answer while the tab is in view. The request is aborted when the
 * subject changes, its page closes or the server goes away, and is made anew when the server is back. `report` shows
 * an answer that is still growing.
 */
export function useLoad<Data>(
  subject: string,
  load: Loader<Data>,
  { isOnce = false, isWalk = false }: Repeat = {},
): Load<Data> {
  const { trouble, check } = useContext(ConnectionContext);
  const isAway = trouble?.isAway === true;
  const [round, setRound] = useState(0);
  const [state, setState] = useState<{ subject: string; data?: Data; error?: Error }>({ subject });

  useEffect(() => {
    if (isAway) return undefined;
    const controller = new AbortController();
    const { signal } = controller;
    let timer: number | undefined;
    const report = (data: Data): void => {
      if (!signal.aborted) setState({ subject, data });
    };
    /** Resolves to how long to rest before the next, if there is to be one. */
    const loadOnce = async (): Promise<number | undefined> => {
      try {
        const { data, workMs } = await attempt(load, signal, isWalk && timer !== undefined ? () => {} : report);
        report(data);
        return isOnce ? undefined : Math.max(POLL_MS, isWalk ? REST_PER_WALK * workMs : 0);
      } catch (error) {
        const isOutage = !signal.aborted && suggestsOutage(error) && (await check());
        if (isOutage || signal.aborted) return POLL_MS;
        setState((last) => ({ ...(last.subject === subject && last), subject, error: error as Error }));
        // Each refusal is counted in ACL LOG and the metrics, where it would hide those that matter.
        return isOnce || lacksRight(error) ? undefined : POLL_MS;
      }
    };
    const run = async (): Promise<void> => {
      const restMs = await loadOnce();
      if (restMs !== undefined && !signal.aborted) timer = window.setTimeout(runInView, restMs);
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
  }, [subject, round, isAway]);

  return useMemo(() => {
    const { data, error } = state.subject === subject ? state : {};
    const reload = (): void => setRound((last) => last + 1);
    return { data, error: isAway ? undefined : error, isStale: isAway || error !== undefined, reload };
  }, [state, subject, isAway]);
}
