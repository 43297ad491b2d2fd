import path from 'node:path';
import { describe, expect, onTestFailed, test } from 'vitest';
import { eventually } from '../server/wire.ts';
import { scratchDir } from '../support/programs.ts';
import { check } from './history.ts';
import { hasNats, startOneNats, startThreeNats } from './nats.ts';
import { ownerOf, startNodes } from './nodes.ts';
import { contentsOf, MACHINES, Workload } from './workload.ts';

// For a longer search: CLUSTER_ROUNDS=10.
const ROUNDS = Number(process.env.CLUSTER_ROUNDS ?? 1);

/** NATS takes up to ten seconds over each of its elections. */
const TIMEOUT_MS = ROUNDS * 400_000;

/** Each does its harm, and returns how to mend it. */
const harms = {
  async kill(process) {
    await process.kill();
    return () => process.start();
  },
  pause({ child }) {
    child.kill('SIGSTOP');
    return () => child.kill('SIGCONT');
  },
  cut(process) {
    process.cut();
    return () => process.heal();
  },
};

/** Its appends arrive, and it never learns that they have. */
function deafen(node) {
  node.deafen();
  return () => node.heal();
}

async function loseDisk(node) {
  await node.kill();
  node.dir = scratchDir();
  return () => node.start();
}

const allLinked = (nodes) =>
  eventually(async () => {
    const roles = await Promise.all(nodes.map((node) => node.call('ROLE')));
    expect(roles.map((role) => role[3] ?? role[0]).sort()).toEqual(['connected', 'connected', 'master']);
  });

describe.skipIf(!hasNats)('under faults', () => {
  test('no promise is broken, and the followers end with what the owner has', { timeout: TIMEOUT_MS }, async () => {
    const nats = await startThreeNats();
    const nodes = await startNodes(nats, 3, { flags: MACHINES });
    const workload = await Workload.start(nodes[0], nodes);
    const story = [];
    onTestFailed(() => console.log([...story, ...[...nodes, ...nats.servers].map(({ outputs }) => outputs.map(({ stderr }) => stderr).join(''))].join('\n')));
    const survive = async (harmOwner, harmNats) => {
      await workload.progress(nodes);
      const [leader, owner] = [harmNats && (await nats.leader()), await ownerOf(nodes)];
      story.push(`${Date.now()}: ${harmOwner?.name} node ${nodes.indexOf(owner)}, ${harmNats?.name} ${leader?.name}`);
      const mends = await Promise.all([harmNats?.(leader), harmOwner?.(owner)]);
      await workload.progress(nodes.filter((node) => harmOwner === undefined || node !== owner));
      for (const mend of mends) await mend?.();
      await allLinked(nodes);
    };
    for (let round = 0; round < ROUNDS; round++) {
      for (const harm of [...Object.values(harms), deafen]) await survive(harm, undefined);
      for (const harm of [harms.pause, harms.cut]) await survive(undefined, harm);
      await survive(loseDisk, harms.kill);
    }
    await workload.progress(nodes);
    await workload.stop();
    const final = await eventually(async () => workload.finalState(await ownerOf(nodes)));
    expect(check(workload.history, final)).toEqual({});
    const acknowledged = workload.history.filter(({ outcome }) => outcome === 'ok').map(({ kind }) => kind);
    expect(new Set(acknowledged).size).toBe(10);
    expect(final.job.runCount).toBeGreaterThan(3);
    await eventually(async () => expect(await (await ownerOf(nodes)).call('JOB DEL tick')).toBe(0));
    await eventually(async () => expect(new Set(await Promise.all(nodes.map(contentsOf))).size).toBe(1));
    expect((await nats.info()).state.first_seq).toBeGreaterThan(1);
  });

  test('the checker finds what goes wrong without fencing', async () => {
    const env = { NODE_OPTIONS: `--import=${path.join(import.meta.dirname, 'unfenced.js')}` };
    const flags = [...MACHINES, '--journal-timeout', '100s'];
    const nodes = await startNodes(await startOneNats(), 2, { flags, env });
    const [old, next] = nodes;
    const workload = await Workload.start(old, nodes);
    await workload.progress([old], 50);
    const resume = harms.pause(old);
    await workload.progress([next], 100);
    resume();
    for (const kind of ['increment', 'read', 'feed', 'job']) await workload.progress([old], 5, kind);
    await workload.stop();
    const findings = check(workload.history, await workload.finalState(next));
    expect(Object.keys(findings)).toEqual(
      expect.arrayContaining(['lost write', 'stale read', 'expiry twice', 'timer never', 'firing twice']),
    );
  });
});
