import { expect } from 'vitest';
import { eventually } from '../server/wire.ts';
import { runEbbdb, scratchDir } from '../support/programs.ts';
import { connect } from '../support/resp-client.ts';
import { PASSWORD } from './logins.ts';
import { startProxy } from './proxy.ts';

/** For tests in which a busy machine must not cause a failover. */
export const STEADY = ['--journal-lease', '50s', '--journal-timeout', '100s'];

/** One ebbdb process of a cluster, which reaches NATS through proxies of its own. */
export class Node {
  port = 'auto';
  /** Between a start and the end of that process. At other times any program may have been given the port. */
  hasPort = false;
  /** Of each start. */
  outputs = [];

  constructor(nats, proxies, { dir = scratchDir(), flags = [], env = {}, password } = {}) {
    Object.assign(this, { proxies, dir, flags, password });
    this.env = { ...nats.environment(proxies.map(({ port }) => port)), ...env };
  }

  static async create(nats, options) {
    return new Node(nats, await Promise.all(nats.ports.map(startProxy)), options);
  }

  static async start(nats, options) {
    return (await Node.create(nats, options)).start();
  }

  run() {
    const { dir, port, flags, env } = this;
    Object.assign(this, runEbbdb(['serve', '--dir', dir, '--port', port, ...flags], { env }));
    this.outputs.push(this.output);
    return this;
  }

  /** Also again, on the same port. */
  async start() {
    this.port = Number((await this.run().printed(/^ebbdb ready resp=\S+:(\d+).*\n/m))[1]);
    this.hasPort = true;
    this.child.once('exit', () => (this.hasPort = false));
    return this;
  }

  /** On a connection of its own, since any other may have been closed. An error is returned. */
  call = async (...request) => {
    const client = await connect(this);
    try {
      if (this.password !== undefined) await client.call('AUTH', this.password);
      return await client.call(...(request.length === 1 ? request[0].split(' ') : request));
    } finally {
      client.socket.destroy();
    }
  };

  async info(name) {
    return String(await this.call('INFO')).match(`\n${name}:(.*)\r`)?.[1];
  }

  cut = () => this.proxies.map((proxy) => proxy.cut());
  deafen = () => this.proxies.map((proxy) => proxy.deafen());
  heal = () => this.proxies.map((proxy) => proxy.heal());
}

/** Waits until one of these nodes, none of which may be paused, says that it is the owner. */
export function ownerOf(nodes) {
  return eventually(() =>
    Promise.any(nodes.map(async (node) => ((await node.call('ROLE'))[0] === 'master' ? node : Promise.reject()))),
  );
}

/** The first is the owner, and has heard from the others. */
export async function startNodes(nats, count, options = { flags: STEADY }) {
  const owner = await ownerOf([await Node.start(nats, options)]);
  const followers = await Promise.all(Array.from({ length: count - 1 }, () => Node.start(nats, options)));
  await eventually(async () => {
    for (const node of [owner, ...followers])
      expect(await node.call('SENTINEL SENTINELS test')).toHaveLength(count - 1);
  });
  return [owner, ...followers];
}

export const told = (node, request, reply) => eventually(async () => expect(await node.call(request)).toEqual(reply));

export async function expectRefusal(process, pattern) {
  const { code, stderr } = await process.exited;
  expect(stderr.trim().split('\n').at(-1)).toMatch(pattern);
  expect(stderr).not.toContain(PASSWORD);
  expect(code).toBe(1);
}
