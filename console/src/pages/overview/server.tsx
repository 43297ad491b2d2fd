import type { VNode } from 'preact';
import { useContext } from 'preact/hooks';
import { Facts, Panel } from '../../parts/layout.tsx';
import { StatusContext } from '../../shell/session.ts';
import { formatCount, formatCounted, formatSize } from '../../text/quantities.ts';
import { formatTimeLeft } from '../../text/times.ts';

export function Server(): VNode | null {
  const status = useContext(StatusContext)?.at(-1);
  if (status === undefined) return null;
  const { memory, cluster, backlog } = status;
  // Each shard has an owner and followers of its own, which the list of shards shows.
  const hasOneOwner = cluster !== null && status.shards === undefined;
  const limit = memory.limitBytes === null ? '' : ` of ${formatSize(memory.limitBytes)}`;
  return (
    <Panel title="Server" actions={<span class="faint">ebbdb {status.version}</span>}>
      <div class="inset server">
        <Facts
          facts={{
            Memory: formatSize(memory.usedBytes) + limit,
            Disk: status.isDurable ? formatSize(status.diskBytes) : 'nothing is stored',
            'Room on disk': status.diskRoomBytes !== null && formatSize(status.diskRoomBytes),
            'Due, not yet ended': formatCounted(backlog.keys, 'key'),
            Clients: formatCount(status.clients),
            'Up for': formatTimeLeft(status.uptimeMs),
            Role: cluster ? `${hasOneOwner ? status.role : 'node'} in ${cluster.name}` : 'single node',
            Owner: hasOneOwner && (cluster.owner ? `${cluster.owner.host}:${cluster.owner.port}` : 'none now'),
            Followers: hasOneOwner && formatCount(cluster.followers.length),
          }}
        />
      </div>
    </Panel>
  );
}
