import type { Client } from '../../commands/clients/client.ts';
import { FIRST_SHARD, type Topic } from '../../commands/clients/sharding.ts';
import type { ShardRouter } from '../../commands/dispatch/dispatcher.ts';
import { unsubscribeMoved } from '../../commands/pubsub/pubsub-commands.ts';
import type { Services } from '../../commands/services.ts';
import type { CommandEntry } from '../../commands/table/command-table.ts';
import { forEachKey } from '../../engine/command.ts';
import { MISSING } from '../../engine/keyspace/keyspace.ts';
import { Park } from '../../engine/work/park.ts';
import { runTask } from '../../engine/work/task.ts';
import { Args } from '../../requests/args.ts';
import { CommandError, err, errors } from '../../requests/errors.ts';
import { slotOf } from '../../requests/slots.ts';
import { type Answer, replay } from './answers.ts';
import { RULES, type Rule } from './command-rules.ts';
import { merge } from './merge.ts';
import { type PassedCommand, passedCommandOf, runPassed } from './passed-commands.ts';
import type { Topology } from './topology.ts';
import { fromWire, toWire } from './wire-bytes.ts';

const RUN: Topic<PassedCommand, Answer> = { name: 'run' };
const RUN_AND_SPREAD: Topic<PassedCommand, Answer> = { name: 'run-and-spread' };
/** Answers with the kind of a key's value, or `undefined` if the key is missing. */
const KIND_OF: Topic<Uint8Array, string | undefined> = { name: 'kind-of' };

/** The kind of value that a key must have to be named by each of these settings of a policy. */
const KINDS_BY_SETTING = { feed: 'stream', 'feed-queue': 'queue', 'dead-letter': 'queue' } as const;
const TYPED_SETTINGS = Object.keys(KINDS_BY_SETTING) as (keyof typeof KINDS_BY_SETTING)[];

/** In place of a slot: a request has no key, or has keys in several slots. */
const [NO_SLOT, SEVERAL_SLOTS] = [-1, -2];

const withSlot = (known: number, slot: number): number => (known === NO_SLOT || known === slot ? slot : SEVERAL_SLOTS);

function slotOfRequest(command: CommandEntry<Client>, args: Args, rule: Rule | undefined, known = NO_SLOT): number {
  let slot = known;
  const add = (index: number): void => {
    slot = withSlot(slot, slotOf(args.at(index)));
  };
  if (rule?.is === 'channels') for (let index = 1; index < args.count && index <= rule.last; index++) add(index);
  else forEachKey(command.keys, args, add);
  return slot;
}

/** Redirects clients to the shard of their keys, and passes on the commands that concern every shard. */
export class Router implements ShardRouter {
  /** The shard's last slot, as its clients know it. */
  private lastSlot: number;

  constructor(
    private readonly services: Services,
    private readonly topology: Topology,
  ) {
    const { engine } = services;
    this.lastSlot = topology.ranges[topology.index][1];
    topology.answer(RUN, (passed) => runPassed(services, passed));
    topology.answer(RUN_AND_SPREAD, (passed) => this.runAndSpread(passed));
    topology.answer(KIND_OF, (key) =>
      runTask(engine.runner, () => {
        const [db] = engine.databases;
        const entry = db.locate(fromWire(key));
        return entry === MISSING ? undefined : db.kindOf(entry).name;
      }),
    );
  }

  refusalOf(client: Client, command: CommandEntry<Client>, isNested: boolean): CommandError | undefined {
    const { args, transaction } = client;
    // The client's map of the slots is stale, so even a command without keys may be meant for other shards.
    if (client.slotMap === 'outdated') return new CommandError('RESHARDED this shard has been split: connect again');
    const rule = RULES.get(command.name);
    if (rule?.is === 'shared' || rule?.is === 'everywhere') {
      if (!isNested && transaction === undefined) return undefined;
      return err(`'${command.name}' concerns every shard, so it cannot be in a transaction or a script`);
    }
    const limit = rule?.is === 'limited' ? rule.refusalOf(args) : undefined;
    if (limit !== undefined) return limit;
    const slot =
      transaction !== undefined && command.name === 'exec'
        ? transaction.queue.reduce(
            (known, each) => slotOfRequest(each.command, each.args, RULES.get(each.command.name), known),
            NO_SLOT,
          )
        : slotOfRequest(command, args, rule);
    if (slot === SEVERAL_SLOTS)
      return rule?.is === 'any-slots' && this.ownsEveryKey(command, args) ? undefined : errors.crossSlot();
    if (slot === NO_SLOT || (this.topology.owns(slot) && this.mayRunHere(client, command))) return undefined;
    // A redirection would make the client run the whole script again.
    if (isNested || client.caller !== undefined)
      return err('Script attempted to access a non local key in a cluster node');
    const { topology } = this;
    const shard = topology.shardOfSlot(slot);
    const { owner } = topology.viewOf(shard);
    if (owner === undefined || !topology.isUp(shard))
      return new CommandError(`CLUSTERDOWN shard ${shard} has no owner now`);
    const { host, port } = topology.addressOf(owner, client);
    return new CommandError(`MOVED ${slot} ${host}:${port}`);
  }

