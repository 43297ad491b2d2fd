import { once } from 'node:events';
import { assign, fromPromise, setup } from 'xstate';

// The test ends each call with a signal. It pays no heed to being cancelled, so its result can come late.
const charge = fromPromise(async ({ self }) => {
  const answered = once(process, 'SIGUSR2');
  console.log(`charging ${self.sessionId}`);
  await answered;
  console.log('answered');
  return process.pid;
});

const payment = setup({ actors: { charge }, actions: { ship: () => console.log('shipped') } }).createMachine({
  context: { chargedBy: [] },
  initial: 'charging',
  states: {
    charging: {
      invoke: {
        src: 'charge',
        onDone: {
          target: 'paid',
          actions: [assign({ chargedBy: ({ context, event }) => [...context.chargedBy, event.output] }), 'ship'],
        },
      },
    },
    paid: {},
  },
});

export default { payment };
