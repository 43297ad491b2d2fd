import { Redis } from 'ioredis';

export const HOST = '127.0.0.1';

/** Far longer than any one command here takes, so that a server that hangs fails the run. */
export const REPLY_TIMEOUT_MS = 60_000;

/** For single commands and subscriptions. It never reconnects, so a server that ends is noticed. */
export async function connect(port) {
  const client = new Redis(port, HOST, {
    protocol: 2,
    lazyConnect: true,
    retryStrategy: null,
    commandTimeout: REPLY_TIMEOUT_MS,
  });
  // The commands that it fails reject as well.
  client.on('error', () => {});
  await client.connect();
  return client;
}
