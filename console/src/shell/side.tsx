import type { VNode } from 'preact';
import { useContext } from 'preact/hooks';
import type { Status } from '../api/types.ts';
import { PAGES } from '../pages/index.ts';
import { Tag } from '../parts/layout.tsx';
import { formatCompact, formatCounted } from '../text/quantities.ts';
import { formatTimeLeft } from '../text/times.ts';
import logo from './logo.svg';
import { RouteContext, StatusContext, useApi, useLinks } from './session.ts';

/** Shown until the status has come, and to a user who may not read the status. */
const MIN_DATABASES = 16;

/** A large checkpoint takes minutes to upload. The alert `EbbdbUploadStuck` uses the same threshold. */
const UPLOAD_STUCK_MS = 600_000;

export function Brand(): VNode {
  return (
    <div class="brand">
      <img src={logo} alt="" width={18} height={18} />
      ebbdb
    </div>
  );
}

function Role({ status: { role, cluster, shards } }: { readonly status: Status }): VNode | null {
  // With shards, every node passes writes on to their owners.
  if (shards !== undefined) {
    const downCount = shards.filter(({ owner }) => owner === null).length;
    return downCount === 0 ? null : <Tag tone="danger">{formatCounted(downCount, 'shard')} down</Tag>;
  }
  if (cluster === null) return null;
  if (!cluster.isLinked) return <Tag tone="danger">cut off from the cluster</Tag>;
  if (role === 'owner') return <Tag tone="tide">owner</Tag>;
  const owner = cluster.owner ? `The owner is ${cluster.owner.host}:${cluster.owner.port}` : 'There is no owner now';
  return <Tag title={owner}>follower, read-only</Tag>;
}

function StuckUpload({ status: { cluster } }: { readonly status: Status }): VNode | null {
  if (cluster === null) return null;
  const { pendingMs, hasFailed } = cluster.upload;
  if (!hasFailed && pendingMs <= UPLOAD_STUCK_MS) return null;
  const title = `A checkpoint has waited ${formatTimeLeft(pendingMs)} to be stored on NATS, so the journal there is not trimmed. The log says why.`;
  return (
    <Tag tone="danger" title={title}>
      upload to NATS is stuck
    </Tag>
  );
}

interface SideProps {
  readonly isLoggedIn: boolean;
  readonly onLogIn: () => void;
  readonly onLogOut: () => void;
}

export function Side({ isLoggedIn, onLogIn, onLogOut }: SideProps): VNode {
  const { page } = useContext(RouteContext);
  const status = useContext(StatusContext)?.at(-1);
  const { db } = useApi();
  const links = useLinks();
  const describe = (number: number): string => {
    const keys = status?.databases.find((each) => each.db === number)?.keys;
    return keys === undefined ? `db ${number}` : `db ${number} · ${formatCompact(keys)} key${keys === 1 ? '' : 's'}`;
  };
  return (
    <header class="side">
      <Brand />
      <select
        aria-label="Database"
        value={db}
        onChange={({ currentTarget }) => location.assign(links.to(page, { db: currentTarget.value }))}
      >
        {Array.from({ length: status?.databaseCount ?? Math.max(MIN_DATABASES, Number(db) + 1) }, (_, number) => (
          <option key={number} value={number}>
            {describe(number)}
          </option>
        ))}
      </select>
      <nav aria-label="Pages">
        {PAGES.map(({ name, title }) => (
          <a key={name} href={links.to(name)} aria-current={name === page ? 'page' : undefined}>
            {title}
          </a>
        ))}
      </nav>
      <div class="node">
        {status && <Role status={status} />}
        {status && <StuckUpload status={status} />}
        {status?.clock === 'manual' && <Tag title="Time moves only by CLOCK ADVANCE">manual clock</Tag>}
        {status && <span class="wide-only">User {status.user}</span>}
        <button type="button" onClick={isLoggedIn ? onLogOut : onLogIn}>
          {isLoggedIn ? 'Log out' : 'Log in'}
        </button>
      </div>
    </header>
  );
}
