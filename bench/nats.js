import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { canSync, natsServers, nodeEnvironment } from '../deploy/nats/local.js';
import { HOST } from './client.js';
import { freePort } from './servers.js';

const NAME = 'bench';
const PASSWORD = 'bench';

/** A paused server never answers, and a later question takes the place of this one. */
const ASK_MS = 500;

/** Three NATS servers with the shipped configuration. `journal` is a node's setting for them. */
export async function startNats(scratch) {
  if (!canSync()) throw new Error('this nats-server cannot sync each write: .ci/peers fetches the current release');
  const free = new Set();
  while (free.size < 9) free.add(await freePort());
  const [ports, routePorts, monitorPorts] = [0, 3, 6].map((first) => [...free].slice(first, first + 3));
  const plans = natsServers({ dir: scratch.directory(), ports, routePorts, password: PASSWORD });
  const servers = await Promise.all(
    plans.map(async ({ args, env }, at) => {
      const variables = Object.entries(env).map((pair) => pair.join('='));
      const { pid } = scratch.launch('env', [...variables, 'nats-server', ...args, '--http_port', monitorPorts[at]]);
      const login = { servers: `${HOST}:${ports[at]}`, user: 'ebbdb', pass: PASSWORD };
      const connection = await connect({
        ...login,
        waitOnFirstConnect: true,
        reconnectTimeWait: 100,
        maxReconnectAttempts: 300,
      });
      scratch.defer(() => connection.close());
      const { streams } = await jetstreamManager(connection, { checkAPI: false, timeout: ASK_MS });
      /** The replicas of the cluster's `journal` or `lease`, as this server finds them. `undefined` without a leader. */
      const replicasOf = (stream) =>
        streams.info(`ebbdb_${NAME}_${stream}`).then(
          ({ cluster }) => (cluster.leader ? cluster : undefined),
          () => undefined,
        );
      /** What this server has counted for each connection of an ebbdb node. */
      const nodeConnections = async () => {
        const { connections } = await (await fetch(`http://${HOST}:${monitorPorts[at]}/connz`)).json();
        return connections.filter(({ name }) => name?.startsWith('ebbdb '));
      };
      return { name: connection.info.server_name, pid, connection, streams, replicasOf, nodeConnections };
    }),
  );
  return { servers, journal: nodeEnvironment({ ports, password: PASSWORD, name: NAME }).EBBDB_JOURNAL };
}
