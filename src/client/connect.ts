import type { ConnectOptions } from './connect-options.ts';
import { Database } from './database.ts';
import type { MachineMap, UntypedMachines } from './machines.ts';

/**
 * Connects to a server through any of its shards, or to a cluster through any of its nodes. A URL is
 * `redis://USER:PASSWORD@HOST:PORT/DATABASE`, `rediss://…` for TLS, or `unix:///PATH`.
 * `Given` is the type of the machines that the server has loaded.
 */
export async function connect<Given extends MachineMap = UntypedMachines>(
  urls: string | readonly string[],
  options: ConnectOptions = {},
): Promise<Database<Given>> {
  // Loaded here, so that a program that only calls `open` never loads ioredis.
  const { ServerTransport } = await import('./shards/server-transport.ts');
  const transport = await ServerTransport.start(urls, options);
  return new Database(transport, transport.databaseIndex);
}
