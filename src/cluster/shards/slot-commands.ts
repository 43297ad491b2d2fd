import type { Client } from '../../commands/clients/client.ts';
import type { Command, CommandGroup } from '../../engine/command.ts';
import { Walk } from '../../engine/keyspace/walk.ts';
import { Park } from '../../engine/work/park.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Steps } from '../../memory/steps.ts';
import { err } from '../../requests/errors.ts';
import { type Data, replyData } from '../../requests/reply.ts';
import { SLOT_COUNT, sizeOfRange, slotOf } from '../../requests/slots.ts';
import type { Topology } from './topology.ts';

// What a client of Redis Cluster asks. To such a client, a shard's owner is a primary and its followers are replicas. With one
// shard, these commands fail as they do on a Redis that is no cluster, which is how clients and tools tell.

/** A server gets its `sharding` at its first split. */
interface SlotParts {
  readonly sharding: Topology | undefined;
}

type SlotCommand = Command<Client, SlotParts>;

function slotCommand(
  declared: Omit<SlotCommand, 'flags' | 'run'> & Partial<Pick<SlotCommand, 'flags'>>,
  run: (client: Client, topology: Topology) => void,
): SlotCommand {
  return {
    flags: [],
    ...declared,
    run(client, { sharding: topology }) {
      if (topology === undefined) throw err('This instance has cluster support disabled');
      run(client, topology);
    },
  };
}

const answering = (
  name: string,
  arity: number,
  summary: string,
  answer: (client: Client, topology: Topology) => Data,
) => slotCommand({ name, arity, summary }, (client, topology) => replyData(client.reply, answer(client, topology)));

const describing = (name: string, summary: string, lines: (client: Client, topology: Topology) => string[]) =>
  slotCommand({ name, arity: 2, summary }, (client, topology) =>
    client.reply.verbatim(lines(client, topology).join('')),
  );

/** The shards that have had an owner, as this client is to see them, in the order of their slots. The owner is a shard's first copy. */
function shardsOf(client: Client, topology: Topology) {
  const shards = topology.ranges.flatMap(([first, last], index) => {
    const { owner, followers } = topology.viewOf(index);
    if (owner === undefined) return [];
    const copies = [owner, ...followers.filter(({ node }) => node !== owner.node)].map((copy) => ({
      ...topology.addressOf(copy, client),
      id: topology.idOf(index, copy.node),
      isSelf: index === topology.index && copy.node === topology.node,
    }));
    return { first, last, index, copies, isUp: topology.isUp(index) };
  });
  return shards.sort((a, b) => a.first - b.first);
}

/** The lines of CLUSTER NODES, by shard. A shard's epoch is its index plus one. */
function linesOf(client: Client, topology: Topology): string[][] {
  return shardsOf(client, topology).map(({ copies, first, index, isUp, last }) =>
    copies.map(({ host, id, isSelf, port }, position) => {
      const role = position > 0 ? `slave ${copies[0].id}` : `master${isUp ? '' : ',fail'} -`;
      const slots = position > 0 ? '' : ` ${first}-${last}`;
      return `${id} ${host}:${port}@0 ${isSelf ? 'myself,' : ''}${role} 0 0 ${index + 1} connected${slots}`;
    }),
  );
}

function infoOf(client: Client, topology: Topology): string[] {
  const { count, ranges } = topology;
  const failedCount = ranges.reduce((sum, range, index) => sum + (topology.isUp(index) ? 0 : sizeOfRange(range)), 0);
  return Object.entries({
    state: failedCount === 0 ? 'ok' : 'fail',
    slots_assigned: SLOT_COUNT,
    slots_ok: SLOT_COUNT - failedCount,
    slots_pfail: 0,
    slots_fail: failedCount,
    known_nodes: linesOf(client, topology).flat().length,
    size: count,
    current_epoch: count,
    my_epoch: count,
  }).map(([name, value]) => `cluster_${name}:${value}\r\n`);
}

