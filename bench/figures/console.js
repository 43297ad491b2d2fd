// The server holds 10,000,000 keys, and half of them have a lifetime. For each page of the console, the requests that
// the page makes when it opens are sent together. The figure is the longest time until the first line of an answer.
//
// Then a forecast, a search for leaks and a policy preview each run to their end, and their counts are checked. The
// second client of `mass-keys` runs throughout.

import { KEY, NUMBER, numbered, SET_LONG_LIVED, VALUE } from '../dataset.js';
import { load } from '../loader.js';
import { OTHER_CLIENT, whileProbing } from '../probe.js';
import { atMost, milliseconds, row, whole } from '../report.js';
import { freePort, startEbbdb } from '../servers.js';
import { maximum, quantile } from '../statistics.js';

const COUNT = 10_000_000;

/** What each of the console's pages asks for as it opens, all at once. */
const PAGES = {
  Overview: ['/api/status', '/api/forecast', '/api/expiring'],
  Leaks: ['/api/leaks'],
  Keys: ['/api/keys', '/api/keys?match=*nowhere*', `/api/keys/${numbered(KEY, 0)}`],
  Streams: ['/api/streams', '/api/streams/events/entries?last=50&follow=true'],
  Queues: ['/api/queues', '/api/queues/work/messages'],
  Jobs: ['/api/jobs'],
  Machines: ['/api/machines'],
};

const PREVIEW = {
  method: 'POST',
  headers: { 'content-type': 'application/json' },
  body: JSON.stringify({ pattern: 'leak:*', ttl: '1d' }),
};

/** The lines of an answer as they come. Leaving the loop closes the request. */
async function* linesOf(url, options) {
  const response = await fetch(url, options);
  let rest = '';
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const lines = (rest + text).split('\n');
    rest = lines.pop();
    for (const line of lines.filter(Boolean).map((each) => JSON.parse(each))) {
      if (line.error !== undefined) throw new Error(`${url}: ${line.error.message}`);
      yield line;
    }
  }
}

async function timed(work) {
  const startedMs = performance.now();
  return { result: await work(), elapsedMs: performance.now() - startedMs };
}

async function firstLineMs(url, options) {
  const lines = linesOf(url, options);
  const { result, elapsedMs } = await timed(() => lines.next());
  await lines.return();
  if (result.done) throw new Error(`${url} answered nothing`);
  return elapsedMs;
}

async function lastLine(url, options) {
  let last;
  for await (const line of linesOf(url, options)) last = line;
  return last;
}

/** Half of the keys have a lifetime. Nothing else is asked for before the pages are, so the server's code is cold. */
export async function consolePages({ scratch, scaled }) {
  const port = await freePort();
  const server = await startEbbdb(scratch, '--http-port', port);
  const base = `http://127.0.0.1:${port}`;
  const half = scaled(COUNT / 2);
  await load(server, half, SET_LONG_LIVED);
  await load(server, half, { words: ['SET', `leak:${NUMBER}`, VALUE], reply: '+OK\r\n' });
  await server.client.call('XADD', 'events', '*', 'field', VALUE);
  await server.client.call('QPUSH', 'work', VALUE);
  await server.settle();
  await fetch(`${base}/healthz`);
  const keys = `${whole(2 * half)} keys`;
  const probed = (work) => whileProbing(server, { steps: OTHER_CLIENT }, work);
  const p99Row = (what, roundTripsMs) =>
    row(`${what}: another client's p99`, [quantile(roundTripsMs, 0.99)], milliseconds, atMost(10));

  const rows = [];
  const opening = await probed(async () => {
    for (const [page, paths] of Object.entries(PAGES)) {
      const slowestMs = maximum(await Promise.all(paths.map((path) => firstLineMs(base + path))));
      rows.push(row(`${keys}: first answers for ${page}`, [slowestMs], milliseconds, atMost(1000)));
    }
    const previewMs = await firstLineMs(`${base}/api/policies/fix/preview`, PREVIEW);
    rows.push(row(`${keys}: first answer of a policy's preview`, [previewMs], milliseconds, atMost(1000)));
  });
  rows.push(p99Row(`${keys}, while those pages open`, opening.roundTripsMs));

  const scans = [
    ['forecast', '/api/forecast', undefined, ({ horizons }) => horizons.month.keys[0]],
    ['search for leaks', '/api/leaks', undefined, ({ rows: [first] }) => first.keys],
    ['preview', '/api/policies/fix/preview', PREVIEW, (line) => line.keys],
  ];
  for (const [name, path, options, countOf] of scans) {
    const { result, roundTripsMs } = await probed(() => timed(() => lastLine(base + path, options)));
    server.expect(`the count of the ${name}`, countOf(result.result), half);
    rows.push(row(`${keys}, a whole ${name}: done in`, [result.elapsedMs], milliseconds));
    rows.push(p99Row(`${keys}, a whole ${name}`, roundTripsMs));
  }
  await server.expectKeys(2 * half + 3, half);
  return rows;
}
