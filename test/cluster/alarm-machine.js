import { assign, createMachine } from 'xstate';

// It stays where it is, so a timer that came again would count again.
const alarm = createMachine({
  context: { ringCount: 0 },
  initial: 'set',
  states: { set: { after: { 400: { actions: assign({ ringCount: ({ context }) => context.ringCount + 1 }) } } } },
});

export default { alarm };