  passesOn({ name }: CommandEntry<Client>): boolean {
    const is = RULES.get(name)?.is;
    return is === 'shared' || is === 'everywhere';
  }

  /** After a split: tells the clients that wait or listen here for what has moved. */
  turnAwayMoved(): void {
    const { clients, pubsub } = this.services;
    const { index, ranges } = this.topology;
    const [, lastSlot] = ranges[index];
    if (lastSlot === this.lastSlot) return;
    this.lastSlot = lastSlot;
    unsubscribeMoved(pubsub, (channel) => !this.topology.owns(slotOf(channel)));
    for (const client of clients.linked.values()) {
      const { command, connection, task } = client;
      if (client.slotMap !== undefined) client.slotMap = 'outdated';
      if (client.slotMap !== undefined && client.subscriptionCount > 0) connection.close();
      else if (client.parked?.giveUp && command?.isBlocking && this.refusalOf(client, command, false)) task?.wake();
    }
  }

  divert(client: Client, command: CommandEntry<Client>): void {
    const rule = command.keys.length === 0 ? RULES.get(command.name) : undefined;
    const answered = rule && client.connection.origin === undefined && this.passOn(client, command, rule);
    if (!answered) return;
    let answer: Answer;
    throw Park.until(
      answered.then((result) => (answer = result)),
      () => {
        if (answer.is === 'error') throw new CommandError(answer.value);
        replay(answer, client.reply);
      },
    );
  }

  private passOn(client: Client, command: CommandEntry<Client>, rule: Rule): Promise<Answer> | undefined {
    const { engine } = this.services;
    if (rule.is === 'shared') return this.runShared(command, passedCommandOf(client), client.precondition);
    if (rule.is === 'everywhere') return this.runEverywhere(rule, passedCommandOf(client));
    if (rule.is !== 'by-owner' || !engine.isFollower) return undefined;
    if (!engine.runner.mayWait) throw errors.readOnly();
    return this.topology.ask(this.topology.index, RUN, passedCommandOf(client));
  }

  /** As in Redis Cluster, a follower redirects everything but subscriptions, and reads after READONLY. */
  private mayRunHere(client: Client, { isWrite, name }: CommandEntry<Client>): boolean {
    if (!this.services.engine.isFollower || name === 'ssubscribe' || client.caller !== undefined) return true;
    const writes = name === 'exec' ? client.transaction?.queue.some(({ command }) => command.isWrite) : isWrite;
    return client.readsFromFollowers && !writes && name !== 'spublish';
  }

  private ownsEveryKey({ keys }: CommandEntry<Client>, args: Args): boolean {
    let ownsAll = true;
    forEachKey(keys, args, (index) => {
      ownsAll &&= this.topology.owns(slotOf(args.at(index)));
    });
    return ownsAll;
  }

  private async runAndSpread(passed: PassedCommand, precondition?: () => void): Promise<Answer> {
    const answer = await runPassed(this.services, passed, precondition);
    await this.topology.spreadShared();
    return answer;
  }

  private async runShared(
    { name }: CommandEntry<Client>,
    passed: PassedCommand,
    precondition?: () => void,
  ): Promise<Answer> {
    const refusal = name.startsWith('policy|')
      ? await this.checkTypedKeys(new Args(passed.args.map(fromWire)))
      : undefined;
    if (refusal !== undefined) return { is: 'error', value: refusal.message };
    if (this.topology.index !== FIRST_SHARD || this.services.engine.isFollower)
      return this.topology.ask(FIRST_SHARD, RUN_AND_SPREAD, passed);
    // The client's own command must park first.
    await Promise.resolve();
    // Another change may come first, so an HTTP request's precondition is checked again at the moment of its change.
    return this.runAndSpread(passed, precondition);
  }

  /** The first shard checks the feeds and queues that a policy names, but has only its own keys to look at. */
  private async checkTypedKeys(args: Args): Promise<CommandError | undefined> {
    for (let index = 4; index + 1 < args.count; index++) {
      const setting = args.oneOf(index, TYPED_SETTINGS);
      if (setting === undefined || args.is(++index, 'none')) continue;
      const kind = await this.topology.ask(this.topology.shardOf(args.at(index)), KIND_OF, toWire(args.at(index)));
      if (kind !== undefined && kind !== KINDS_BY_SETTING[setting])
        return errors.policyType(KINDS_BY_SETTING[setting], setting);
    }
    return undefined;
  }

  private async runEverywhere(rule: Extract<Rule, { is: 'everywhere' }>, passed: PassedCommand): Promise<Answer> {
    if (rule.triesFirst && passed.args.length === 2) {
      const trial = merge(
        await this.topology.askAll(RUN, { ...passed, args: [...passed.args, Buffer.from('DRYRUN')] }),
        {},
      );
      if (trial.is === 'error') return trial;
    }
    return merge(await this.topology.askAll(RUN, passed), rule.merging);
  }
}
