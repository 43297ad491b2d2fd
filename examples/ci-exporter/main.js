// Keeps exporter.js bounded without changing it. Run it with `node examples/ci-exporter/main.js`.
// A manual clock makes the week pass at once.
import { ManualClock, open } from 'ebbdb';
import { Redis } from 'ioredis';
import { poll, report } from './exporter.js';

const clock = new ManualClock();
const db = await open({ inMemory: true, clock });
await db.policies.set('projects', 'projects', { elementTtl: '168h', feed: 'ended-projects' });
await db.policies.set('refs', 'refs', { elementTtl: '1h' });
await db.policies.set('metrics', 'metrics', { elementTtl: '1h' });

// The exporter keeps every ref alive whose branch exists, even once nobody watches its project.
async function removeRefsOfEndedProjects(signal) {
  for await (const { element: project, ack } of db.feed('ended-projects', { group: 'refs', signal })) {
    const ids = Object.keys(await db.hgetall('refs')).filter((id) => id.startsWith(`${project}@`));
    console.log(`${project} ended, and ${await db.hdel('refs', ...ids)} of its refs went with it`);
    await ack();
  }
}

const branches = new Map([
  ['shop', ['main', 'fix']],
  ['blog', ['main']],
]);
const watched = new Set(branches.keys());
const ci = {
  watchedProjects: () => [...branches].filter(([project]) => watched.has(project)),
  pipelineStatus: ({ project, branch }) => (branches.get(project).includes(branch) ? 'success' : undefined),
};

const { port } = await db.listen({ port: 0 });
const redis = new Redis(port, '127.0.0.1');
const stopping = new AbortController();
const removing = removeRefsOfEndedProjects(stopping.signal);

async function hasCaughtUp() {
  const [group] = await db.stream('ended-projects').groups();
  return group.lag === 0 && group.pending === 0;
}

async function runFor(hours, label) {
  for (let round = 0; round < hours * 2; round++) {
    await poll(redis, ci);
    await clock.advance('30m');
    // Half a real hour would have given the consumer its time.
    while (!(await hasCaughtUp()));
  }
  console.log(`${label}\n  ${await report(redis)}`);
}

await runFor(1, 'at the start');
branches.set('shop', ['main']);
await runFor(1, 'an hour after the branch fix was deleted');
watched.delete('blog');
await runFor(169, 'a week and an hour after blog was last watched');

redis.disconnect();
stopping.abort();
await removing;
await db.close();
