import { useMemo } from 'preact/hooks';
import type { Api } from '../api/api.ts';
import type { Status } from '../api/types.ts';
import { type Load, useLoad } from '../hooks/use-load.ts';
import { MINUTE_MS } from '../text/times.ts';

/** How far back the live charts reach. */
export const LIVE_SPAN_MS = MINUTE_MS;

export const readStatus = (api: Api, signal?: AbortSignal): Promise<Status> =>
  api.call('GET', 'status', { query: { db: undefined }, signal });

/** The server's status at each second of the live span, the oldest first. */
export function useStatuses(api: Api, subject: string): Load<readonly Status[]> {
  const kept = useMemo(() => ({ statuses: [] as Status[] }), [subject]);
  return useLoad(subject, async (signal) => {
    const status = await readStatus(api, signal);
    api.clock.isManual = status.clock === 'manual';
    const isRecent = ({ uptimeMs }: Status): boolean =>
      uptimeMs < status.uptimeMs && uptimeMs >= status.uptimeMs - LIVE_SPAN_MS;
    // After a restart or CONFIG RESETSTAT the counters begin again.
    const hasBegunAgain = kept.statuses.some(({ commands }) => commands > status.commands);
    kept.statuses = [...(hasBegunAgain ? [] : kept.statuses.filter(isRecent)), status];
    return kept.statuses;
  });
}
