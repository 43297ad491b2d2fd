import { assign, setup } from 'xstate';

interface Order {
  customer: string;
  item: string;
  cents: number;
}

export const order = setup({
  types: {} as {
    input: Order;
    context: Order & { reminders: number; card?: string };
    events: { type: 'PAY'; card: string } | { type: 'CANCEL' };
  },
}).createMachine({
  id: 'order',
  context: ({ input }) => ({ ...input, reminders: 0 }),
  initial: 'unpaid',
  states: {
    unpaid: {
      initial: 'waiting',
      states: {
        waiting: { after: { 15000: 'reminded' } },
        reminded: { entry: assign({ reminders: ({ context }) => context.reminders + 1 }) },
      },
      on: { PAY: { target: 'paid', actions: assign({ card: ({ event }) => event.card }) }, CANCEL: 'cancelled' },
      after: { 90000: 'cancelled' },
    },
    paid: { on: { CANCEL: 'refunded' }, after: { 4000: 'packing' } },
    packing: { after: { 12000: 'shipped' } },
    shipped: { after: { 120000: 'delivered' } },
    delivered: { type: 'final' },
    cancelled: { type: 'final' },
    refunded: { type: 'final' },
  },
});
