import { Option } from 'commander';
import type { Redis } from 'ioredis';
import { readTextFile } from '../host/text-file.ts';

/** The parameters of a URL that name PEM files, as redis-cli's flags do, and Node's options for them. */
const TLS_FILES = { cacert: 'ca', cert: 'cert', key: 'key' };

/** How the commands that work on a running server find it. */
export const urlOption = (): Option =>
  new Option(
    '--url <url>',
    'the server, as redis://USER:PASSWORD@HOST:PORT, or rediss://…?cacert=FILE&cert=FILE&key=FILE for TLS',
  )
    .env('EBBDB_URL')
    .default('redis://127.0.0.1:6379');

async function tlsOptionsOf({ protocol, searchParams }: URL): Promise<Record<string, string> | undefined> {
  const options: Record<string, string> = {};
  for (const [parameter, option] of Object.entries(TLS_FILES)) {
    const file = searchParams.get(parameter);
    if (file === null) continue;
    if (protocol !== 'rediss:') throw new Error(`a URL with ${parameter} must be rediss://…`);
    options[option] = await readTextFile(file);
  }
  return protocol === 'rediss:' ? options : undefined;
}

/** Connects once, without retries, and disconnects after `use`. No message has the URL's password. */
export async function withServer<Result>(url: string, use: (server: Redis) => Promise<Result>): Promise<Result> {
  if (!URL.canParse(url) || !/^rediss?:$/.test(new URL(url).protocol))
    throw new Error('a URL must be redis://… or rediss://…');
  const { Redis } = await import('ioredis');
  const server = new Redis(url, {
    tls: await tlsOptionsOf(new URL(url)),
    protocol: 2,
    lazyConnect: true,
    enableReadyCheck: false,
    retryStrategy: () => null,
  });
  let firstError: Error | undefined;
  server.on('error', (error: Error) => {
    firstError ??= error;
  });
  try {
    await server.connect().catch((error: Error) => {
      throw new Error(`cannot connect to ${new URL(url).host}: ${(firstError ?? error).message}`);
    });
    return await use(server);
  } finally {
    server.disconnect();
  }
}
