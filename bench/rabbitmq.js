import fs from 'node:fs';
import path from 'node:path';
import { HOST } from './client.js';

/** Debian's `rabbitmq-server` on PATH is a wrapper that changes the user, and uses the system's directories. */
export const RABBITMQ_SERVER = process.env.RABBITMQ_SERVER ?? '/usr/lib/rabbitmq/bin/rabbitmq-server';

/**
 * Starts a RabbitMQ and its epmd, both on loopback and with nothing outside `dir`. Resolves to the port for AMQP.
 * `launch` runs a program, and ends it when its caller is done.
 */
export async function startRabbitmq({ dir, freePort, launch }) {
  const [port, nodePort, epmdPort] = [await freePort(), await freePort(), await freePort()];
  const file = (name, content) => {
    fs.writeFileSync(path.join(dir, name), content);
    return path.join(dir, name);
  };
  const variables = {
    HOME: dir,
    LANG: 'C.UTF-8',
    ERL_EPMD_ADDRESS: HOST,
    ERL_EPMD_PORT: epmdPort,
    ERL_AFLAGS: `-start_epmd false -kernel inet_dist_use_interface {${HOST.replaceAll('.', ',')}}`,
    ERL_CRASH_DUMP: path.join(dir, 'crash.dump'),
    // The script then becomes the server, and does not leave it behind when it is killed.
    RABBITMQ_ALLOW_INPUT: 1,
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: '-noinput',
    RABBITMQ_NODENAME: 'rabbit@localhost',
    RABBITMQ_DIST_PORT: nodePort,
    RABBITMQ_MNESIA_BASE: path.join(dir, 'data'),
    RABBITMQ_LOG_BASE: dir,
    RABBITMQ_CONF_ENV_FILE: file('rabbitmq-env.conf', ''),
    RABBITMQ_ENABLED_PLUGINS_FILE: file('enabled_plugins', '[].'),
    RABBITMQ_ADVANCED_CONFIG_FILE: file('advanced.config', '[].'),
    RABBITMQ_CONFIG_FILE: file('rabbitmq.conf', `listeners.tcp.1 = ${HOST}:${port}\n`),
  };
  launch('epmd', ['-address', HOST, '-port', epmdPort]);
  const assignments = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
  await launch('env', [...assignments, RABBITMQ_SERVER]).printed(/Starting broker\.\.\. completed/);
  return port;
}