/** There is no index by slot, so this walks the shard's keys in the background. */
function findKeys(client: Client, limit: number, answer: (keys: Slice[], count: number) => Data): never {
  const { args, db, engine, reply } = client;
  const slot = args.integer(2);
  if (slot < 0 || slot >= SLOT_COUNT) throw err('Invalid slot');
  const keys: Slice[] = [];
  let count = 0;
  const walk = new Walk(db, (entry) => {
    if (slotOf(db.nameOf(entry)) === slot && ++count <= limit) keys.push(db.nameOf(entry).clone());
  });
  function* steps(): Steps {
    while (!walk.isDone && !client.isDisconnected && (limit === 0 || count < limit)) yield* walk.step();
  }
  throw Park.until(engine.scheduler.run(steps()), () => replyData(reply, answer(keys, count)));
}

function replicasOf(client: Client, topology: Topology): Data {
  const id = client.args.quote(2);
  const lines = linesOf(client, topology).find((each) => each.some((line) => line.startsWith(`${id} `)));
  if (lines === undefined) throw err(`Unknown node ${id}`);
  if (!lines[0].startsWith(id)) throw err('The specified node is not a master');
  return lines.slice(1);
}

const WALKS = ['noscript', 'no_multi'] as const;

const subcommands: readonly SlotCommand[] = [
  slotCommand(
    { name: 'countkeysinslot', arity: 3, flags: WALKS, summary: 'Counts the keys that this shard has in a slot.' },
    (client) => findKeys(client, 0, (_keys, count) => count),
  ),
  slotCommand(
    { name: 'getkeysinslot', arity: 4, flags: WALKS, summary: 'Lists keys that this shard has in a slot.' },
    (client) => findKeys(client, client.args.atLeast(3, 0, 'Invalid slot or number of keys'), (keys) => keys),
  ),
  describing('info', 'Says whether all slots are served, and by how many shards.', infoOf),
  answering('keyslot', 3, "Returns a key's slot.", ({ args }) => slotOf(args.at(2))),
  answering('links', 2, 'Returns an empty list, since shards have no cluster bus.', () => []),
  answering('myid', 2, 'Returns the id of this copy of the shard.', (_, topology) =>
    topology.idOf(topology.index, topology.node),
  ),
  answering('myshardid', 2, "Returns the shard's id.", (_, topology) => topology.idOf(topology.index, '')),
  describing('nodes', 'Describes each owner and follower in a line of text.', (client, topology) =>
    linesOf(client, topology)
      .flat()
      .map((line) => `${line}\n`),
  ),
  { ...answering('replicas', 3, "Describes an owner's followers, as NODES does.", replicasOf), flags: ['admin'] },
  answering('shards', 2, "Returns each shard's slots and addresses, as maps.", (client, topology) =>
    shardsOf(client, topology).map(({ copies, first, isUp, last }) => ({
      slots: [first, last],
      nodes: copies.map(({ host, id, port }, position) => ({
        ...{ id, port, ip: host, endpoint: host, role: position === 0 ? 'master' : 'replica' },
        'replication-offset': 0,
        health: isUp || position > 0 ? 'online' : 'failed',
      })),
    })),
  ),
  answering('slots', 2, "Returns each shard's slots and addresses.", (client, topology) =>
    shardsOf(client, topology).map(({ copies, first, last }) => [
      first,
      last,
      ...copies.map(({ host, id, port }) => [host, port, id, {}]),
    ]),
  ),
];

/** Without `readsFromFollowers`, the command changes nothing. */
const accepted = (name: string, summary: string, readsFromFollowers?: boolean): SlotCommand =>
  slotCommand({ name, arity: 1, flags: ['fast'], categories: ['connection'], summary }, (client) => {
    client.readsFromFollowers = readsFromFollowers ?? client.readsFromFollowers;
    client.reply.ok();
  });

export const slotCommands: CommandGroup<Client, SlotParts> = {
  name: 'shards',
  commands: [
    {
      name: 'cluster',
      arity: -2,
      flags: [],
      summary: 'Describes the shards. It fails on a server with one shard.',
      subcommands,
    },
    accepted('asking', 'Does nothing, since no slot is ever between two shards.'),
    accepted('readonly', "Lets a shard's follower answer this connection's reads.", true),
    accepted('readwrite', 'Ends READONLY.', false),
  ],
};
