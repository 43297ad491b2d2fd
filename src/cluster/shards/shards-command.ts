import { audit } from '../../commands/clients/audit.ts';
import type { Client } from '../../commands/clients/client.ts';
import type { Topic } from '../../commands/clients/sharding.ts';
import type { Command, CommandGroup } from '../../engine/command.ts';
import { Park } from '../../engine/work/park.ts';
import { CommandError, err } from '../../requests/errors.ts';
import { flag, options } from '../../requests/options.ts';
import { type Data, replyData } from '../../requests/reply.ts';
import type { ShardAgent } from './agent.ts';
import { overviewOf } from './overview.ts';
import { findObstacles, Obstacles, type SplitParts } from './split/obstacles.ts';
import { BEGIN_SPLIT, CHECK_SPLIT, FORGET_NODE, REPORT, type Report, SUPERVISOR } from './supervision.ts';

// SHARDS, which is how an operator looks after the shards. The supervisor of the process does the work.

interface ShardsParts extends SplitParts {
  /** The library has no supervisor. */
  readonly agent: ShardAgent | undefined;
}

function ask<Request, Response>({ agent }: ShardsParts, topic: Topic<Request, Response>, request: Request) {
  if (agent === undefined) throw err('only ebbdb serve can have shards');
  return agent.exchange.ask(SUPERVISOR, topic, request);
}

function answerWith({ reply }: Client, promise: Promise<Data>): Park {
  let data: Data;
  return Park.until(
    promise.then((given) => (data = given)),
    () => replyData(reply, data),
  );
}

const parseSplitOptions = options({ confirm: flag });

const MUST_CONFIRM =
  'UNCONFIRMED after the first split, every client must be a Redis Cluster client, and there is no way back. Send SHARDS SPLIT CONFIRM to go on';

/** Resolves with the error that refuses the first split, if any. */
async function checkFirstSplit(parts: ShardsParts, isConfirmed: boolean): Promise<CommandError | undefined> {
  const found = new Obstacles();
  for (const fault of await ask(parts, CHECK_SPLIT, null)) found.add(fault);
  await parts.engine.scheduler.run(findObstacles(parts, found));
  if (found.all.length > 0) return err(`the server cannot be split: ${found.all.join('; ')}`);
  return isConfirmed ? undefined : new CommandError(MUST_CONFIRM);
}

function split(client: Client, parts: ShardsParts): void {
  const { confirm = false } = parseSplitOptions(client.args, 2);
  const isFirst = parts.server.sharding === undefined;
  if (isFirst) parts.engine.assertOwner();
  let refusal: CommandError | undefined;
  const begin = async (): Promise<void> => {
    refusal = isFirst ? await checkFirstSplit(parts, confirm) : undefined;
    if (refusal === undefined) await ask(parts, BEGIN_SPLIT, null);
  };
  throw Park.until(begin(), () => {
    if (refusal !== undefined) throw refusal;
    audit(client);
    client.reply.ok();
  });
}

/** Each shard's owner remembers the nodes that have had its data. */
function forget(client: Client, parts: ShardsParts): void {
  const sharding = parts.agent?.member;
  if (sharding === undefined || parts.server.cluster === undefined) throw err('this is no cluster with shards');
  const node = client.args.text(2);
  let absent: string[];
  const forgetEverywhere = async (): Promise<void> => {
    absent = [...new Set([...(await ask(parts, FORGET_NODE, node)), ...(await sharding.forget(node))])];
  };
  throw Park.until(forgetEverywhere(), () => {
    if (!absent.includes(node))
      throw err(`no absent node has that name. The absent nodes are: ${absent.sort().join(', ') || 'none'}`);
    audit(client);
    client.reply.ok();
  });
}

const flags = ['admin', 'noscript', 'no_multi'] as const;

const subcommands: readonly Command<Client, ShardsParts>[] = [
  {
    name: 'list',
    arity: 2,
    flags: ['noscript', 'no_multi'],
    summary: "Describes each shard's slots, owner, followers and keys, and any split.",
    run(client, parts) {
      const addressOf = (copy: Report['copies'][number]): string => {
        const { host, port } = parts.agent?.member?.addressOf(copy, client) ?? copy;
        return `${host}:${port}`;
      };
      throw answerWith(
        client,
        ask(parts, REPORT, null).then((report) => overviewOf(report, addressOf)),
      );
    },
  },
  {
    name: 'split',
    arity: -2,
    flags,
    summary: 'Begins to double the shards. The first split needs CONFIRM.',
    run: split,
  },
  {
    name: 'forget',
    arity: 3,
    flags,
    summary: 'Forgets a node that has left for good, so that its shards are copied and ERASE no longer waits for it.',
    run: forget,
  },
];

export const shardsCommands: CommandGroup<Client, ShardsParts> = {
  name: 'shards',
  commands: [{ name: 'shards', arity: -2, flags: [], summary: 'Looks after the shards.', subcommands }],
};
