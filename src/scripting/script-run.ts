import { Client } from '../commands/clients/client.ts';
import type { ClientConnection } from '../commands/clients/client-connection.ts';
import type { Dispatcher } from '../commands/dispatch/dispatcher.ts';
import type { CommandEntry, CommandTable } from '../commands/table/command-table.ts';
import type { Engine } from '../engine/engine.ts';
import type { Args } from '../requests/args.ts';
import { CommandError, err } from '../requests/errors.ts';
import { MAX_READING_MS, MAX_WRITING_MS, MAX_WRITTEN_BYTES } from './limits.ts';
import { Abort } from './lua/machine.ts';
import { Tape } from './tape.ts';

/**
 * The connection on which a script's commands run. It can be this bare because no command that a script may run parks,
 * subscribes or closes the connection.
 */
export class ScriptConnection implements ClientConnection {
  readonly reply = new Tape();
  readonly link = undefined;
  pushed(): void {}
  resumed(): void {}
  close(): void {}
  destroy(): void {}
}

export interface ScriptHost {
  readonly connection: ScriptConnection;
  readonly commands: CommandTable<Client>;
  readonly dispatcher: Dispatcher;
}

/** One run of a script or function, as the database sees it: what it may do, and for how long. */
export class ScriptRun {
  readonly tape: Tape;
  private readonly engine: Engine;
  private readonly client: Client;
  private readonly isReadOnly: boolean;
  private readonly allowsOom: boolean;
  private readonly startLiveBytes: number;
  private hasWritten = false;

  /** Throws if the script may not start. */
  constructor(
    private readonly caller: Client,
    private readonly host: ScriptHost,
    /** The script's SHA-1, or the function's name. */
    readonly name: string,
    flags: readonly string[] | undefined,
    isReadOnlyCommand: boolean,
  ) {
    this.engine = caller.engine;
    this.isReadOnly = flags?.includes('no-writes') ?? isReadOnlyCommand;
    this.allowsOom = flags?.includes('allow-oom') ?? false;
    if (isReadOnlyCommand && !this.isReadOnly)
      throw err('Can not execute a script with write flag using *_ro command.');
    if (flags !== undefined && !this.isReadOnly) this.admit(caller.args.sizeBytes);
    this.startLiveBytes = this.engine.arena.liveBytes;
    this.tape = host.connection.reply;
    this.tape.protocol = 2;
    // The script's client has the caller's id, so that client tracking credits the keys it reads to the caller.
    this.client = new Client(this.engine, host.connection, caller.id, caller.user);
    this.client.isAuthenticated = true;
    this.client.caller = caller;
    this.client.db = caller.db;
  }

  /** Runs a command, whose reply is then on the tape. */
  call(args: Args): void {
    const { client, engine } = this;
    const { commands, dispatcher } = this.host;
    const command = commands.find(args);
    this.tape.clear();
    client.start(args, command, dispatcher.stopwatch.clockMs);
    try {
      if (command === undefined) dispatcher.reject(client, err('Unknown Redis command called from script'));
      else this.execute(command, args);
    } catch (thrown) {
      // Any error here means that a command was cut short, so the engine must stop.
      throw engine.fail(thrown);
    }
    engine.assertRunning();
    // The dispatcher reads the clock every few commands that it runs, so a run of refused commands would never be noticed.
    this.checkTime(this.tape.isError ? engine.host.loop.elapsedMs() : dispatcher.stopwatch.clockMs);
  }

  /** Whether the caller has the rights for a command, or `undefined` if there is no such command. */
  mayCall(args: Args): boolean | undefined {
    const { user } = this.caller;
    const command = this.host.commands.find(args);
    if (command === undefined || !command.accepts(args.count)) return undefined;
    return user.rights.denialOf(command, args) === undefined;
  }

  /** `nowMs` is on the loop's clock. */
  checkTime(nowMs: number): void {
    const elapsedMs = nowMs - this.client.createdAtMs;
    if (elapsedMs <= MAX_READING_MS) return;
    if (!this.hasWritten) {
      throw new Abort(`ERR the script ran for more than ${MAX_READING_MS / 1000} s, and was ended before it wrote`);
    }
    if (elapsedMs <= MAX_WRITING_MS) return;
    const problem = `ran for more than ${MAX_WRITING_MS / 1000} s, and was ended. Its writes until then stand`;
    this.engine.host.log.warn(`the script ${this.name} ${problem}`);
    throw new Abort(`ERR the script ${problem}`);
  }

  private execute(command: CommandEntry<Client>, args: Args): void {
    const { client, engine } = this;
    const { dispatcher } = this.host;
    const refusal = this.refusalOf(command);
    if (refusal !== undefined) {
      dispatcher.reject(client, refusal);
      return;
    }
    const { changeCount } = engine.gate;
    client.tracker = this.caller.tracker;
    dispatcher.executeNested(client, command, args);
    client.tracker = undefined;
    this.hasWritten ||= command.isWrite && engine.gate.changeCount !== changeCount;
  }

  private refusalOf(command: CommandEntry<Client>): CommandError | undefined {
    const { client } = this;
    if (!command.accepts(client.args.count)) return err('Wrong number of args calling Redis command from script');
    if (!command.suitsScripts) return err('This Redis command is not allowed from script');
    const refusal = this.host.dispatcher.refusalOf(client, command);
    if (refusal !== undefined) return refusal;
    if (this.isReadOnly && (command.isWrite || command.spec.flags.includes('may_replicate'))) {
      return err('Write commands are not allowed from read-only scripts.');
    }
    return command.isWrite ? this.lackOfRoom(command) : undefined;
  }

  /**
   * The error for a write that has no room. Once a script has written, a full memory or disk no longer refuses its
   * writes, since that would leave the script half done.
   */
  private lackOfRoom(command: CommandEntry<Client>): CommandError | undefined {
    const { arena, gate } = this.engine;
    const writtenBytes = Math.max(gate.pendingBytes, arena.liveBytes - this.startLiveBytes);
    if (writtenBytes > MAX_WRITTEN_BYTES) return err(`a script may write at most ${MAX_WRITTEN_BYTES / 2 ** 30} GiB`);
    try {
      if (command.needsRoom && !this.hasWritten) this.admit(this.client.args.sizeBytes);
    } catch (thrown) {
      if (thrown instanceof CommandError) return thrown;
      throw thrown;
    }
    return undefined;
  }

  /** `allow-oom` lifts `maxmemory`, but not the limits of the arena and the disk. */
  private admit(sizeBytes: number): void {
    const { engine } = this;
    if (!this.allowsOom || engine.arena.isNearlyFull || !engine.gate.hasRoom(sizeBytes)) engine.admit(sizeBytes);
  }
}
