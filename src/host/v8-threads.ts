import fs from 'node:fs';
import os from 'node:os';

const TASKS = '/proc/self/task';

/** In steps of `nice`. Linux then gives such a thread a ninth of the share of an ordinary thread. */
const LOWERING = 10;

/** Older versions of Node do not name their threads. V8's four come after the main thread and a thread for timers. */
const [FIRST_UNNAMED, UNNAMED_COUNT] = [2, 4];

/**
 * Lowers the priority of the threads on which V8 compiles code and marks its heap. Node starts four of them however few
 * cores there are, and they all get busy at once, such as when a large task runs for the first time. On a small machine the
 * threads that serve clients would then wait for a core for tens of milliseconds. Only Linux has a priority for each thread.
 */
export function lowerV8Threads(): void {
  if (process.platform !== 'linux') return;
  try {
    const priority = Math.min(os.getPriority() + LOWERING, os.constants.priority.PRIORITY_LOW);
    for (const id of findV8Threads()) os.setPriority(Number(id), priority);
  } catch {
    // A sandbox may hide /proc or forbid the change, and the server works without it.
  }
}

function findV8Threads(): string[] {
  // In a /proc of another namespace, the ids are not those that `setPriority` takes.
  const ids = listThreads();
  if (Number(ids[0]) !== process.pid) return [];
  const named = ids.filter((id) => fs.readFileSync(`${TASKS}/${id}/comm`, 'utf8').includes('V8Worker'));
  const isPoolResized = /v8[-_]pool[-_]size/.test([...process.execArgv, process.env.NODE_OPTIONS].join());
  return named.length > 0 || isPoolResized ? named : ids.slice(FIRST_UNNAMED, FIRST_UNNAMED + UNNAMED_COUNT);
}

/** The ids of this process's threads, the oldest first. `readdirSync` would sort them as text. */
function listThreads(): string[] {
  const directory = fs.opendirSync(TASKS);
  const ids: string[] = [];
  for (let entry = directory.readSync(); entry !== null; entry = directory.readSync()) ids.push(entry.name);
  directory.closeSync();
  return ids;
}
