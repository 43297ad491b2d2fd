import type { VNode } from 'preact';
import type { Leak, Leaks } from '../../api/types.ts';
import { useLoad } from '../../hooks/use-load.ts';
import { useDialog } from '../../parts/dialog.tsx';
import { Page, Panel } from '../../parts/layout.tsx';
import { Gauge } from '../../parts/lifetime.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { Stored } from '../../parts/stored.tsx';
import { EstimateTag, roughCount, roughly } from '../../parts/survey.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { useApi, useLinks, useParams } from '../../shell/session.ts';
import { fromWord, toWord } from '../../text/bytes.ts';
import { formatShare, formatSize } from '../../text/quantities.ts';
import { PolicyForm } from '../policies/policy-form.tsx';

export function LeaksPage(): VNode {
  const api = useApi();
  const links = useLinks();
  const { prefix } = useParams();
  const { dialog, open, close } = useDialog();
  const load = useLoad<Leaks>(
    prefix ?? '',
    (signal, report) => api.survey('GET', 'leaks', { query: { prefix: prefix && fromWord(prefix) }, signal }, report),
    { isOnce: true },
  );
  const leaks = load.data;
  const mend = ({ prefix, pattern, types }: Leak): void => {
    const name = typeof prefix === 'string' ? prefix.replace(/[^\p{L}\p{N}]+$/u, '') : '';
    open(<PolicyForm suggestion={{ name, pattern, types }} onSaved={load.reload} onClose={close} />);
  };
  const isScanning = leaks?.isLast === false && !load.isStale;
  return (
    <Page title="Leaks" about="Key prefixes, by the memory that they hold with no lifetime.">
      <Panel
        title={
          prefix ? (
            <>
              Under <Stored bytes={fromWord(prefix)} />
            </>
          ) : (
            'All prefixes'
          )
        }
        note={
          <>
            {prefix && <a href={links.here({ prefix: undefined })}>Back to all</a>}
            <EstimateTag survey={leaks} />
          </>
        }
        actions={
          <>
            {isScanning && <progress aria-label="Scanning" value={leaks.progress} />}
            <button type="button" onClick={load.reload}>
              Scan again
            </button>
          </>
        }
      >
        <Loaded load={load} what="the first keys">
          {(found) => <Findings leaks={found} onMend={mend} />}
        </Loaded>
      </Panel>
      {dialog}
    </Page>
  );
}

function Findings({ leaks, onMend }: { readonly leaks: Leaks; readonly onMend: (leak: Leak) => void }): VNode {
  const links = useLinks();
  const { rows, other, never, all } = leaks;
  if (rows.length === 0) {
    return (
      <Empty title={leaks.isLast ? 'Nothing leaks' : 'No leak so far'}>
        {all.keys === 0 ? 'There are no keys here.' : 'Every key has a lifetime, or a limit on what it holds.'} The{' '}
        <a href={links.to('overview')}>overview</a> shows what ends when.
      </Empty>
    );
  }
  const columns: Column<Leak>[] = [
    {
      title: 'Prefix',
      look: 'fill',
      cell: ({ prefix, pattern, isKey }) => (
        <a
          href={links.to('keys', { match: toWord(pattern), lifetime: 'none', key: isKey ? toWord(prefix) : undefined })}
        >
          <Stored bytes={pattern} />
        </a>
      ),
    },
    { title: 'Type', look: 'wide-only faint', cell: ({ types }) => types.join(', ') },
    {
      title: 'Never expires',
      look: 'number',
      cell: ({ bytes }) => <strong>{roughly(leaks, formatSize(bytes))}</strong>,
    },
    {
      title: 'Beside the largest',
      look: 'wide-only',
      isUntitled: true,
      cell: ({ bytes }) => <Gauge look="endless long" share={bytes / rows[0].bytes} />,
    },
    { title: 'Keys', look: 'number wide-only', cell: ({ keys }) => roughCount(leaks, keys) },
    {
      title: 'Of its keys',
      look: 'number wide-only faint',
      cell: (leak) => roughly(leaks, formatShare(leak.keys, leak.all.keys)),
    },
    {
      title: 'Actions',
      isUntitled: true,
      cell: (leak) => (
        <div class="row">
          {!leak.isKey && (
            <a class="faint" href={links.here({ prefix: toWord(leak.prefix) })}>
              Split
            </a>
          )}
          <button type="button" onClick={() => onMend(leak)}>
            Set policy
          </button>
        </div>
      ),
    },
  ];
  return (
    <>
      <p class="inset headline">
        <strong class="never">{roughly(leaks, formatSize(never.bytes))}</strong> of{' '}
        {roughly(leaks, formatSize(all.bytes))} never expires
        <span class="faint">, in {roughCount(leaks, never.keys, 'key')}</span>
      </p>
      <Table rows={rows} columns={columns} idOf={({ pattern }) => toWord(pattern)} />
      {other.keys > 0 && (
        <footer>
          Smaller prefixes hold {roughly(leaks, formatSize(other.bytes))} more, in{' '}
          {roughCount(leaks, other.keys, 'key')}.
        </footer>
      )}
    </>
  );
}
