import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';

// Three NATS servers on loopback, from the shipped configuration: for `npm run cluster`, the tests and the benchmark.

/** Where `.ci/peers` puts the current releases of NATS and Redis. */
export const PEERS = path.resolve(import.meta.dirname, '../../.peers/bin');

/** Debian puts its own nats-server where only root's PATH looks. */
export const PATH = [PEERS, process.env.PATH, '/usr/sbin'].join(path.delimiter);

/** Whether the nats-server on PATH is 2.10 or later. */
export function canSync() {
  return !/v([01]|2\.\d)\./.test(execFileSync('nats-server', ['--version'], { env: { PATH } }).toString());
}

/** The shipped configuration, as the nats-server on PATH can take it. */
export function natsConfiguration() {
  const shipped = fs.readFileSync(path.join(import.meta.dirname, 'nats.conf'), 'utf8');
  // An older server refuses the first of these, and with the second it lets clients in without a password.
  return canSync() ? shipped : shipped.replace('sync_interval: always', '').replace(/^accounts \{.*?^\}/ms, '');
}

/** How to start each server, as `{ args, env }`. `ports` and `routePorts` have one for each. */
export function natsServers({ dir, ports, routePorts, password }) {
  const file = path.join(dir, 'nats.conf');
  fs.writeFileSync(file, natsConfiguration());
  const routes = routePorts.map((port, at) => [`NATS_ROUTE_${at + 1}`, `nats://route:${password}@127.0.0.1:${port}`]);
  return ports.map((port, at) => {
    const values = {
      NATS_NAME: `nats-${at + 1}`,
      NATS_LISTEN: `127.0.0.1:${port}`,
      NATS_STORE_DIR: path.join(dir, `nats-${at + 1}`),
      NATS_PASSWORD: password,
      NATS_ROUTE_LISTEN: `127.0.0.1:${routePorts[at]}`,
      NATS_ROUTE_PASSWORD: password,
      ...Object.fromEntries(routes),
    };
    // NATS reads a variable as it reads its file.
    const quoted = Object.entries(values).map(([name, value]) => [name, JSON.stringify(value)]);
    return { args: ['--config', file], env: { PATH, ...Object.fromEntries(quoted) } };
  });
}

/** What makes an ebbdb a node of the cluster on those servers. */
export function nodeEnvironment({ ports, password, name }) {
  return {
    EBBDB_JOURNAL: `nats://ebbdb:${password}@${ports.map((port) => `127.0.0.1:${port}`).join()}/${name}`,
    ...(!canSync() && { EBBDB_JOURNAL_ALLOW_UNSYNCED: 'yes' }),
  };
}
