import { inlineMore } from '../host/compiler.ts';
import { lowerV8Threads } from '../host/v8-threads.ts';
import { loadCertificates } from '../protocols/sockets/certificates.ts';
import { StoppedError } from '../requests/errors.ts';
import { type HttpListeners, openHttpListeners, wantsTls } from './listeners.ts';
import { importMachines } from './machines-module.ts';
import { readSettings } from './read-settings.ts';
import { openLog } from './server-log.ts';
import { ShardedServer } from './shards/serve-shards.ts';

/** Runs the server until a signal or SHUTDOWN ends it. Throws if it cannot start, or has to stop itself. */
export async function serve(words: readonly string[], environment: NodeJS.ProcessEnv): Promise<void> {
  inlineMore();
  lowerV8Threads();
  let server: ShardedServer | undefined;
  let isReloadDue = false;
  // Not `once`: under npm, Ctrl-C arrives twice. SIGBREAK is Ctrl-Break on Windows.
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGBREAK'])
    process.on(signal, () => (server?.hasLoaded ? server.stop() : process.exit(0)));
  process.on('SIGHUP', () => {
    isReloadDue = true;
    void server?.reload();
  });
  const { settings, ignored, warnings } = await readSettings(words, environment);
  const tls = wantsTls(settings.values) ? await loadCertificates(settings.values) : undefined;
  const log = openLog(settings.values);
  for (const warning of warnings) log.warn(warning);
  const machines = await importMachines(settings.values.machines, log);
  const http: HttpListeners = new Map();
  const ready = (listeners: readonly string[]): void => {
    if (ignored.length > 0)
      log.info(`these Redis directives have no meaning here, and are ignored: ${ignored.join(', ')}`);
    console.log(`ebbdb ready ${listeners.join(' ')}`);
  };
  let failure: Error | undefined;
  try {
    await openHttpListeners(http, settings, log, tls);
    server = new ShardedServer({ settings, log, tls, machines, http, ready });
    if (isReloadDue) void server.reload();
    failure = await server.run();
  } finally {
    for (const listener of http.values()) await listener.close();
  }
  if (failure === undefined) return log.info('stopped, with everything committed');
  // A failed system call needs no stack trace, but a bug in ebbdb does.
  if (failure instanceof StoppedError && failure.cause instanceof Error && !('syscall' in failure.cause))
    log.fatal({ err: failure.cause });
  throw failure;
}
