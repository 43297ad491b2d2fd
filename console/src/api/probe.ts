import type { Readiness } from './types.ts';

/** The probe waits for no disk and no key, so only a server that has stopped takes this long. */
const PATIENCE_MS = 5000;

export interface Trouble {
  readonly message: string;
  /** It serves no request, so there is no use in asking. */
  readonly isAway: boolean;
}

const SILENT: Trouble = {
  message: 'The server does not answer. Check that ebbdb is running, and that this address leads to it.',
  isAway: true,
};

const TROUBLES: Partial<Record<Readiness['status'], Trouble>> = {
  loading: { message: 'The server is loading its data.', isAway: true },
  stopping: { message: 'The server is stopping.', isAway: true },
  'disk-full': { message: "The server's disk is full, and writes wait for room.", isAway: false },
  unlinked: { message: 'This node is cut off from its cluster, so its data may be out of date.', isAway: false },
};

/** Asks `/readyz`, which needs no login and no right. `undefined` if all is well. */
export async function probe(): Promise<Trouble | undefined> {
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), PATIENCE_MS);
  try {
    const response = await fetch('readyz', { signal: controller.signal });
    const text = await response.text();
    // A proxy may refuse the probe, and still pass the API on.
    if (response.status < 500) return undefined;
    const { status }: Readiness = JSON.parse(text);
    return TROUBLES[status] ?? SILENT;
  } catch {
    return SILENT;
  } finally {
    clearTimeout(timer);
  }
}
