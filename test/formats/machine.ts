import { assign, createMachine, fromPromise, setup } from 'xstate';
import { fromQueue } from '../../src/index.ts';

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

/** As `orderWith`, for the instances that version 2 adds. */
export const parcel = ['1', '2'].map((version) =>
  createMachine({
    version,
    context: ({ input }) => ({ input }),
    initial: 'packing',
    states: {
      packing: { on: { SEND: 'sending', LOSE: 'losing' } },
      sending: { invoke: { src: fromQueue('parcels'), input: ({ context }) => context.input, onDone: 'sent' } },
      losing: { invoke: { src: fromQueue('parcels:purged'), onError: 'lost' } },
      sent: {},
      lost: {},
    },
  }),
);
