import { setImmediate } from 'node:timers';

/** Unsynced writes survive or vanish in pieces of this size. A real sector is larger, and so kinder. */
const SECTOR_BYTES = 32;

const nextTurn = () => new Promise((resolve) => setImmediate(resolve));

function overwritten(bytes, position, content) {
  const result = Buffer.concat([bytes], Math.max(bytes.length, position + content.length));
  content.copy(result, position);
  return result;
}

class Inode {
  /** What reads see, what a crash is sure to keep, and the changes between the two. */
  bytes = Buffer.alloc(0);
  durable = this.bytes;
  changes = [];

  constructor(bytes = this.bytes) {
    this.bytes = this.durable = bytes;
  }

  afterPowerLoss(random) {
    const survival = random.pick([0, 0.5, 0.95, 1]);
    let bytes = this.durable;
    for (const { position, content } of this.changes) {
      if (content === undefined) {
        if (random.chance(0.5)) bytes = Buffer.concat([bytes], position);
        continue;
      }
      bytes = Buffer.concat([bytes], Math.max(bytes.length, random.chance(0.5) ? position + content.length : 0));
      for (let at = position; at < position + content.length; at += SECTOR_BYTES) {
        if (random.chance(survival))
          bytes = overwritten(bytes, at, content.subarray(at - position, at - position + SECTOR_BYTES));
      }
    }
    return new Inode(bytes);
  }
}

/**
 * A `Disk` that keeps only what POSIX promises. At a power loss, unsynced writes are lost, torn or reordered,
 * and unsynced changes of names are forgotten in any combination. Any call can be made to fail or to wait.
 */
export class SimulatedDisk {
  names = new Map();
  durableNames = new Map();
  /** Each is the entries that one creation, renaming or removal changed together. */
  nameChanges = [];
  /** Every call so far, as `operation name`. */
  calls = [];
  openCount = 0;
  isOff = false;
  capacityBytes = 2 ** 40;
  /** Called before each call takes effect. It may throw, cut the power, or return a promise to wait for. */
  onCall = (_operation, _name) => {};

  constructor(random, files = []) {
    this.random = random;
    for (const [name, inode] of files) this.names.set(name, inode);
    this.durableNames = new Map(this.names);
  }

  /** This disk fails every call from now on. Returns what a new process finds after the machine restarts. */
  losePower() {
    this.isOff = true;
    const names = new Map(this.durableNames);
    for (const change of this.nameChanges) if (this.random.chance(0.5)) applyNames(names, change);
    const survivors = new Map([...new Set(names.values())].map((inode) => [inode, inode.afterPowerLoss(this.random)]));
    return new SimulatedDisk(
      this.random,
      [...names].map(([name, inode]) => [name, survivors.get(inode)]),
    );
  }

  /** The same for `kill -9`: everything written can be read, and is no more durable than it was. */
  killProcess() {
    this.isOff = true;
    const { names, durableNames, nameChanges } = this;
    return Object.assign(new SimulatedDisk(this.random), { names, durableNames, nameChanges });
  }

  /** For tests that look at files or damage them. */
  get(name) {
    return Buffer.from(this.names.get(name).bytes);
  }

  put(name, bytes) {
    const change = [[name, bytes && new Inode(bytes)]];
    for (const names of [this.names, this.durableNames]) applyNames(names, change);
  }

  get usedBytes() {
    return [...new Set(this.names.values())].reduce((sum, inode) => sum + inode.bytes.length, 0);
  }

  pathOf(name) {
    return `/simulated/${name}`;
  }

  list() {
    return this.perform('list', '', () => [...this.names.keys()]);
  }

  create(name) {
    return this.perform('create', name, () => {
      this.changeNames([[name, new Inode()]]);
      return this.handle(name);
    });
  }

  open(name) {
    return this.perform('open', name, () => this.handle(name));
  }

  readNow(name, position, length, spare) {
    this.calls.push(`readNow ${name}`);
    const bytes = Buffer.from(this.existing(name).bytes.subarray(position, position + length));
    return spare?.length >= length ? spare.subarray(0, bytes.copy(spare)) : bytes;
  }

  rename(from, to) {
    return this.perform('rename', from, () =>
      this.changeNames([
        [to, this.existing(from)],
        [from, undefined],
      ]),
    );
  }

  link(from, to) {
    return this.perform('link', from, () => {
      if (this.names.has(to)) throw systemError('EEXIST');
      this.changeNames([[to, this.existing(from)]]);
    });
  }

  remove(name) {
    return this.perform('remove', name, () => this.changeNames([[name, undefined]]));
  }

  syncNames() {
    const covered = [...this.nameChanges];
    return this.perform('syncNames', '', () => {
      while (covered.includes(this.nameChanges[0])) applyNames(this.durableNames, this.nameChanges.shift());
    });
  }

  freeBytes() {
    return this.capacityBytes - this.usedBytes;
  }

  totalBytes() {
    return this.capacityBytes;
  }

  async close() {}

  handle(name) {
    const inode = this.existing(name);
    let isOpen = true;
    const perform = (operation, act) =>
      isOpen ? this.perform(operation, name, act) : Promise.reject(new Error(`EBADF: ${operation} ${name}`));
    this.openCount++;
    return {
      size: () => perform('size', () => inode.bytes.length),
      read: (position, length) => perform('read', () => Buffer.from(inode.bytes.subarray(position, position + length))),
      write: (position, parts) =>
        perform('write', () => {
          const whole = Buffer.concat(parts);
          // A disk that fills takes as much as fits.
          const content = whole.subarray(0, Math.max(inode.bytes.length + Math.max(this.freeBytes(), 0) - position, 0));
          inode.bytes = overwritten(inode.bytes, position, content);
          inode.changes.push({ position, content });
          if (content.length < whole.length) throw systemError('ENOSPC');
        }),
      truncate: (size) =>
        perform('truncate', () => {
          inode.bytes = Buffer.concat([inode.bytes], size);
          inode.changes.push({ position: size });
        }),
      sync: () => {
        // A sync covers only what was written before it began.
        const { bytes } = inode;
        const last = inode.changes.at(-1);
        return perform('sync', () => {
          if (inode.changes.splice(0, inode.changes.indexOf(last) + 1).length > 0) inode.durable = bytes;
        });
      },
      close: async () => {
        if (isOpen) this.openCount--;
        isOpen = false;
      },
    };
  }

  async perform(operation, name, act) {
    for (let turns = this.random.below(3); turns > 0; turns--) await nextTurn();
    if (!this.isOff) {
      this.calls.push(`${operation} ${name}`);
      await this.onCall(operation, name);
    }
    if (this.isOff) throw systemError('EIO');
    return act();
  }

  existing(name) {
    if (!this.names.has(name)) throw systemError('ENOENT');
    return this.names.get(name);
  }

  changeNames(change) {
    applyNames(this.names, change);
    this.nameChanges.push(change);
  }
}

function applyNames(names, change) {
  for (const [name, inode] of change) {
    if (inode === undefined) names.delete(name);
    else names.set(name, inode);
  }
}

export function systemError(code) {
  return Object.assign(new Error(`${code}: simulated`), { code, syscall: 'simulated' });
}
