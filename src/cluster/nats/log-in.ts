import { connect, credsAuthenticator, errors, type NatsConnection } from '@nats-io/transport-node';
import { readTextFile } from '../../host/text-file.ts';
import type { JournalAddress } from '../../settings/journal-address.ts';
import type { SettingValues } from '../../settings/setting-table.ts';
import { UnavailableError } from '../failures.ts';
import { RETRY_MS } from '../waits.ts';

/** A request to a server that has just died is never answered, and only this timeout ends the wait. */
export const REQUEST_MS = 2000;

/** The NATS client's own pings are a last resort: `SilenceWatch` and `ServerWatch` leave a silent server much sooner. */
const PING_MS = 30_000;

export interface Login extends Pick<JournalAddress, 'user' | 'password'> {
  /** The path of a `.creds` file, or empty. */
  readonly credentialsFile: string;
  /** The prefix of reply subjects, for a user that may not subscribe to the default inboxes. */
  readonly inboxPrefix?: string;
}

/**
 * Opens a connection that reconnects automatically. Wrong credentials or certificates throw a plain error and not an
 * `UnavailableError`, because retrying would not help.
 */
export async function logIn(address: JournalAddress, values: SettingValues, login: Login): Promise<NatsConnection> {
  const { user, password, credentialsFile, inboxPrefix } = login;
  const tlsFiles = (['ca-cert', 'cert', 'key'] as const).map((name) => values[`journal-tls-${name}-file`]);
  const [credentials, ca, cert, key] = await Promise.all(
    [credentialsFile, ...tlsFiles].map((path) => (path === '' ? undefined : readTextFile(path))),
  );
  return connect({
    servers: [...address.servers],
    name: `ebbdb ${address.name}`,
    ...(password === undefined ? { token: user } : { user, pass: password }),
    ...(credentials !== undefined && { authenticator: credsAuthenticator(Buffer.from(credentials)) }),
    ...((address.requiresTls || (ca ?? cert ?? key) !== undefined) && { tls: { ca, cert, key } }),
    inboxPrefix,
    timeout: REQUEST_MS,
    pingInterval: PING_MS,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 2 * RETRY_MS,
    ignoreAuthErrorAbort: true,
    noAsyncTraces: true,
  }).catch((cause: Error) => {
    const isRefusal =
      cause instanceof errors.AuthorizationError || /tls|ssl|certificate|credentials|nkey|jwt/i.test(cause.message);
    if (!isRefusal) throw new UnavailableError(cause.message, { cause });
    throw new Error(`cannot connect to NATS at ${address.servers.join()}: ${cause.message.trim()}`, { cause });
  });
}
