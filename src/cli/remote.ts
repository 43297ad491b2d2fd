import net from 'node:net';
import { Option } from 'commander';
import type { Redis } from 'ioredis';
import { checkUrl, tlsOptionsOf } from '../client/network/server-url.ts';

/** The `--url` option of the commands that work on a running server. */
export const urlOption = (): Option =>
  new Option(
    '--url <url>',
    'the server, as redis://USER:PASSWORD@HOST:PORT, or rediss://…?cacert=FILE&cert=FILE&key=FILE for TLS',
  )
    .env('EBBDB_URL')
    .default('redis://127.0.0.1:6379');

/** The network failed, or the server is not ready. Unlike a refusal, this may pass. */
export class Unreachable extends Error {}

/** Connects once, without retries. With `silenceMs`, a server that owes a reply for that long is disconnected. */
export async function connectTo(url: URL, silenceMs?: number): Promise<Redis> {
  const { Redis } = await import('ioredis');
  const server = new Redis(url.href, {
    tls: url.protocol === 'rediss:' ? await tlsOptionsOf(url.searchParams) : undefined,
    protocol: 2,
    lazyConnect: true,
    enableReadyCheck: false,
    retryStrategy: () => null,
    socketTimeout: silenceMs,
  });
  let firstError: Error | undefined;
  server.on('error', (error: Error) => {
    firstError ??= error;
  });
  await server.connect().catch((error: Error) => {
    server.disconnect();
    const { name, message } = firstError ?? error;
    throw new (name === 'ReplyError' ? Error : Unreachable)(`cannot connect to ${url.host}: ${message}`);
  });
  return server;
}

/** A node is reached with the user and TLS files of the given URL. An empty host means the host that was asked. */
export function nodeUrl(given: URL, host: string, port: number): string {
  const url = new URL(given);
  if (host !== '') url.hostname = net.isIPv6(host) ? `[${host}]` : host;
  url.port = String(port);
  return url.href;
}

/**
 * Connects once, and disconnects after `use`. No message has the URL's password. On a server with shards, `use` sees only one
 * shard, so work on keys needs `withShards`.
 */
export async function withServer<Result>(text: string, use: (server: Redis) => Promise<Result>): Promise<Result> {
  const server = await connectTo(checkUrl(text));
  try {
    return await use(server);
  } finally {
    server.disconnect();
  }
}

/**
 * For commands that work on every database. Refuses a URL that names a database, since the user would expect only that
 * database to be used. `reason` says what happens instead.
 */
export function wholeServerUrl(text: string, reason = 'all databases are copied, each to its own number'): URL {
  const url = checkUrl(text);
  const database = Number(url.pathname.slice(1));
  if (database !== 0) throw new Error(`a URL names database ${database}, but ${reason}`);
  return url;
}
