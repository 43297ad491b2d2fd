import { FIRST_SHARD, type Sharding, type Topic } from '../../commands/clients/sharding.ts';
import type { Services } from '../../commands/services.ts';
import { runTask } from '../../engine/work/task.ts';
import type { Cancel } from '../../host/loop.ts';
import { Turns } from '../../host/turns.ts';
import type { Jobs } from '../../lifecycle/jobs/jobs.ts';
import type { Policies } from '../../lifecycle/policies/policies.ts';
import type { Scripting } from '../../scripting/scripting.ts';
import { type SettingName, settingNames, settingTable } from '../../settings/setting-table.ts';
import type { Settings } from '../../settings/settings.ts';
import { HiddenState } from '../../values/hidden/hidden-state.ts';

export interface SharedParts extends Services {
  readonly jobs: Jobs;
  readonly policies: Policies;
  readonly scripting: Scripting;
}

/** One thing that all shards share. `adopt` may park before it changes anything, and does nothing if it is repeated. */
interface Part {
  read(): unknown;
  adopt(state: unknown): void;
}

const part = <State>(read: () => State, adopt: (state: State) => void): Part => ({ read, adopt });

interface Adoption {
  /** A request may arrive late, even from an owner that has been replaced. A shard ignores a version below its own. */
  readonly version: number;
  /** The parts that have changed, by name. */
  readonly states: readonly [name: string, state: unknown][];
}

/** Answers with the shard's version. */
const ADOPT: Topic<Adoption, number> = { name: 'adopt' };

const RETRY_MS = 1000;

/** The settings that CONFIG SET can change, as text. */
export const liveSettingsOf = (settings: Settings): (readonly [SettingName, string])[] =>
  settingNames.filter((name) => settingTable[name].isLive).map((name) => [name, settings.text(name)]);

/**
 * Keeps the settings, users, policies, jobs and functions the same on all shards. Only the first shard changes them. It
 * then gives the other shards the whole of each part that has changed, and each of those stores its own copy. It gives
 * them every part whenever any shard has a new owner, so a crash in between needs no record.
 */
export class SharedState {
  private readonly parts: ReadonlyMap<string, Part>;
  /** What all shards are known to have of each part, as JSON. */
  private readonly spread = new Map<string, string>();
  private readonly storedVersion: HiddenState<number>;
  private readonly turns = new Turns();
  private cancelRetry: Cancel | undefined = undefined;

  constructor(
    private readonly services: SharedParts,
    private readonly sharding: Sharding,
  ) {
    const { access, engine, jobs, policies, scripting, settings } = services;
    const [db] = engine.databases;
    this.storedVersion = new HiddenState(engine, 'shard-shared');
    // The settings come before the users, since a new `requirepass` changes a user.
    this.parts = new Map(
      Object.entries({
        settings: part(
          () => liveSettingsOf(settings),
          (all) => this.adoptSettings(all),
        ),
        users: part(
          () => access.users.allStored,
          (all) => access.users.adopt(all),
        ),
        functions: part(
          () => scripting.functions.all,
          (all) => scripting.functions.adopt(all),
        ),
        policies: part(
          () => policies.of(db).rules.policies,
          (all) => policies.adopt(db, all),
        ),
        jobs: part(
          () => jobs.of(db).map(({ name, given }): [string, typeof given] => [name, given]),
          (all) => jobs.adopt(db, all),
        ),
      }),
    );
    sharding.answer(ADOPT, (adoption) => this.adopt(adoption));
  }

  /** Resolves when every shard has the changes. After a failure, the other shards get them in the background. */
  spreadChanges(): Promise<void> {
    const { engine } = this.services;
    const spreading = this.turns.run(() => this.spreadNow());
    spreading.catch(() => {
      if (engine.stopped !== undefined) return;
      this.cancelRetry?.();
      this.cancelRetry = engine.host.loop.after(RETRY_MS, () => this.spreadChanges().catch(() => {}));
    });
    return spreading;
  }

  /** Gives every shard every part, in the background. */
  spreadAll(): void {
    void this.turns.run(async () => this.spread.clear());
    this.spreadChanges().catch(() => {});
  }

  private async spreadNow(): Promise<void> {
    const { services, sharding, spread } = this;
    const { engine } = services;
    const texts = [...this.parts].map(([name, { read }]) => [name, JSON.stringify(read())]);
    const changed = texts.filter(([name, text]) => spread.get(name) !== text);
    if (changed.length === 0) return;
    for (const [name] of changed) spread.delete(name);
    const states = changed.map(([name]): [string, unknown] => [name, structuredClone(this.parts.get(name)?.read())]);
    // Another shard is ahead only if this shard's data was restored, or if this owner is deposed and can commit nothing.
    for (let [version, highest] = [0, this.version]; highest > version || version === 0; ) {
      engine.assertRunning();
      version = highest + 1;
      engine.runner.run('upkeep', () => this.storedVersion.set('', version));
      await engine.gate.synced();
      highest = Math.max(...(await sharding.askAll(ADOPT, { version, states })));
    }
    for (const [name, text] of changed) spread.set(name, text);
  }

  private get version(): number {
    return this.storedVersion.get('') ?? 0;
  }

  private adoptSettings(all: ReturnType<typeof liveSettingsOf>): void {
    const { engine, server, settings } = this.services;
    const changed = all.filter(([name, text]) => settings.text(name) !== text);
    settings.set(changed);
    if (changed.length === 0 || server.cluster === undefined) return;
    const names = changed.map(([name]) => name).join(', ');
    engine.host.log.info(`this shard takes the settings of shard 0's owner, in place of its own: ${names}`);
  }

  private async adopt({ version, states }: Adoption): Promise<number> {
    const { engine, policies } = this.services;
    engine.assertRunning();
    if (this.sharding.index === FIRST_SHARD) return version;
    for (const [name, state] of states) {
      await runTask(engine.runner, () => {
        if (version < this.version) return;
        this.parts.get(name)?.adopt(state);
        if (version > this.version) this.storedVersion.set('', version);
      });
    }
    await policies.of(engine.databases[0]).applied;
    await engine.gate.committed();
    return this.version;
  }
}
