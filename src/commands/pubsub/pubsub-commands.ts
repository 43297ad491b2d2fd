import type { Command, CommandGroup } from '../../engine/command.ts';
import { matchesGlob } from '../../memory/glob.ts';
import type { Slice } from '../../memory/slice.ts';
import { errors } from '../../requests/errors.ts';
import { replyData } from '../../requests/reply.ts';
import type { Client } from '../clients/client.ts';
import type { SubscriptionSort } from '../clients/client-state.ts';
import type { Clients } from '../clients/clients.ts';
import type { Server } from '../clients/server.ts';
import type { PubSub, PubSubs } from './pubsub.ts';
import { pubsubOf } from './pubsub.ts';
import { refuseSentinelChannel } from './sentinel-channels.ts';

interface Parts extends PubSubs {
  readonly clients: Clients;
  readonly server: Server;
}

/** Shard channels are counted apart from the other two sorts. */
function confirm(client: Client, sort: SubscriptionSort, command: string, name: Slice | null): void {
  const shardCount = client.subscriptions?.shardChannels.size ?? 0;
  client.push([command, name, sort === 'shardChannels' ? shardCount : client.subscriptionCount - shardCount]);
}

/** After a split: ends the subscriptions to shard channels that have moved, and tells the clients, as Redis does. */
export function unsubscribeMoved({ shardChannels }: PubSub, hasMoved: (channel: Slice) => boolean): void {
  for (const { clients, name } of [...shardChannels.all()].filter((topic) => hasMoved(topic.name))) {
    for (const client of [...clients]) {
      shardChannels.remove(client, name);
      client.deliver(['sunsubscribe', name, client.subscriptions?.shardChannels.size ?? 0]);
    }
  }
}

function subscriptionCommands(prefix: string, sort: SubscriptionSort, what: string): Command<Client, Parts>[] {
  const common = { flags: ['pubsub', 'noscript'], suitsSubscribers: true } as const;
  return [
    {
      ...common,
      name: `${prefix}subscribe`,
      arity: -2,
      summary: `Listens to ${what}.`,
      run(client, parts) {
        const { args } = client;
        const names = args.from(1).map((name, index) => (sort === 'patterns' ? args.glob(index + 1) : name));
        parts.clients.names.admit(names);
        for (const name of names) {
          pubsubOf(client, parts)[sort].add(client, name);
          confirm(client, sort, `${prefix}subscribe`, name);
        }
      },
    },
    {
      ...common,
      name: `${prefix}unsubscribe`,
      arity: -1,
      summary: `Stops listening to ${what}.`,
      run(client, parts) {
        const topics = pubsubOf(client, parts)[sort];
        const names = client.args.count > 1 ? client.args.from(1) : client.subscribed(sort);
        if (names.length === 0) confirm(client, sort, `${prefix}unsubscribe`, null);
        for (const name of names) {
          topics.remove(client, name);
          confirm(client, sort, `${prefix}unsubscribe`, name);
        }
      },
    },
  ];
}

function inspections(prefix: string, sort: SubscriptionSort, what: string): Command<Client, Parts>[] {
  return [
    {
      name: `${prefix}channels`,
      arity: -2,
      flags: ['pubsub'],
      summary: `Lists the ${what} that have listeners.`,
      run({ args, reply }, parts) {
        if (args.count > 3) throw errors.subcommandSyntax(args.quote(0), args.quote(1));
        const names = [...parts.pubsub[sort].all()].map((topic) => topic.name);
        const pattern = args.count === 2 ? undefined : args.glob(2);
        replyData(reply, pattern === undefined ? names : names.filter((name) => matchesGlob(pattern, name)));
      },
    },
    {
      name: `${prefix}numsub`,
      arity: -2,
      flags: ['pubsub'],
      summary: `Counts the listeners of ${what}.`,
      run({ args, reply }, parts) {
        const counts = args.from(2).flatMap((name) => [name, parts.pubsub[sort].named(name)?.clients.size ?? 0]);
        replyData(reply, counts);
      },
    },
  ];
}

export const pubsubCommands: CommandGroup<Client, Parts> = {
  name: 'pubsub',
  commands: [
    ...subscriptionCommands('', 'channels', 'channels'),
    ...subscriptionCommands('p', 'patterns', 'the channels that match patterns'),
    ...subscriptionCommands('s', 'shardChannels', 'shard channels'),
    {
      name: 'publish',
      arity: 3,
      flags: ['pubsub', 'fast', 'may_replicate'],
      summary: 'Sends a message to a channel.',
      run({ args, reply }, parts) {
        if (parts.server.cluster !== undefined) refuseSentinelChannel(args.at(1));
        parts.pubsub.toOtherShards?.(args.at(1), args.at(2));
        reply.integer(parts.pubsub.publish(args.at(1), args.at(2)));
      },
    },
    {
      name: 'spublish',
      arity: 3,
      flags: ['pubsub', 'fast', 'may_replicate'],
      summary: 'Sends a message to a shard channel.',
      run: ({ args, reply }, parts) => reply.integer(parts.pubsub.publishToShard(args.at(1), args.at(2))),
    },
    {
      name: 'pubsub',
      arity: -2,
      flags: [],
      summary: 'Looks at subscriptions.',
      subcommands: [
        ...inspections('', 'channels', 'channels'),
        ...inspections('shard', 'shardChannels', 'shard channels'),
        {
          name: 'numpat',
          arity: 2,
          flags: ['pubsub'],
          summary: 'Counts the patterns that have listeners.',
          run: ({ reply }, parts) => reply.integer(parts.pubsub.patterns.count),
        },
      ],
    },
  ],
};
