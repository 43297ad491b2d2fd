import type { Engine } from '../../engine/engine.ts';
import type { Loop } from '../../host/loop.ts';
import type { Args } from '../../requests/args.ts';
import type { Settings } from '../../settings/settings.ts';
import type { Client } from '../clients/client.ts';
import type { CommandEntry } from '../table/command-table.ts';
import type { LatencyMonitor } from './latency-monitor.ts';
import type { Rates } from './rates.ts';
import type { SlowLog } from './slow-log.ts';

/** Within one run of commands, the engine's time is read again after this long. */
const TICK_MS = 0.25;

/**
 * Reading the clock costs a twentieth of a pipelined GET. So up to this many small, fast commands in a row share one
 * reading, and split the time equally. They are timed singly if the slow log's threshold is low enough to notice them.
 */
const MAX_UNTIMED_COMMANDS = 8;
const MIN_SLOW_MS_FOR_UNTIMED = 1;
export const MAX_UNTIMED_BYTES = 4096;

/**
 * A script's own work lies between its commands, so timing one of them takes two readings. Once such a small, fast command
 * has run often, only one call in this many is timed, and stands for the others. The number is a prime, so that a script
 * that repeats a few calls does not always have the same call timed.
 */
const SAMPLED_CALLS = 13;
const MIN_CALLS_FOR_SAMPLING = 1000;

export interface StopwatchParts {
  readonly engine: Engine;
  readonly latency: LatencyMonitor;
  readonly rates: Rates;
  readonly settings: Settings;
  readonly slowLog: SlowLog;
}

/** Times commands for their statistics, the slow log and the latency monitor, and moves the engine's time on between them. */
export class Stopwatch {
  /** Real time, as of the end of the last command that was timed. */
  clockMs = 0;
  private tickedAtMs = 0;
  /** The commands since the last reading of the clock, and the last one's arguments. */
  private readonly untimed: CommandEntry[] = [];
  private untimedArgs: Args | undefined = undefined;
  /** The lower of the slow log's and the latency monitor's thresholds. */
  private slowMs = Infinity;
  private readonly loop: Loop;

  constructor(private readonly parts: StopwatchParts) {
    this.loop = parts.engine.host.loop;
    // Both were made earlier, and so hear of a change before this does.
    parts.settings.follow(() => (this.slowMs = Math.min(parts.slowLog.thresholdMs, parts.latency.thresholdMs)));
  }

  /** Called before each run of requests, just after the runner has read the engine's time. */
  begin(): void {
    this.clockMs = this.loop.elapsedMs();
    this.tickedAtMs = this.clockMs;
    this.parts.rates.notice(this.clockMs);
  }

  end(client: Client, command: CommandEntry, args: Args, startMs: number): void {
    this.endNested(client, command, args, startMs);
    this.tickIfDue();
  }

  /** For a command of a transaction or a script, throughout which the engine's time stands still. */
  endNested(client: Client, command: CommandEntry, args: Args, startMs: number, weight = 1): void {
    command.elapsedMs += this.lap(client, command, args, startMs) * weight;
  }

  /** For a command that a script is about to run: how many calls its time stands for, or 0 if it is not to be timed. */
  weightOf(command: CommandEntry, args: Args): number {
    const isSampled =
      command.isFast &&
      command.calls >= MIN_CALLS_FOR_SAMPLING &&
      args.sizeBytes <= MAX_UNTIMED_BYTES &&
      this.slowMs >= MIN_SLOW_MS_FOR_UNTIMED;
    return !isSampled ? 1 : command.calls % SAMPLED_CALLS === 0 ? SAMPLED_CALLS : 0;
  }

  /** Like `end`, but puts off reading the clock. The caller must call `read` later. */
  leaveUntimed(client: Client, command: CommandEntry, args: Args): void {
    this.untimedArgs = args;
    const isFull = this.untimed.push(command) === MAX_UNTIMED_COMMANDS || args.sizeBytes > MAX_UNTIMED_BYTES;
    if (isFull || this.slowMs < MIN_SLOW_MS_FOR_UNTIMED) this.read(client);
  }

  /** Accounts for the time of the commands that are untimed so far. */
  read(client: Client): void {
    const { untimed, untimedArgs } = this;
    if (untimedArgs === undefined) return;
    const eachMs = this.lap(client, untimed[untimed.length - 1], untimedArgs, this.clockMs) / untimed.length;
    for (let command = untimed.pop(); command !== undefined; command = untimed.pop()) command.elapsedMs += eachMs;
    this.untimedArgs = undefined;
    this.tickIfDue();
  }

  /** Returns the time since `startMs`, and reports the request if that time is long. */
  private lap(client: Client, command: CommandEntry, args: Args, startMs: number): number {
    this.clockMs = this.loop.elapsedMs();
    const tookMs = this.clockMs - startMs;
    if (tookMs >= this.slowMs) this.reportSlow(client, command, args, tookMs);
    return tookMs;
  }

  private reportSlow(client: Client, command: CommandEntry, args: Args, tookMs: number): void {
    const { latency, slowLog } = this.parts;
    if (tookMs >= slowLog.thresholdMs) slowLog.add(client, args, tookMs);
    latency.note(command.spec.flags.includes('fast') ? 'fast-command' : 'command', tookMs);
  }

  private tickIfDue(): void {
    if (this.clockMs - this.tickedAtMs < TICK_MS) return;
    this.begin();
    this.parts.engine.runner.tick();
  }
}
