// Only compiled, by serve.test.ts.
import { type Database, open } from 'ebbdb';
import { createMachine, setup } from 'xstate';

const order = setup({
  types: {} as { input: { total: number }; context: { total: number }; events: { type: 'PAY'; card: string } },
}).createMachine({
  context: ({ input }) => input,
  initial: 'unpaid',
  states: { unpaid: { on: { PAY: 'paid' } }, paid: {} },
});
const lamp = setup({ types: {} as { context: { isOn: boolean }; events: { type: 'FLIP' } } }).createMachine({
  context: { isOn: false },
});

const db = await open({ inMemory: true, machines: { order: [order, order], lamp } });
(await db.machines.start('k', 'order', { total: 1 })).value satisfies 'unpaid' | 'paid';
await db.machines.start('k', 'lamp');
await db.machines.send('k', { type: 'PAY', card: 'good' });
const state = await db.machines.get('k');
if (state?.definition === 'order') state.context.total satisfies number;
if (state?.definition === 'lamp') state.context.isOn satisfies boolean;

// @ts-expect-error: no machine has this name
await db.machines.start('k', 'other');
// @ts-expect-error: the input is missing
await db.machines.start('k', 'order');
// @ts-expect-error: the input is of another type
await db.machines.start('k', 'order', { total: '1' });
// @ts-expect-error: the card is missing
await db.machines.send('k', { type: 'PAY' });
// @ts-expect-error: no machine takes this event
await db.machines.send('k', { type: 'SHIP' });

// What takes any database takes this one, and a machine without types takes any event.
const any: Database = db;
await any.machines.send('k', { type: 'SHIP', to: 'Ada' });
const loose = await open({ inMemory: true, machines: { plain: createMachine({}) } });
await loose.machines.start('k', 'plain');
await loose.machines.send('k', { type: 'SHIP', to: 'Ada' });
