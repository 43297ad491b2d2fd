import type { CopyStatus, CopyView, Report, ShardView } from './supervision.ts';

// What a supervisor makes of the statuses of the shards' copies.

export const isListening = (status: CopyStatus | undefined): boolean =>
  status !== undefined && status.port + status.tlsPort > 0;

/** The part of a status whose change is news. Counts change all the time. */
export const shapeOf = (status: CopyStatus | undefined): string =>
  status === undefined
    ? ''
    : [status.index, status.runId, status.role, status.isReady, status.needsMap, status.port, status.tlsPort].join();

export const viewOfCopy = ({ host, node, port, runId, tlsPort }: CopyView): CopyView => ({
  host,
  node,
  port,
  runId,
  tlsPort,
});

/** A deposed owner may not know yet. The owner that is sure of its lease is the real one. */
export function viewOfShard(index: number, copies: Report['copies'], before: ShardView | undefined): ShardView {
  const own = copies.filter((copy) => copy.index === index).sort((a, b) => (a.node < b.node ? -1 : 1));
  const owners = own.filter(({ role }) => role === 'owner');
  const owner = owners.find(({ isReady }) => isReady) ?? owners.at(0);
  return {
    owner: owner === undefined ? before?.owner : viewOfCopy(owner),
    isUp: owner !== undefined,
    followers: own.filter((copy) => copy.role === 'follower' && copy.isReady && isListening(copy)).map(viewOfCopy),
  };
}
