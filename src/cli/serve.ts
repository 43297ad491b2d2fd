import { destination, pino } from 'pino';
import { systemClock } from '../host/clock.ts';
import { ManualClock } from '../host/manual-clock.ts';
import { startInstance } from '../library/open.ts';
import { loadCertificates } from '../protocols/certificates.ts';
import { openDoors, wantsTls } from './doors.ts';
import { importMachines } from './machines-module.ts';
import { readSettings } from './read-settings.ts';

const LOG_LEVELS = { debug: 'debug', verbose: 'debug', notice: 'info', warning: 'warn', nothing: 'silent' } as const;

/** Runs the server until a signal or SHUTDOWN ends it. Throws if it cannot start, or has to stop itself. */
export async function serve(words: readonly string[], environment: NodeJS.ProcessEnv): Promise<void> {
  // Until recovery is over there is nothing to commit, and it may be cut off at any point.
  let stop = (): void => process.exit(0);
  // Not `once`: under npm, Ctrl-C arrives twice.
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => stop());
  const { settings, ignored } = await readSettings(words, environment);
  const { clock, loglevel } = settings.values;
  const tls = wantsTls(settings.values) ? await loadCertificates(settings.values) : undefined;
  const log = pino({ level: LOG_LEVELS[loglevel], base: undefined }, destination({ fd: 2, sync: true }));
  const instance = await startInstance(
    settings,
    clock === undefined ? systemClock : new ManualClock(clock.startMs),
    log,
    await importMachines(settings.values.machines),
  );
  stop = instance.shutDown;
  try {
    const doors = await openDoors(instance, tls);
    if (ignored.length > 0)
      log.info(`these Redis directives have no meaning here, and are ignored: ${ignored.join(', ')}`);
    console.log(`ebbdb ready ${doors.join(' ')}`);
  } catch (error) {
    const wasRunning = instance.engine.stopped === undefined;
    instance.shutDown();
    await instance.closed;
    if (wasRunning) throw error;
  }
  const failure = await instance.closed;
  if (failure === undefined) return log.info('stopped, with everything committed');
  // A fault of the system needs no trace, and one of ebbdb's own does.
  if (!(failure.cause instanceof Error && 'syscall' in failure.cause)) log.fatal({ err: failure.cause });
  throw failure;
}
