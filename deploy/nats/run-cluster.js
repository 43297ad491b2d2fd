import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { Command, InvalidArgumentError } from 'commander';
import { canSync, natsServers, nodeEnvironment } from './local.js';

const EBBDB = path.resolve(import.meta.dirname, '../../dist/cli/main.js');
const NAME = 'local';

/** From the first port: ebbdb's three, then three each for HTTP, NATS's clients and NATS's routes. */
const PORT_COUNT = 12;

/** A node needs a port for each shard. So with shards, the nodes' ports begin this far apart, after all the other ports. */
const SHARD_PORT_STEP = 100;

function firstPort(text) {
  if (/^\d+$/.test(text) && Number(text) > 0 && Number(text) + PORT_COUNT <= 65_536) return Number(text);
  throw new InvalidArgumentError(`It must be a port with ${PORT_COUNT - 1} more after it.`);
}

/** Resolves once the process has printed `readyPattern`. In a group of its own, Ctrl-C reaches it only in its turn. */
function start(children, label, program, { args, env }, readyPattern) {
  const child = spawn(program, args.map(String), { env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
  const ended = once(child, 'close').then(([code, signal]) => console.log(`${label} has ended (${signal ?? code})`));
  children.push({ child, ended });
  return new Promise((resolve, reject) => {
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on('line', (line) => {
        if (!line.includes('[INF]')) console.log(`${label} ${line}`);
        if (readyPattern.test(line)) resolve(child.pid);
      });
    }
    ended.then(() => reject(new Error(`${label} did not start`)), reject);
  });
}

async function stop(children) {
  for (const { child } of children) child.kill('SIGTERM');
  await Promise.allSettled(children.map(({ ended }) => ended));
}

async function run({ dir, port, shards }) {
  const three = (first) => [0, 1, 2].map((at) => port + 3 * first + at);
  const [httpPorts, ports, routePorts] = [1, 2, 3].map(three);
  const respPorts = shards === undefined ? three(0) : [1, 2, 3].map((at) => port + at * SHARD_PORT_STEP);
  if (!canSync())
    console.log('this nats-server is older than 2.10 and cannot sync each write: a power cut may lose some');
  fs.mkdirSync(dir, { recursive: true, mode: 0o700 });
  const password = randomBytes(16).toString('hex');
  const [servers, nodes] = [[], []];
  const interrupted = Promise.race(
    ['SIGINT', 'SIGTERM', 'SIGHUP'].map((signal) => new Promise((end) => process.on(signal, end))),
  );
  const startAll = async () => {
    const plans = natsServers({ dir: path.resolve(dir), ports, routePorts, password });
    await Promise.all(
      plans.map((plan, at) => start(servers, `nats-${at + 1}`, 'nats-server', plan, /Server is ready/)),
    );
    const env = { ...nodeEnvironment({ ports, password, name: NAME }), EBBDB_SHARDS: shards ?? '1' };
    const pids = await Promise.all(
      respPorts.map((respPort, at) => {
        const flags = ['--dir', path.join(dir, `ebbdb-${at + 1}`), '--port', respPort, '--http-port', httpPorts[at]];
        return start(
          nodes,
          `ebbdb-${at + 1}`,
          process.execPath,
          { args: [EBBDB, 'serve', ...flags], env },
          /^ebbdb ready/,
        );
      }),
    );
    console.log(`cluster ready name=${NAME} ports=${respPorts} pids=${pids}`);
    if (shards !== undefined) console.log(`list the shards with: redis-cli -p ${respPorts[0]} shards list`);
    else console.log(`find the owner with: redis-cli -p ${port} sentinel get-master-addr-by-name ${NAME}`);
    await Promise.all(nodes.map(({ ended }) => ended));
  };
  try {
    await Promise.race([startAll(), interrupted]);
  } finally {
    await stop(nodes);
    await stop(servers);
  }
}

await new Command('npm run cluster --')
  .description('Runs three nats-servers and three ebbdb nodes on loopback, until Ctrl-C.')
  .option('--dir <dir>', 'where all six keep their data', './ebbdb-data/cluster')
  .option('--port <port>', `the first of ${PORT_COUNT} ports`, firstPort, 7001)
  .option('--shards <n>', 'starts a new cluster with this many shards')
  .action(run)
  .parseAsync()
  .catch((error) => {
    console.error(`error: ${error.code === 'ENOENT' ? 'nats-server is not on PATH' : error.message}`);
    process.exitCode = 1;
  });
