import { useEffect, useMemo, useState } from 'preact/hooks';

export interface Action {
  readonly isBusy: boolean;
  readonly error: Error | undefined;
  /** Does nothing while it is busy. The signal aborts when the part of the page that asked has gone. */
  readonly run: (work: (signal: AbortSignal) => Promise<unknown>) => void;
}

export function useAction(): Action {
  const [state, setState] = useState<{ isBusy: boolean; error?: Error }>({ isBusy: false });
  const controller = useMemo(() => new AbortController(), []);
  useEffect(() => () => controller.abort(), []);
  return {
    isBusy: state.isBusy,
    error: state.error,
    run(work) {
      if (state.isBusy) return;
      setState({ isBusy: true });
      work(controller.signal).then(
        () => setState({ isBusy: false }),
        (error: Error) => setState({ isBusy: false, error }),
      );
    },
  };
}
