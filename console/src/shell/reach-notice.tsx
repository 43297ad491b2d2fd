import type { VNode } from 'preact';
import type { Reach } from '../api/types.ts';
import { useLoad } from '../hooks/use-load.ts';
import { useApi } from './session.ts';

/** Without this notice, "No streams in this database" or "Nothing leaks" would mislead a user whose keys are restricted. */
export function ReachNotice(): VNode | null {
  const api = useApi();
  const { data } = useLoad<Reach>('reach', (signal) => api.call('GET', 'reach', { query: { db: undefined }, signal }), {
    isOnce: true,
  });
  if (data?.seesEveryKey !== false) return null;
  return (
    <p class="notice reach">This user may read only some keys. Lists, forecasts and leaks leave out the others.</p>
  );
}
