import { assign, fromPromise, setup } from 'xstate';

/** The directory's instances were made by this one, so its states and transitions must stay as they are. */
export const orderWith = (charge) =>
  setup({ actors: { charge: fromPromise(charge) } }).createMachine({
    version: '1',
    context: ({ input }) => ({ total: input.total, notes: 0, receipt: null }),
    initial: 'unpaid',
    states: {
      unpaid: {
        on: { NOTE: { actions: assign({ notes: ({ context }) => context.notes + 1 }) }, PAY: 'charging' },
        after: { 60000: 'cancelled' },
      },
      charging: {
        invoke: {
          src: 'charge',
          input: ({ context }) => context.total,
          onDone: { target: 'paid', actions: assign({ receipt: ({ event }) => event.output }) },
        },
      },
      paid: { type: 'final' },
      cancelled: { type: 'final' },
    },
  });
