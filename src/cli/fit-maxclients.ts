import type { Log } from '../host/host.ts';
import { allowedOpenFiles } from '../host/open-files.ts';
import type { Settings } from '../settings/settings.ts';

/** File descriptors kept for the journal, a checkpoint, the open segments, the listeners and Node itself. */
const RESERVED_FILES = 128;

/** Lowers `maxclients` as Redis does, so that connections cannot take the descriptors that the data's files need. Each shard may have that many. */
export function fitMaxclients(settings: Settings, log: Log | undefined): void {
  const allowed = allowedOpenFiles();
  const fitting = Math.max(Math.floor(allowed / settings.values.shards) - RESERVED_FILES, 1);
  if (settings.values.maxclients <= fitting) return;
  log?.warn(`maxclients is lowered to ${fitting}, since the system allows ${allowed} open files: raise ulimit -n`);
  settings.set([['maxclients', String(fitting)]]);
}
