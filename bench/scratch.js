import { spawn } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { PATH } from '../deploy/nats/local.js';

/** What statfs calls a file system in memory, where a sync costs nothing and no write is counted. */
const TMPFS_MAGIC = 0x01021994;

/** Owns every process, directory and connection of a run, so that one call removes them. */
export class Scratch {
  #undos = [];

  constructor() {
    if (fs.statfsSync(os.tmpdir()).type === TMPFS_MAGIC) {
      throw new Error(`${os.tmpdir()} is in memory: set TMPDIR to a directory on a disk`);
    }
  }

  defer(undo) {
    this.#undos.push(undo);
  }

  directory() {
    const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'ebbdb-bench-'));
    this.defer(() => fs.rmSync(dir, { recursive: true, force: true, maxRetries: 5 }));
    return dir;
  }

  /** `ended` gives the exit code and all the output. */
  launch(program, args) {
    // A group of its own takes Redis's forks with it, and a bare environment keeps EBBDB_* settings out.
    const child = spawn(program, args.map(String), { detached: true, env: { PATH } });
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
    child.on('error', (error) => (output += error.message));
    const ended = new Promise((resolve) => child.on('close', (code) => resolve({ code, output })));
    this.defer(() => {
      if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL');
      return ended;
    });
    const printed = (pattern) =>
      new Promise((resolve, reject) => {
        child.stdout.on('data', () => pattern.test(output) && resolve(output.match(pattern)));
        ended.then(() => reject(new Error(`${program} ended: ${output.trim()}`)));
      });
    return { pid: child.pid, ended, printed };
  }

  /** Kills and removes before it returns, so it serves on exit too. Resolves when the processes have gone. */
  clear() {
    const undos = this.#undos.splice(0).reverse();
    return Promise.all(undos.map((undo) => undo()));
  }
}
