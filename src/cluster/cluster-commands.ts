import { audit } from '../commands/clients/audit.ts';
import type { Client } from '../commands/clients/client.ts';
import { type Member, type Membership, overTls } from '../commands/clients/membership.ts';
import type { Server } from '../commands/clients/server.ts';
import type { Command, CommandGroup } from '../engine/command.ts';
import { CommandError, err } from '../requests/errors.ts';
import { type Data, replyData } from '../requests/reply.ts';

// ROLE and SENTINEL. Every node answers as a Redis Sentinel would, so that ordinary clients can find the owner.

function role({ engine, isSentinel }: Client, server: Server): Data {
  const { cluster } = server;
  const { sequence } = engine.gate;
  if (cluster === undefined) return ['master', 0, []];
  if (isSentinel) return ['sentinel', [cluster.name]];
  const { owner, followers, isLinked } = cluster;
  if (server.role === 'owner')
    return ['master', sequence, followers.map((each) => [each.host, String(each.port), String(each.sequence)])];
  return ['slave', owner?.host ?? '?', owner?.port ?? 0, isLinked ? 'connected' : 'connecting', sequence];
}

type Nodes = Pick<Membership, 'name' | 'self' | 'owner' | 'followers'>;

/** The cluster's nodes, with the ports that this client can use: TLS ports if it came to `tls-sentinel-port`. */
function clusterOf({ connection }: Client, server: Server): Nodes {
  const { cluster } = server;
  if (cluster === undefined) throw err("SENTINEL needs a cluster, which the setting 'journal' joins");
  if (!connection.isTlsSentinel) return cluster;
  const { name, self, owner, followers } = cluster;
  return { name, self: overTls(self), owner: owner && overTls(owner), followers: followers.map(overTls) };
}

function namedCluster(client: Client, server: Server): Nodes {
  const cluster = clusterOf(client, server);
  if (client.args.text(2) !== cluster.name) throw err('No such master with that name');
  return cluster;
}

/** `tls-port` is ebbdb's own field. With it, `connect` follows a failover over TLS without a Sentinel port. */
function describe({ id, host, port, tlsPort }: Member, flags: string): Record<string, string> {
  const secure: Record<string, string> = tlsPort === undefined ? {} : { 'tls-port': String(tlsPort) };
  return { name: `${host}:${port}`, ip: host, port: String(port), runid: id, flags, ...secure };
}

function othersIn({ self, owner, followers }: Nodes): Member[] {
  return [...(owner === undefined ? [] : [owner]), ...followers].filter(({ id }) => id !== self.id);
}

/** With no owner, the flags tell clients not to use the address. */
function describeOwner(cluster: Nodes): Data {
  const { name, self, owner, followers } = cluster;
  return {
    ...describe(owner ?? self, owner === undefined ? 's_down,o_down,master,disconnected' : 'master'),
    name,
    'num-slaves': String(followers.length),
    'num-other-sentinels': String(othersIn(cluster).length),
    quorum: '1',
  };
}

/**
 * Replies with an error if no owner is known, because an error makes node-redis ask another node and flags such as
 * `s_down` do not. That matters when this node is cut off from the rest.
 */
function describeKnownOwner(client: Client, server: Server): Data {
  const cluster = namedCluster(client, server);
  if (cluster.owner === undefined) throw new CommandError('CLUSTERDOWN this node knows of no owner');
  return describeOwner(cluster);
}

function describeFollowers(client: Client, server: Server): Data {
  return namedCluster(client, server).followers.map((each) => ({
    ...describe(each, 'slave'),
    'slave-repl-offset': String(each.sequence),
  }));
}

/** A client that has come to `sentinel-port` or `tls-sentinel-port` is told of the same port on the other nodes. */
function describeSentinels(client: Client, server: Server): Data {
  return othersIn(namedCluster(client, server)).flatMap((each) => {
    const port = client.isSentinel ? each.sentinelPort : each.port;
    return port === undefined ? [] : [describe({ ...each, port }, 'sentinel')];
  });
}

function ownerAddress(client: Client, server: Server): void {
  const { name, owner } = clusterOf(client, server);
  if (owner === undefined || client.args.text(2) !== name) client.reply.nilArray();
  else replyData(client.reply, [owner.host, String(owner.port)]);
}

function failOver(client: Client, server: Server): void {
  const { owner, followers } = namedCluster(client, server);
  if (server.role === 'follower') {
    const advice = owner === undefined ? 'this node knows of none' : `send this to ${owner.host}:${owner.port}`;
    throw err(`only the owner can hand over: ${advice}`);
  }
  if (followers.length === 0) throw new CommandError('NOGOODSLAVE No suitable replica to promote');
  client.reply.ok();
  client.engine.host.loop.soon(() => server.cluster?.stepDown());
}

function forget(client: Client, server: Server): void {
  namedCluster(client, server);
  const { cluster } = server;
  const name = client.args.text(3);
  if (server.sharding !== undefined) throw err('this cluster has shards: use SHARDS FORGET');
  if (cluster === undefined || server.role === 'follower') throw err('only the owner remembers the nodes');
  if (!cluster.absentNodes.includes(name))
    throw err(`no absent node has that address. The absent nodes are: ${cluster.absentNodes.join(', ') || 'none'}`);
  audit(client);
  cluster.forget(name);
  client.reply.ok();
}

function question(
  name: string,
  arity: number,
  summary: string,
  answer: (client: Client, server: Server) => Data,
): Command<Client, Server> {
  return {
    name,
    arity,
    flags: ['noscript'],
    summary,
    run: (client, server) => replyData(client.reply, answer(client, server)),
  };
}

const subcommands: readonly Command<Client, Server>[] = [
  {
    name: 'get-master-addr-by-name',
    arity: 3,
    flags: ['noscript'],
    summary: "Returns the owner's host and port, or nil while there is none.",
    run: ownerAddress,
  },
  question('master', 3, 'Describes the owner.', describeKnownOwner),
  question('masters', 2, 'The same, in a list.', (client, server) => [describeOwner(clusterOf(client, server))]),
  question('replicas', 3, 'Describes the followers.', describeFollowers),
  question('slaves', 3, 'The same, by its older name.', describeFollowers),
  question('sentinels', 3, 'Describes the other nodes, each of which answers these commands.', describeSentinels),
  {
    name: 'failover',
    arity: 3,
    flags: ['admin', 'noscript', 'no_multi'],
    summary: 'Makes this owner hand over to a follower.',
    run: failOver,
  },
  {
    name: 'forget',
    arity: 4,
    flags: ['admin', 'noscript', 'no_multi'],
    summary: 'Forgets a node that has left for good, so that ERASE no longer waits for it.',
    run: forget,
  },
];

export const clusterCommands: CommandGroup<Client, Server> = {
  name: 'cluster',
  commands: [
    {
      ...question('role', 1, 'Tells whether this is the owner or a follower, and how far each has come.', role),
      flags: ['noscript', 'fast'],
      categories: ['admin', 'dangerous'],
    },
    { name: 'sentinel', arity: -2, flags: [], summary: "Tells clients where a cluster's nodes are.", subcommands },
  ],
};
