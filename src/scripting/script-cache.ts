import type { Engine } from '../engine/engine.ts';
import { Slice } from '../memory/slice.ts';
import { CommandError } from '../requests/errors.ts';
import { Deadline, type Interpreter } from './interpreter.ts';
import { sha1Of } from './libraries/redis.ts';
import { MAX_CACHED_BYTES, MAX_EVAL_SCRIPTS } from './limits.ts';
import type { Arguments } from './sandbox.ts';
import type { ScriptRun } from './script-run.ts';
import { parseScript } from './shebang.ts';

/** About what a script takes beyond its source. */
const SCRIPT_OVERHEAD_BYTES = 512;

const SHA1_DIGITS = 40;
const RECENT_COUNT = 64;

export const SCRIPT_COUNTERS = { evicted: 0 };

export interface Script {
  readonly sha: string;
  /** `sha` as bytes. */
  readonly digits: Slice;
  readonly source: Slice;
  readonly code: Slice;
  readonly flags: readonly string[] | undefined;
}

/**
 * The scripts of EVAL and SCRIPT LOAD. They are not durable, since a client that gets NOSCRIPT sends its script again.
 */
export class ScriptCache {
  private readonly bySha = new Map<string, Script>();
  /** The scripts that only EVAL has sent, the least recently used first. */
  private readonly evictable = new Set<Script>();
  /** Scripts that were found lately, by their first two digits, so that `find` seldom has to make a string. */
  private readonly recent = new Array<Script | undefined>(RECENT_COUNT).fill(undefined);
  /** Only this class may change it. */
  sizeBytes = 0;

  constructor(
    private readonly engine: Engine,
    readonly interpreter: Interpreter,
  ) {}

  get count(): number {
    return this.bySha.size;
  }

  find(sha: Slice): Script | undefined {
    if (sha.length !== SHA1_DIGITS) return undefined;
    const slot = (sha.bytes[sha.start] * 31 + sha.bytes[sha.start + 1]) % RECENT_COUNT;
    const recent = this.recent[slot];
    if (recent?.digits.equals(sha)) return recent;
    this.recent[slot] = this.bySha.get(sha.toString('latin1').toLowerCase());
    return this.recent[slot];
  }

  /** Caches a script. A pinned script, as from SCRIPT LOAD, stays until SCRIPT FLUSH. */
  add(source: Slice, isPinned: boolean): Script {
    const sha = sha1Of(source);
    const script = this.bySha.get(sha) ?? this.create(sha, source, isPinned);
    if (isPinned) this.evictable.delete(script);
    return script;
  }

  run(script: Script, run: ScriptRun, args: Arguments): void {
    if (this.evictable.delete(script)) this.evictable.add(script);
    this.interpreter.use(run, (sandbox) => {
      if (!sandbox.has(script)) sandbox.compileScript(script, script.code);
      sandbox.call(script, '', run, args);
    });
  }

  flush(): void {
    this.bySha.clear();
    this.recent.fill(undefined);
    this.evictable.clear();
    this.sizeBytes = 0;
    this.interpreter.discard();
  }

  private create(sha: string, given: Slice, isPinned: boolean): Script {
    let pinnedBytes = this.sizeBytes + sizeOf(given);
    for (const script of this.evictable) pinnedBytes -= sizeOf(script.source);
    if (pinnedBytes > MAX_CACHED_BYTES) {
      throw new CommandError(`OOM cached scripts take at most ${MAX_CACHED_BYTES / 2 ** 20} MiB. See SCRIPT FLUSH.`);
    }
    const source = given.clone();
    const script = { sha, digits: Slice.of(sha), source, ...parseScript(source) };
    const deadline = new Deadline(this.engine.host, 'Error compiling script (new function): it takes too long');
    this.interpreter.use(deadline, (sandbox) => sandbox.compileScript(script, script.code));
    this.bySha.set(sha, script);
    this.sizeBytes += sizeOf(source);
    for (const oldest of this.evictable) {
      if (this.sizeBytes <= MAX_CACHED_BYTES && (isPinned || this.evictable.size < MAX_EVAL_SCRIPTS)) break;
      this.evict(oldest);
    }
    if (!isPinned) this.evictable.add(script);
    return script;
  }

  private evict(script: Script): void {
    this.evictable.delete(script);
    this.bySha.delete(script.sha);
    this.recent.fill(undefined);
    this.sizeBytes -= sizeOf(script.source);
    this.interpreter.forget(script);
    this.engine.stats.of(SCRIPT_COUNTERS).evicted++;
  }
}

function sizeOf(source: Slice): number {
  return source.length + SCRIPT_OVERHEAD_BYTES;
}
