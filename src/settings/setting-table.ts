import { EVICTION_POLICIES } from '../engine/upkeep/memory-limit.ts';
import { allowedMemoryBytes } from '../host/machine.ts';
import { MAX_DATABASES, MAX_REQUEST_BYTES, MAX_SHARDS, MAX_STRING_BYTES, MIN_DATABASES } from '../requests/limits.ts';
import { journalAddress } from './journal-address.ts';
import * as types from './setting-types.ts';
import { virtualHosts } from './virtual-hosts.ts';
import { webOrigins } from './web-origins.ts';

export interface Setting<Value> {
  readonly type: types.SettingType<Value>;
  readonly initial: string;
  readonly meaning: string;
  /** Whether CONFIG SET may change the setting. A setting that names a path must never be live. */
  readonly isLive: boolean;
}

function fixed<Value>(type: types.SettingType<Value>, initial: string, meaning: string): Setting<Value> {
  return { type, initial, meaning, isLive: false };
}

function live<Value>(type: types.SettingType<Value>, initial: string, meaning: string): Setting<Value> {
  return { type, initial, meaning, isLive: true };
}

const MEBIBYTE = 1024 * 1024;
/** Ten years. */
const LONGEST_WINDOW_MS = 3650 * 86_400_000;

/** About the most bytes of keys and values that the arena can address, allowing for fragmentation. */
const MAX_ARENA_BYTES = 18 * 1024 * MEBIBYTE;

/**
 * The only list of settings. Flags, the config file, environment variables, CONFIG and the reference page all use it.
 */
