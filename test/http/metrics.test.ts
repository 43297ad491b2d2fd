import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { assign, createMachine } from 'xstate';
import { canRun } from '../support/programs.ts';
import { startApi } from './api.ts';

const ROOT = path.resolve(import.meta.dirname, '../..');

const read = (file) => fs.readFileSync(path.join(ROOT, file), 'utf8');

/** A database with some of everything that is measured. */
async function scrapeBusyWorld() {
  const fail = assign(() => JSON.parse('{'));
  const machine = createMachine({ initial: 'a', states: { a: { after: { 1000: { actions: fail } } } } });
  const api = await startApi({ machines: { machine } });
  const { call, world } = api;
  const lines = [
    'POLICY SET secret secret:* feed secret-feed dead-letter secret-dead',
    'XGROUP CREATE secret-feed secret-group 0 MKSTREAM',
    'SET secret:key v PX 1000',
    'HSETEX secret:hash PX 1000 FIELDS 2 a 1 b 2',
    'QPUSH secret:queue m TTL 1s',
    ...Array(3).fill('QPUSH secret:queue m'),
    'QPUSH secret:queue m DELAY 1h',
    'MACHINE START secret:machine machine',
    'JOB SET secret kind prune match none',
    'JOB RUN secret',
    'SAVE',
    'SECRET',
  ];
  for (const line of lines) await call(line);
  world.clock.jump(1040);
  await world.clock.advance(0);
  await call('XREADGROUP GROUP secret-group c COUNT 1 STREAMS secret-feed >');
  await call('QPOP secret:queue');
  const member = { id: 'a', host: 'h', port: 1, sequence: 0 };
  world.instance.cluster = {
    name: 'secret',
    self: member,
    owner: member,
    followers: [],
    isLinked: true,
    upload: { pendingMs: 2500 },
  };
  return { ...api, text: (await api.send('GET', '/metrics')).bytes.toString() };
}

test('the metrics count what has happened, with no name of a user in them', async () => {
  const { get, text, world } = await scrapeBusyWorld();
  const samples = Object.fromEntries(
    [...text.matchAll(/^ebbdb_(\S+) (\S+)$/gm)].map(([, name, value]) => [name, Number(value)]),
  );
  expect(samples).toMatchObject({
    'expired_total{kind="key"}': 1,
    'expired_total{kind="element"}': 2,
    'expired_total{kind="message"}': 1,
    'expiry_lateness_seconds_bucket{le="0.025"}': 0,
    'expiry_lateness_seconds_bucket{le="0.05"}': samples.expiry_lateness_seconds_count,
    expiry_lateness_seconds_sum: expect.closeTo(samples.expiry_lateness_seconds_count * 0.04),
    'commands_total{command="qpush"}': 5,
    'queue_messages{db="0",state="ready"}': 3,
    'queue_messages{db="0",state="delayed"}': 1,
    'queue_messages{db="0",state="inflight"}': 1,
    'queue_longest_messages{db="0"}': 2,
    'dead_letters{db="0"}': 1,
    'feed_lag_entries{db="0"}': 2,
    'feed_pending_entries{db="0"}': 1,
    'job_runs_total{result="done"}': 1,
    machines_failed: 1,
    cluster_upload_pending_seconds: 2.5,
    checkpoints_total: 1,
    journal_sync_seconds_count: world.engine.gate.sequence,
  });
  expect(samples.checkpoint_size_bytes).toBeGreaterThan(0);
  expect(text).not.toMatch(/secret/i);
  expect(await get('/api/status')).toMatchObject({
    expired: { keys: 1, elements: 2, messages: 1 },
    lateness: { maxMs: 40 },
  });
});

test('the manual lists exactly the metrics that there are, and the alerts use no others', async () => {
  const { text } = await scrapeBusyWorld();
  const names = [...text.matchAll(/^# TYPE (\S+)/gm)].map(([, name]) => name).sort();
  expect([...read('docs/metrics.md').matchAll(/^\| `(ebbdb_\w+)`/gm)].map(([, name]) => name).sort()).toEqual(names);
  for (const [name] of read('deploy/prometheus/alerts.yml').matchAll(/ebbdb_\w+(\{\w+="[^"]+"\})?/g))
    expect(text).toContain(`\n${name}`);
});

describe.skipIf(!canRun('promtool', '--version'))('promtool', () => {
  const promtool = (args, input) =>
    execFileSync('promtool', args, { cwd: ROOT, input, encoding: 'utf8', stdio: 'pipe' });

  test('finds no fault in the metrics', async () => {
    expect(promtool(['check', 'metrics'], (await scrapeBusyWorld()).text)).toBe('');
  });

  test('accepts the alert rules, each of which fires when it should and not before', () => {
    expect(promtool(['check', 'rules', 'deploy/prometheus/alerts.yml'])).toMatch(/SUCCESS/);
    expect(promtool(['test', 'rules', 'test/http/alerts.test.yml'])).toMatch(/SUCCESS/);
    for (const [, name] of read('deploy/prometheus/alerts.yml').matchAll(/alert: (\w+)/g)) {
      expect(read('test/http/alerts.test.yml')).toContain(name);
      expect(read('docs/metrics.md')).toContain(name);
    }
  });
});
