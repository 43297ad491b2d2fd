import type { Services } from '../services.ts';

/** In Redis's words, which clients read: the owner is the master, and offsets are the numbers of batches. */
export function describeReplication({ engine, owner: { cluster } }: Services): Record<string, string | number> {
  if (cluster === undefined) return { role: 'master', connected_slaves: 0 };
  const { name, owner, followers, isLinked } = cluster;
  const { sequence } = engine.gate;
  if (engine.following !== undefined) {
    return {
      role: 'slave',
      journal_cluster: name,
      master_host: owner?.host ?? '?',
      master_port: owner?.port ?? 0,
      master_link_status: isLinked ? 'up' : 'down',
      slave_repl_offset: sequence,
      slave_read_only: 1,
      connected_slaves: 0,
      master_repl_offset: Math.max(owner?.sequence ?? 0, sequence),
    };
  }
  const lines = followers.map((each, index) => [
    `slave${index}`,
    `ip=${each.host},port=${each.port},state=online,offset=${each.sequence}`,
  ]);
  return {
    role: 'master',
    journal_cluster: name,
    connected_slaves: followers.length,
    ...Object.fromEntries(lines),
    master_repl_offset: sequence,
  };
}
