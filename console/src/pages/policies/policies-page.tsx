import type { VNode } from 'preact';
import type { Policy, PolicyList } from '../../api/types.ts';
import { useLoad } from '../../hooks/use-load.ts';
import { ContentPairs } from '../../parts/content.tsx';
import { useDialog } from '../../parts/dialog.tsx';
import { Page } from '../../parts/layout.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { Stored } from '../../parts/stored.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { useApi, useLinks } from '../../shell/session.ts';
import { toWord } from '../../text/bytes.ts';
import { spell } from '../../text/spelling.ts';
import { PolicyDeletion } from './policy-deletion.tsx';
import { PolicyForm } from './policy-form.tsx';
import { toTexts } from './settings.ts';

export function PoliciesPage(): VNode {
  const api = useApi();
  const links = useLinks();
  const { dialog, open, close } = useDialog();
  const load = useLoad<PolicyList>('policies', (signal) => api.call('GET', 'policies', { signal }), { isWalk: true });
  const edit = (policy?: Policy): void => open(<PolicyForm policy={policy} onSaved={load.reload} onClose={close} />);
  const remove = (policy: Policy): void =>
    open(<PolicyDeletion policy={policy} onDeleted={load.reload} onClose={close} />);
  const columns: Column<Policy>[] = [
    {
      title: 'Name',
      look: 'name',
      cell: ({ name }) => (
        <strong>
          <Stored bytes={name} />
        </strong>
      ),
    },
    {
      title: 'Pattern',
      look: 'name',
      cell: ({ pattern }) => (
        <a href={links.to('keys', { match: toWord(pattern) })}>
          <Stored bytes={pattern} />
        </a>
      ),
    },
    {
      title: 'Settings',
      look: 'wrap',
      cell: (policy) => (
        <ContentPairs pairs={Object.entries(toTexts(policy)).map(([name, text]) => [spell(name), text])} />
      ),
    },
    {
      title: 'Actions',
      isUntitled: true,
      cell: (policy) => (
        <div class="row">
          <button type="button" onClick={() => edit(policy)}>
            Change
          </button>
          <button type="button" class="danger" onClick={() => remove(policy)}>
            Delete
          </button>
        </div>
      ),
    },
  ];
  return (
    <Page
      title="Policies"
      about="Lifetimes and limits for the keys that match a pattern."
      actions={
        <button type="button" class="primary" onClick={() => edit()}>
          New policy
        </button>
      }
    >
      <section class="panel cards" aria-label="List of policies">
        <Loaded load={load} what="the policies">
          {({ policies }) =>
            policies.length > 0 ? (
              <Table rows={policies} columns={columns} idOf={({ name }) => toWord(name)} />
            ) : (
              <Empty title="No policies in this database">
                Make one with New policy, or start from what <a href={links.to('leaks')}>leaks</a>.
              </Empty>
            )
          }
        </Loaded>
      </section>
      {dialog}
    </Page>
  );
}
