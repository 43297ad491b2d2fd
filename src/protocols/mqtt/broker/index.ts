import type { Client } from '../../../commands/clients/client.ts';
import type { Command, CommandGroup } from '../../../engine/command.ts';
import { withParts } from '../../../engine/command.ts';
import { NEVER } from '../../../engine/keyspace/lifetimes.ts';
import type { Module } from '../../../engine/module.ts';
import { errors } from '../../../requests/errors.ts';
import { type Data, replyData } from '../../../requests/reply.ts';
import type { Broker } from './broker.ts';
import { Reason, Refusal } from './reasons.ts';
import type { Session } from './session.ts';

const DEFAULT_COUNT = 100;

function show(session: Session): Data {
  const { endMs, outflow, queue, record, subscriptions } = session;
  const { count = 0, readyCount = 0 } = queue?.roster ?? {};
  return {
    'client-id': record.clientId,
    user: record.userName,
    connected: outflow === undefined ? 0 : 1,
    deadline: endMs === NEVER ? null : endMs,
    subscriptions: subscriptions.size,
    ready: readyCount,
    inflight: count - readyCount,
    bytes: session.queuedBytes,
    dropped: session.droppedCount,
  };
}

function prepare({ engine }: Client): void {
  engine.assertOwner();
  engine.sweeper.settleKeyspace(engine.hidden);
}

const subcommands: readonly Command<Client, Broker>[] = [
  {
    name: 'sessions',
    arity: -2,
    flags: ['admin', 'noscript'],
    summary: 'Returns the MQTT sessions that hold the most, up to COUNT or 100.',
    prepare,
    run({ args, reply }, broker) {
      if (args.count > 2 && (args.count !== 4 || !args.is(2, 'count'))) throw errors.syntax();
      const count = args.count > 2 ? args.atLeast(3, 1, 'COUNT must be more than zero') : DEFAULT_COUNT;
      const sized = Array.from(broker.sessions.byClientId.values(), (session) => ({
        session,
        sizeBytes: session.queuedBytes,
      }));
      const largest = sized.sort((a, b) => b.sizeBytes - a.sizeBytes).slice(0, count);
      replyData(
        reply,
        largest.map(({ session }) => show(session)),
      );
    },
  },
  {
    name: 'del',
    arity: 3,
    flags: ['write', 'admin', 'noscript'],
    summary: 'Ends the MQTT session of a client id, with its connection, subscriptions and messages.',
    prepare,
    run({ args, reply }, broker) {
      const { sessions } = broker;
      const session = sessions.find(args.at(2).toString());
      session?.outflow?.peer.dismiss(new Refusal(Reason.administrativeAction, 'the session was deleted'));
      if (session !== undefined) sessions.end(session);
      reply.integer(session === undefined ? 0 : 1);
    },
  },
];

const mqttCommands: CommandGroup<Client, Broker> = {
  name: 'mqtt',
  commands: [{ name: 'mqtt', arity: -2, flags: [], summary: 'Works with MQTT sessions.', subcommands }],
};

/** Adds the MQTT command, and loads the broker after recovery. */
export function mqttModule(broker: Broker): Module<Client> {
  return { commands: [withParts(mqttCommands, broker)], load: () => broker.load() };
}
