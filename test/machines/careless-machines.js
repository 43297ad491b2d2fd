import { assign, createMachine, fromPromise } from 'xstate';

// A module for `ebbdb serve`, whose code leaves an error uncaught in each of the places where it can.

const fail = (message) => () => {
  throw new Error(message);
};
const forget = (message) => void Promise.reject(new Error(message));

setTimeout(fail('module'), 1);

const service = fromPromise(({ signal }) => {
  setImmediate(fail('service'));
  signal.addEventListener('abort', fail('listener'));
  return new Promise(() => {});
});

const careless = createMachine({
  context() {
    forget('context');
    return {};
  },
  initial: 'idle',
  on: {
    action: { actions: () => forget('action') },
    awaited: { actions: async () => forget(await new Promise((resolve) => setTimeout(resolve, 1, 'awaited'))) },
    timer: { actions: () => void setTimeout(fail('timer'), 1) },
    tick: { actions: () => process.nextTick(fail('tick')) },
    microtask: { actions: () => queueMicrotask(fail('microtask')) },
    guard: { guard: async () => fail('guard')() },
    assign: { actions: assign(() => forget('assign') ?? {}) },
    flood: { actions: () => Array.from({ length: 500 }, () => forget('flood')) },
    service: '.calling',
    listener: '.idle',
  },
  states: { idle: {}, calling: { invoke: { src: service } } },
});

export default { careless };
