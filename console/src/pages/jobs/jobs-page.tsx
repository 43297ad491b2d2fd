import type { VNode } from 'preact';
import type { JobList } from '../../api/types.ts';
import { useLoad } from '../../hooks/use-load.ts';
import { useDialog } from '../../parts/dialog.tsx';
import { Page } from '../../parts/layout.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { useApi } from '../../shell/session.ts';
import { toWord } from '../../text/bytes.ts';
import { JobForm } from './job-form.tsx';
import { JobPanel } from './job-panel.tsx';

export function JobsPage(): VNode {
  const api = useApi();
  const { dialog, open, close } = useDialog();
  const load = useLoad<JobList>('jobs', (signal) => api.call('GET', 'jobs', { signal }));
  return (
    <Page
      title="Jobs"
      about="Scheduled work that thins old streams, or pushes to a queue."
      actions={
        <button type="button" class="primary" onClick={() => open(<JobForm onSaved={load.reload} onClose={close} />)}>
          New job
        </button>
      }
    >
      <Loaded load={load} what="the jobs">
        {({ jobs }) =>
          jobs.length > 0 ? (
            jobs.map((job) => <JobPanel key={toWord(job.name)} job={job} onChange={load.reload} />)
          ) : (
            <div class="panel">
              <Empty title="No jobs in this database">
                Make one with New job. It deletes nothing until you enable it or run it.
              </Empty>
            </div>
          )
        }
      </Loaded>
      {dialog}
    </Page>
  );
}
