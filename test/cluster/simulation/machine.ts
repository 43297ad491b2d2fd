import { setImmediate } from 'node:timers';
import { SimulatedDisk, systemError } from '../../support/simulated-disk.ts';
import { nextTurn, START_MS } from '../../support/world.ts';

/** The true time of a simulation. It jumps from one event to the next, so a minute takes a fraction of a second. */
export class Time {
  nowMs = 0;
  /** While this is set, all wall clocks show this time and stand still, so that nothing ends. That counts as no step. */
  heldMs = undefined;
  /** Tasks that wait for the event loop's next turn. Time stands still until there are none. */
  busyCount = 0;
  /** The latest first. */
  events = [];

  after(delayMs, task) {
    const event = { atMs: this.nowMs + delayMs, task };
    this.events.splice(this.events.findLastIndex(({ atMs }) => atMs > event.atMs) + 1, 0, event);
    return () => {
      const at = this.events.indexOf(event);
      if (at >= 0) this.events.splice(at, 1);
    };
  }

  /** Runs events until `condition` holds, and returns how long that took. Throws if it takes over `limitMs`. */
  async until(condition, limitMs = 60_000) {
    const startMs = this.nowMs;
    for (;;) {
      do await nextTurn();
      while (this.busyCount > 0);
      if (condition()) return this.nowMs - startMs;
      const event = this.events.pop();
      if (event === undefined || event.atMs > startMs + limitMs) throw new Error(`not in ${limitMs} ms: ${condition}`);
      this.nowMs = event.atMs;
      event.task();
    }
  }

  /** Runs events until the promise has settled, and returns its outcome. */
  async settle(promise) {
    let isSettled = false;
    Promise.allSettled([promise]).then(() => (isSettled = true));
    await this.until(() => isSettled);
    return promise;
  }

  pass(durationMs) {
    let isOver = false;
    this.after(durationMs, () => (isOver = true));
    return this.until(() => isOver, durationMs);
  }
}

/** One run of a process, on a machine whose clocks are off. It can be paused, suspended and killed. */
export class Process {
  state = 'running';
  /** What has come while the process was not running. */
  backlog = [];
  suspendedMs = 0;

  /** `rate` is that of the monotonic clock, and `offsetMs` is the wall clock's error. */
  constructor(time, { rate, offsetMs }) {
    Object.assign(this, { time, rate, offsetMs });
    const at = (trueMs) => Math.floor(START_MS + trueMs + this.offsetMs);
    const now = () => (time.heldMs === undefined ? at(time.nowMs) : Math.floor(START_MS + time.heldMs));
    this.clock = { now, alarm: this.alarm, offsetMs: () => at(time.nowMs) - this.loop.elapsedMs(), watch: this.watch };
  }

  loop = {
    elapsedMs: () => (this.time.nowMs - this.suspendedMs) * this.rate,
    hold: () => () => {},
    soon: (task) => {
      this.time.busyCount++;
      setImmediate(() => {
        this.time.busyCount--;
        this.deliver(task);
      });
    },
    after: (delayMs, task) => {
      const dueMs = this.loop.elapsedMs() + delayMs;
      let [cancel, isCancelled] = [undefined, false];
      const arm = () => {
        cancel = this.time.after((dueMs - this.loop.elapsedMs()) / this.rate + 0.001, () => this.deliver(ring));
      };
      const ring = () => isCancelled || (this.loop.elapsedMs() < dueMs ? arm() : task());
      arm();
      return () => {
        isCancelled = true;
        cancel();
      };
    },
  };

  alarm = (sleeper) => {
    let cancel;
    const set = (atMs) => {
      cancel?.();
      const look = () => (this.clock.now() >= atMs ? sleeper.wake() : set(atMs));
      if (atMs !== Infinity) cancel = this.loop.after(Math.max(atMs - this.clock.now(), 0), look);
    };
    return { set, close: () => cancel?.() };
  };

  watch = (look) => {
    let cancel;
    const wait = () => {
      cancel = this.loop.after(1000, () => {
        wait();
        look();
      });
    };
    wait();
    return () => cancel();
  };

  deliver(task) {
    if (this.state === 'running') task();
    else if (this.state !== 'dead') this.backlog.push(task);
  }

  /** `how` is `paused`, or `suspended`, in which the monotonic clock stands still too. Returns how to go on. */
  freeze(how) {
    const sinceMs = this.time.nowMs;
    this.state = how;
    return () => {
      if (this.state === 'dead') return;
      if (how === 'suspended') this.suspendedMs += this.time.nowMs - sinceMs;
      this.state = 'running';
      for (const task of this.backlog.splice(0)) this.loop.soon(task);
    };
  }

  /** Makes the disk's calls take simulated time, so that a crash can come between any two. */
  mount(disk, random) {
    disk.perform = async (operation, name, act) => {
      if (operation === 'sync' || random.chance(0.2))
        await new Promise((resolve) => this.loop.after(random.below(4), resolve));
      if (!disk.isOff) await disk.onCall(operation, name);
      if (disk.isOff) throw systemError('EIO');
      return act();
    };
    return disk;
  }
}

/** The files in a folder of a simulated disk, as a disk of their own. */
export function folderOf(disk, folder) {
  const inside = [...disk.names].filter(([name]) => name.startsWith(`${folder}/`));
  return new SimulatedDisk(
    disk.random,
    inside.map(([name, inode]) => [name.slice(folder.length + 1), inode]),
  );
}
