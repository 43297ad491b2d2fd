import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { onTestFinished } from 'vitest';
import { natsConfiguration, natsServers, nodeEnvironment, PATH, PEERS } from '../../deploy/nats/local.js';
import { NatsBackend } from '../../src/cluster/nats/nats-backend.ts';
import { systemClock } from '../../src/host/clock.ts';
import { systemLoop } from '../../src/host/loop.ts';
import { systemRandom } from '../../src/host/random.ts';
import { Settings } from '../../src/settings/settings.ts';
import { eventually } from '../server/wire.ts';
import { canRun, freePort, launch, scratchDir } from '../support/programs.ts';
import { byPassword, PASSWORD } from './logins.ts';
import { startProxy } from './proxy.ts';

export const NAME = 'test';
export const JOURNAL = `ebbdb_${NAME}_journal`;

export const hasNats = canRun('env', `PATH=${PATH}`, 'nats-server', '--version');

/** Whether `.ci/peers` has run. Debian's own NATS cannot sync, and loses writes when a paused leader comes back. */
export const hasCurrentNats = canRun(path.join(PEERS, 'nats-server'), '--version');

/** A process that can be stopped, and started again as it was. */
function natsServer({ args, env }) {
  const server = {
    outputs: [],
    async start() {
      Object.assign(server, launch('nats-server', args, { env }));
      server.outputs.push(server.output);
      while (!server.output.stderr.includes('Server is ready')) {
        const ended = await Promise.race([once(server.child.stderr, 'data'), server.exited]);
        if ('code' in ended) throw new Error(`nats-server ended: ${ended.stderr}`);
      }
    },
  };
  return server;
}

function describeNats(ports, replicaCount, login) {
  const environment = (through = ports) => {
    const usual = nodeEnvironment({ ports: through, password: PASSWORD, name: NAME });
    return {
      ...usual,
      ...login.env,
      EBBDB_JOURNAL: login.url(usual.EBBDB_JOURNAL),
      EBBDB_JOURNAL_REPLICAS: String(replicaCount),
    };
  };
  /** Runs `use` on a connection of its own. */
  const ask = async (use) => {
    const servers = ports.map((port) => `127.0.0.1:${port}`);
    const connection = await connect({ servers, ...login.options, timeout: 2000 });
    try {
      return await use(await jetstreamManager(connection, { checkAPI: false, timeout: 2000 }), connection);
    } finally {
      await connection.close();
    }
  };
  const info = (stream = JOURNAL) => eventually(() => ask(({ streams }) => streams.info(stream)));
  return { ports, environment, ask, info };
}

/** One server with the shipped configuration, for the tests in which NATS's own replication plays no part. */
export async function startOneNats(login = byPassword()) {
  const [dir, port] = [scratchDir(), await freePort()];
  const [{ args, env }] = natsServers({ dir, ports: [port], routePorts: [], password: PASSWORD });
  const [, file] = args;
  fs.writeFileSync(file, login.configure(natsConfiguration().replace(/^cluster \{.*?^\}/ms, '')));
  const server = natsServer({ args, env });
  await server.start();
  return { ...describeNats([port], 1, login), file, server, store: JSON.parse(env.NATS_STORE_DIR) };
}

/** Three servers with the shipped configuration, which reach each other through proxies. */
export async function startThreeNats(login = byPassword()) {
  const free = new Set();
  while (free.size < 6) free.add(await freePort());
  const [ports, routePorts] = [[...free].slice(0, 3), [...free].slice(3)];
  const proxies = await Promise.all(routePorts.map(startProxy));
  const plans = natsServers({ dir: scratchDir(), ports, routePorts, password: PASSWORD });
  const [, file] = plans[0].args;
  fs.writeFileSync(file, login.configure(natsConfiguration()));
  const servers = plans.map(({ args, env }, at) => {
    for (const [other, { port }] of proxies.entries())
      env[`NATS_ROUTE_${other + 1}`] = env[`NATS_ROUTE_${other + 1}`].replace(routePorts[other], port);
    const name = `nats-${at + 1}`;
    const server = natsServer({ args: [...args, '--cluster_advertise', `127.0.0.1:${proxies[at].port}`], env });
    const cut = () => proxies.map((proxy) => proxy.cut(`"server_name":"${name}"`));
    return Object.assign(server, { name, cut, heal: () => proxies.map((proxy) => proxy.heal()) });
  });
  await Promise.all(servers.map((server) => server.start()));
  const nats = describeNats(ports, 3, login);
  /** The server that leads a stream, once all three are up to date. */
  const leader = (stream = JOURNAL) =>
    eventually(async () => {
      const { cluster } = await nats.info(stream);
      if (cluster.replicas.filter(({ current, active }) => current && active < 2e9).length < 2)
        throw new Error(`a replica of ${stream} is behind: ${JSON.stringify(cluster)}`);
      return servers.find(({ name }) => name === cluster.leader);
    });
  /** Has the journal's leader step down until this server leads it. */
  const promote = (server) =>
    eventually(async () => {
      if ((await leader()) === server) return;
      const wish = JSON.stringify({ placement: { preferred: server.name } });
      await nats.ask((_, connection) => connection.request(`$JS.API.STREAM.LEADER.STEPDOWN.${JOURNAL}`, wish));
      throw new Error(`${server.name} does not lead`);
    });
  return { ...nats, file, servers, leader, promote };
}

/** The cluster's streams as a node in this process sees them. */
export async function openBackend(nats, { ports, settings: more = {}, isShard } = {}) {
  const { EBBDB_JOURNAL, EBBDB_JOURNAL_REPLICAS } = nats.environment(ports);
  const settings = new Settings();
  const usual = { journal: EBBDB_JOURNAL, 'journal-replicas': EBBDB_JOURNAL_REPLICAS, 'journal-allow-unsynced': 'yes' };
  settings.set(Object.entries({ ...usual, 'journal-timeout': '100s', ...more }));
  const host = { clock: systemClock, loop: systemLoop, random: systemRandom, log: { info() {}, warn() {} } };
  const backend = new NatsBackend(host, settings.values.journal, settings.values, isShard);
  const closing = new AbortController();
  onTestFinished(async () => {
    closing.abort();
    await backend.close();
  });
  await backend.link.persist(() => backend.open(), closing.signal);
  return backend;
}
