import type { Continuation, Park } from '../../engine/work/park.ts';
import type { Wakeup, Work } from '../../engine/work/task.ts';
import type { Args } from '../../requests/args.ts';
import type { CommandError } from '../../requests/errors.ts';
import type { Client } from '../clients/client.ts';
import type { CommandEntry } from '../table/command-table.ts';
import type { Tracking } from '../tracking/tracking.ts';
import type { Monitors } from './monitors.ts';
import type { Stopwatch } from './stopwatch.ts';

/** The steps of a command, which the dispatcher provides. */
export interface CommandSteps {
  current: Client | undefined;
  readonly stopwatch: Stopwatch;
  refusalAfterWait(client: Client, command: CommandEntry<Client>): CommandError | undefined;
  reject(client: Client, error: CommandError): void;
  clear(client: Client, command: CommandEntry<Client>, args: Args): void;
  invoke(client: Client, command: CommandEntry<Client>): void;
  abortTransaction(client: Client, error: CommandError): CommandError;
  replyFailure(client: Client, command: CommandEntry<Client>, error: CommandError): void;
  account(client: Client, command: CommandEntry<Client>, args: Args, startMs: number): void;
}

/** The work of a client's task: the client's current command, from its first attempt, through any waits, to its end. */
export class CommandWork implements Work {
  /** The running command, or `undefined` once it has been rejected after a wait. */
  private command: CommandEntry<Client> | undefined = undefined;
  private args: Args;
  private startMs = 0;
  /** What runs in place of the command in this attempt, if anything. */
  private continuation: Continuation | undefined = undefined;
  /**
   * Whether the command has yet to do its work, and so must pass the checks again. A blocking pop that a push wakes is
   * pending.
   */
  private isPending = true;

  constructor(
    private readonly steps: CommandSteps,
    private readonly parts: { readonly monitors: Monitors; readonly tracking: Tracking },
    private readonly client: Client,
  ) {
    this.args = client.args;
  }

  run(): void {
    this.command = this.client.command;
    this.continuation = undefined;
    this.isPending = true;
    this.attempt();
  }

  resume({ continuation, park }: Wakeup): void {
    const { client, steps } = this;
    const command = this.command as CommandEntry<Client>;
    steps.stopwatch.begin();
    // If a pending continuation had to wait for something else, such as the disk, that continuation runs again.
    this.continuation = continuation ?? (this.isPending ? this.continuation : undefined);
    this.isPending = this.continuation === undefined || (command.isBlocking && this.continuation !== park.giveUp);
    const denial = this.isPending ? steps.refusalAfterWait(client, command) : undefined;
    if (denial === undefined) {
      this.attempt();
    } else {
      this.command = undefined;
      steps.reject(client, denial);
    }
  }

  refused(error: CommandError): void {
    const { client, steps } = this;
    // An EXEC whose wait has failed must still end its transaction.
    const answer = this.continuation === undefined ? error : steps.abortTransaction(client, error);
    steps.replyFailure(client, this.command as CommandEntry<Client>, answer);
  }

  parked({ giveUp }: Park): void {
    const { monitors, tracking } = this.parts;
    this.leave();
    if (giveUp !== undefined && monitors.count > 0) monitors.show(this.client, this.args);
    tracking.flush();
  }

  ended(hasWaited: boolean): void {
    const { client, command } = this;
    if (command !== undefined) {
      this.leave();
      this.steps.account(client, command, this.args, this.startMs);
      client.finish();
      this.parts.tracking.flush();
    }
    // Drops the request, so that an idle client does not keep its bytes alive.
    this.args = client.args;
    this.continuation = undefined;
    if (hasWaited) client.connection.resumed();
  }

  private attempt(): void {
    const { client, continuation, steps } = this;
    const command = this.command as CommandEntry<Client>;
    this.args = client.args;
    this.startMs = steps.stopwatch.clockMs;
    steps.current = client;
    client.isRunning = true;
    client.engine.runner.setLookups('ends', client.marksUse);
    if (this.isPending) {
      steps.clear(client, command, this.args);
      client.precondition?.();
    }
    if (continuation === undefined) steps.invoke(client, command);
    else continuation();
  }

  private leave(): void {
    this.steps.current = undefined;
    this.client.isRunning = false;
  }
}
