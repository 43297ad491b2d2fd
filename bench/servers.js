import { once } from 'node:events';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { connect, HOST } from './client.js';

export const EBBDB = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));

/** Redis looks for a reason to rewrite its log every 100 ms, so a shorter quiet proves nothing. */
const QUIET_MS = 250;
const SETTLE_POLL_MS = 25;
const MAX_SETTLE_MS = 120_000;

class Server {
  constructor(name, pid, port, dir, client) {
    Object.assign(this, { name, pid, port, dir, client });
  }

  /** One section of INFO, with numbers as numbers. */
  async info(section) {
    const lines = (await this.client.info(section)).matchAll(/^([^#:\r\n]+):(.*)$/gm);
    return Object.fromEntries([...lines].map(([, name, text]) => [name, /^[\d.]+$/.test(text) ? Number(text) : text]));
  }

  /** Resolves once no checkpoint, snapshot or log rewrite is running or about to. */
  async settle() {
    const startedMs = performance.now();
    for (let busyMs = startedMs; performance.now() - busyMs < QUIET_MS; await sleep(SETTLE_POLL_MS)) {
      const state = await this.info('persistence');
      if (state.rdb_bgsave_in_progress || state.aof_rewrite_in_progress || state.aof_rewrite_scheduled) {
        busyMs = performance.now();
      }
      if (busyMs - startedMs > MAX_SETTLE_MS) throw new Error(`${this.name} does not stop saving`);
    }
  }

  expect(what, actual, expected) {
    if (actual !== expected) throw new Error(`${this.name}: ${what} is ${actual}, not ${expected}`);
  }

  /** Checks that it holds so many keys, so many with lifetimes, and has refused nothing. */
  async expectKeys(keyCount, timedCount) {
    const { db0 = 'keys=0,expires=0' } = await this.info('keyspace');
    this.expect('the keyspace', db0.split(',', 2).join(), `keys=${keyCount},expires=${timedCount}`);
    await this.expectNoErrors();
  }

  async expectNoErrors() {
    this.expect('the count of error replies', (await this.info('stats')).total_error_replies, 0);
  }
}

export async function freePort() {
  const listener = net.createServer().listen(0, HOST);
  await once(listener, 'listening');
  const { port } = listener.address();
  await once(listener.close(), 'close');
  return port;
}

async function start(scratch, name, [program, ...words], readyPattern, dir = scratch.directory()) {
  // Shards need a free port each, which only ebbdb itself can pick.
  const wantedPort = words.includes('--shards') ? 'auto' : await freePort();
  const flags = ['--bind', HOST, '--port', wantedPort, '--dir', dir, '--appendfsync', 'always'];
  const launchedMs = performance.now();
  const { pid, printed, ended } = scratch.launch(program, [...words, ...flags]);
  const [, port = wantedPort] = await printed(readyPattern);
  const startUpMs = performance.now() - launchedMs;
  const client = await connect(Number(port));
  scratch.defer(() => client.disconnect());
  const server = new Server(name, pid, Number(port), dir, client);
  /** Kills it, and starts another on its directory with these flags too. `startUpMs` is how long that took to be ready. */
  const restart = async (...more) => {
    process.kill(-pid, 'SIGKILL');
    await ended;
    return start(scratch, name, [program, ...words, ...more], readyPattern, dir);
  };
  return Object.assign(server, { restart, startUpMs });
}

async function expectDurable(server) {
  const { client } = server;
  server.expect('aof_enabled', (await server.info('persistence')).aof_enabled, 1);
  server.expect('appendfsync', (await client.config('GET', 'appendfsync'))[1], 'always');
  return server;
}

export async function startEbbdb(scratch, ...flags) {
  return expectDurable(
    await start(
      scratch,
      'ebbdb',
      [process.execPath, EBBDB, 'serve', '--http-port', '0', ...flags],
      /^ebbdb ready resp=\S+:(\d+)\s/m,
    ),
  );
}

async function startPeer(scratch, { name, program }) {
  return expectDurable(await start(scratch, name, [program, '--appendonly', 'yes', '--save', ''], /ready to accept/i));
}

/** An empty ebbdb, and then an empty server of each peer. Each syncs a write before it replies. */
export async function startServers(scratch, peers) {
  const servers = [await startEbbdb(scratch)];
  for (const peer of peers) servers.push(await startPeer(scratch, peer));
  return servers;
}

/** Measures one server at a time, so that they do not compete for cores or the disk. */
export async function inTurn(servers, measure) {
  const results = [];
  for (const server of servers) {
    results.push(await measure(server));
    await server.settle();
  }
  return results;
}
