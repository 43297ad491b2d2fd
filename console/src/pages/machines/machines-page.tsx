import type { VNode } from 'preact';
import type { MachineSummary } from '../../api/types.ts';
import { Browser } from '../../parts/browser.tsx';
import { Page } from '../../parts/layout.tsx';
import { Lifetime } from '../../parts/lifetime.tsx';
import type { Column } from '../../parts/table.tsx';
import { MachineView } from './machine-view.tsx';
import { StatusTag, stateName } from './state-name.tsx';

const COLUMNS: Column<MachineSummary>[] = [
  { title: 'State', look: 'name', cell: ({ value }) => <span>{stateName(value)}</span> },
  {
    title: 'Due in',
    cell: ({ status, nextDeadline }) =>
      status === 'active' && nextDeadline !== null ? (
        <Lifetime deadline={nextDeadline} />
      ) : (
        <StatusTag status={status} />
      ),
  },
];

export function MachinesPage(): VNode {
  return (
    <Page title="Machines" about="State machines, whose timers survive a restart.">
      <Browser
        noun="machine"
        columns={COLUMNS}
        whenNone={
          <>
            Start the server with <code>--machines FILE.js</code>, and then an instance with <code>MACHINE START</code>.
            It needs the package <code>xstate</code>.
          </>
        }
        promise="Its state and timers show here, with a slider through its steps."
        Detail={MachineView}
      />
    </Page>
  );
}