export const settingTable = {
  dir: fixed(types.path, './ebbdb-data', 'The data directory, created for its owner only.'),
  'in-memory': fixed(types.yesOrNo, 'no', '`yes` stores nothing.'),
  appendfsync: live(
    types.oneOf('always', 'everysec', 'no'),
    'always',
    'When the journal is synced: before each reply, each second, or when the system chooses.',
  ),
  bind: fixed(
    types.addresses,
    '127.0.0.1',
    'The addresses to listen on. `*` is all of IPv4; a leading `-` makes one optional.',
  ),
  port: fixed(types.port, '6379', 'The TCP port of the Redis protocol. `auto` picks a free one, and `0` opens none.'),
  unixsocket: fixed(types.text, '', 'The path of a Unix socket for the Redis protocol.'),
  unixsocketperm: fixed(types.fileMode, '700', "That socket's mode."),
  'http-port': fixed(types.port, '8379', 'The TCP port of the HTTP API, the metrics and the console.'),
  'amqp-port': fixed(types.port, '0', 'The TCP port of AMQP 0-9-1, usually `5672`.'),
  'amqp-vhosts': live(virtualHosts, '', 'Virtual hosts beside `/`, each with its database, as in `orders=1 test=2`.'),
  'mqtt-port': fixed(types.port, '0', 'The TCP port of MQTT, usually `1883`.'),
  'mqtt-ws-port': fixed(types.port, '0', 'The TCP port of MQTT over WebSocket, usually `8083`.'),
  'mqtt-ws-origins': live(
    webOrigins,
    '',
    'The origins whose pages may use MQTT without a password, beside loopback. `*` is all.',
  ),
  requirepass: live(types.text, '', "The default user's password. Its hash is stored, and outlasts the setting."),
  aclfile: fixed(types.text, '', 'A file of `user` lines, for the start, `ACL LOAD` and `ACL SAVE`.'),
  'acl-pubsub-default': live(
    types.oneOf('allchannels', 'resetchannels'),
    'resetchannels',
    'The channels that a new user has.',
  ),
  'acllog-max-len': live(types.integer(0), '128', 'The most entries of `ACL LOG`.'),
  'protected-mode': live(types.yesOrNo, 'yes', 'While the default user needs no password, serve loopback only.'),
  'tls-port': fixed(types.port, '0', 'The TCP port of the Redis protocol over TLS.'),
  'tls-http-port': fixed(types.port, '0', 'The same for HTTP.'),
  'tls-amqp-port': fixed(types.port, '0', 'The same for AMQP, usually `5671`.'),
  'tls-mqtt-port': fixed(types.port, '0', 'The same for MQTT, usually `8883`.'),
  'tls-mqtt-ws-port': fixed(types.port, '0', 'The same for MQTT over WebSocket, usually `8084`.'),
  'tls-cert-file': fixed(types.text, '', "The server's certificate and its chain, as PEM."),
  'tls-key-file': fixed(types.text, '', 'Its private key, as PEM.'),
  'tls-key-file-pass': fixed(types.text, '', "That key's passphrase."),
  'tls-ca-cert-file': fixed(types.text, '', "The authorities that sign clients' certificates, as PEM."),
  'tls-auth-clients': fixed(types.oneOf('yes', 'no', 'optional'), 'yes', 'Whether a client must show a certificate.'),
  'tls-protocols': fixed(types.tlsVersions, 'TLSv1.2 TLSv1.3', 'The versions of TLS. Older ones are never offered.'),
  'tls-ciphers': fixed(types.text, '', "The ciphers of TLS 1.2 in OpenSSL's notation, in place of Node's."),
  'tls-ciphersuites': fixed(types.text, '', 'The same for TLS 1.3.'),
  clock: fixed(types.clock, 'system', '`manual` or `manual:UNIX_MS` makes time move only by `CLOCK ADVANCE`.'),
  machines: fixed(types.text, '', 'A module whose default export maps names to XState machines.'),
  shards: fixed(
    types.integer(1, MAX_SHARDS),
    '1',
    'How many shards a new data directory or cluster has. Above 1, clients use the Redis Cluster protocol, and shard i listens on `port` + i.',
  ),
  'shard-copies': fixed(
    types.integer(1, 5),
    '2',
    "How many of a cluster's nodes hold each shard, if there are several shards.",
  ),
  journal: fixed(journalAddress, '', '`nats://HOST:PORT,…/NAME` joins the cluster of that name.'),
  'journal-allow-unsynced': fixed(types.yesOrNo, 'no', '`yes` does not ask NATS whether it syncs each write.'),
  'journal-replicas': fixed(types.integer(1, 5), '3', "How many NATS servers hold a new cluster's journal."),
  'journal-lease': fixed(types.duration(500, 60_000), '2s', 'How long an owner may be silent before it is replaced.'),
  'journal-timeout': fixed(
    types.duration(1000, 600_000),
    '15s',
    'How long an owner waits for NATS before it gives up.',
  ),
  'journal-clock-tolerance': fixed(
    types.duration(1, 86_400_000),
    '1s',
    "A node whose clock is further from NATS's does not take over.",
  ),
  'journal-credentials-file': fixed(types.text, '', "A NATS `.creds` file, with a user's JWT and seed."),
  'journal-system-credentials-file': fixed(types.text, '', "The same for a user of NATS's system account."),
  'journal-tls-ca-cert-file': fixed(types.text, '', "The authorities that sign NATS's certificates, as PEM."),
  'journal-tls-cert-file': fixed(types.text, '', 'The certificate that this node shows to NATS, as PEM.'),
  'journal-tls-key-file': fixed(types.text, '', 'Its private key, as PEM.'),
  'sentinel-port': fixed(types.port, '0', "A TCP port on which a cluster's node is only a Sentinel, usually `26379`."),
  'tls-sentinel-port': fixed(types.port, '0', 'The same over TLS.'),
  'announce-host': fixed(types.hostName, '', "Where a cluster's clients are told to find this node, if not at `bind`."),
  'announce-port': fixed(types.integer(0, 65_535), '0', 'The same for the port, if not `port`, or else `tls-port`.'),
  'notify-keyspace-events': live(types.eventFlags, '', "Which keyspace notifications are sent, in Redis's letters."),
  maxmemory: live(
    types.sizeOrAuto(() => Math.min(allowedMemoryBytes() * 0.75, MAX_ARENA_BYTES)),
    'auto',
    'The most memory for keys and values. `auto` is three quarters of what the machine or container allows, and `0` is no limit.',
  ),
  'maxmemory-policy': live(
    types.oneOf(...EVICTION_POLICIES),
    'noeviction',
    'Which keys are deleted at that limit, as in Redis.',
  ),
  spill: live(types.yesOrNo, 'yes', 'Whether cold values move to disk near that limit.'),
  'undo-window': live(
    types.orWords(types.duration(1000, LONGEST_WINDOW_MS), { auto: undefined, none: 0 }),
    'auto',
    'How far back the past can be opened, for undo. `auto` is `1h`, or half of `erase-within` if that is less. `none` keeps nothing.',
  ),
  'undo-max-bytes': live(
    types.orWords(types.size(0, Number.MAX_SAFE_INTEGER), { auto: undefined }),
    'auto',
    'The most disk for that. `auto` is a tenth of the disk. The past never takes more than half of the free space.',
  ),
  'erase-within': live(
    types.orWords(types.duration(2000, LONGEST_WINDOW_MS), { none: Infinity }),
    '24h',
    'After this long, whatever has ended is in no file. It must be longer than `undo-window`. `none` never erases.',
  ),
  maxclients: live(types.integer(1), '10000', 'The most connections at one time.'),
  timeout: live(types.integer(0), '0', 'Closes a connection that is idle for this many seconds. `0` never does.'),
  'tcp-keepalive': live(
    types.integer(0),
    '300',
    'The seconds of silence before TCP probes a new connection. `0` never does.',
  ),
  'tcp-backlog': fixed(types.integer(0), '511', 'How many connections may wait to be accepted.'),
  'proto-max-bulk-len': live(
    types.size(MEBIBYTE, MAX_STRING_BYTES),
    '512mb',
    'The longest argument. It can only be lowered.',
  ),
  'client-query-buffer-limit': live(
    types.size(MEBIBYTE, MAX_REQUEST_BYTES),
    '1gb',
    'The most input that one connection may have waiting, and the largest transaction. It can only be lowered.',
  ),
  'client-output-buffer-limit': live(
    types.outputLimits,
    'normal 0 0 0 replica 256mb 64mb 60 pubsub 32mb 8mb 60',
    'For each class: unread output that closes a connection at once, and that closes it after so many seconds.',
  ),
  'total-client-buffer-limit': live(
    types.sizeOrAuto(() => allowedMemoryBytes() / 16),
    'auto',
    'The most waiting input and unread output of all connections together. `auto` is a sixteenth of what the machine or container allows, and `0` is no limit.',
  ),
  'slowlog-log-slower-than': live(
    types.integer(-1, Number.MAX_SAFE_INTEGER),
    '10000',
    'The microseconds from which a command enters `SLOWLOG`. `-1` turns it off.',
  ),
  'slowlog-max-len': live(types.integer(0), '128', 'The most entries of `SLOWLOG`.'),
  'latency-monitor-threshold': live(
    types.integer(0, Number.MAX_SAFE_INTEGER),
    '0',
    'The milliseconds from which a command or a sync of the journal enters `LATENCY`. `0` turns it off.',
  ),
  loglevel: fixed(
    types.oneOf('debug', 'verbose', 'notice', 'warning', 'nothing'),
    'notice',
    'How much the server logs.',
  ),
  databases: fixed(
    types.integer(1, MAX_DATABASES),
    String(MIN_DATABASES),
    'How many numbered databases there are, up to 127. There are never fewer than 16, nor fewer than the data directory has had.',
  ),
};

export type SettingName = keyof typeof settingTable;

export type SettingValues = {
  readonly [Name in SettingName]: (typeof settingTable)[Name] extends Setting<infer Value> ? Value : never;
};

export const settingNames = Object.keys(settingTable) as SettingName[];

export function isSettingName(name: string): name is SettingName {
  return Object.hasOwn(settingTable, name);
}
