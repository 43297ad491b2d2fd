import { Objm } from '@nats-io/obj';
import { describe, expect, onTestFinished, test } from 'vitest';
import { append } from '../../src/cluster/append.ts';
import { winLease } from '../../src/cluster/election.ts';
import { DeposedError, OutdatedError } from '../../src/cluster/failures.ts';
import { parseLease } from '../../src/cluster/lease.ts';
import { SharedJournal } from '../../src/cluster/shared-journal.ts';
import { eventually } from '../server/wire.ts';
import { hasNats, JOURNAL, openBackend, startOneNats, startThreeNats } from './nats.ts';
import { startProxy } from './proxy.ts';

const never = new AbortController().signal;

async function openJournal(backend, afterSequence = 0) {
  const journal = new SharedJournal(backend);
  const batches = [];
  const apply = (payload) => void batches.push(payload.length > 100 ? `${payload.length} bytes` : String(payload));
  onTestFinished(() => journal.close());
  await journal.recover(afterSequence, apply);
  return {
    journal,
    batches,
    append: (sequence, text) => journal.append(sequence, Buffer.from(text)),
    claim: () => journal.claim(apply, never),
    catchUp: () => backend.link.persist(() => journal.reader.catchUp(apply, true, never), never),
  };
}

/** `near` reaches NATS directly, and `far` through the proxy. */
async function twoNodes(settings) {
  const nats = await startOneNats();
  const proxy = await startProxy(nats.ports[0]);
  const [near, far] = [
    await openBackend(nats, { settings }),
    await openBackend(nats, { ports: [proxy.port], settings }),
  ];
  const holds = (count) => eventually(async () => expect((await nats.info()).state.last_seq).toBe(count));
  return { nats, proxy, near, far, holds };
}

describe.skipIf(!hasNats)('the journal on NATS', () => {
  test('of two writers at one place, exactly one goes on', async () => {
    const { near, far } = await twoNodes();
    for (let sequence = 1; sequence <= 20; sequence++) {
      const writers = [await openJournal(near, sequence - 1), await openJournal(far, sequence - 1)];
      const outcomes = await Promise.allSettled(writers.map((writer) => writer.append(sequence, 'the same bytes')));
      expect(outcomes.flatMap(({ reason }) => reason ?? [])).toEqual([expect.any(DeposedError)]);
    }
  });

  test('a claim takes what the last owner wrote, and ends its appends and its trimming', async () => {
    const { near, far } = await twoNodes();
    const [old, next] = [await openJournal(near), await openJournal(far)];
    await old.append(1, 'a');
    await next.claim();
    await expect(old.journal.trim(1)).rejects.toThrow(DeposedError);
    await expect(old.append(2, 'b')).rejects.toThrow(DeposedError);
    await next.append(2, 'c');
    expect([next.batches, (await openJournal(near)).batches]).toEqual([['a'], ['a', 'c']]);
  });

  test('names no checkpoint that the journal no longer goes on from', async () => {
    const { near, far } = await twoNodes();
    const [old, next] = [await openJournal(near), await openJournal(far)];
    for (let sequence = 1; sequence <= 5; sequence++) {
      await old.append(sequence, 'a');
      await next.catchUp();
      await old.journal.trim(sequence, Buffer.from('newer'));
    }
    await next.claim();
    const { position } = next.journal.reader;
    // As a follower it began a checkpoint after batch 1, which is finished only now.
    await expect(next.journal.trim(1, Buffer.from('older'))).rejects.toThrow(OutdatedError);
    await next.append(6, 'b');
    expect(next.journal.reader.position.imageIndex).toBe(position.imageIndex);
  });

  test('an empty node that sees a seed arrive has fallen behind, and has not diverged', async () => {
    const { near, far } = await twoNodes();
    const empty = await openJournal(far);
    await new SharedJournal(near).seed({ cluster: 1, sequence: 7, term: 1 }, Buffer.from('image'));
    await expect(empty.catchUp()).rejects.toThrow(OutdatedError);
  });

  test("a chunk's place is not its own if another upload has the same bytes there, or has left a hole", async () => {
    const { chunks: log, link } = (await twoNodes()).near;
    const bytes = Buffer.from('one segment on two nodes');
    const put = (index, id) => append(link, { log, index, message: { topic: `C.${id}`, bytes }, signal: never });
    expect([await put(1, 'old'), await put(1, 'new')]).toEqual([true, false]);
    await log.removeTopic('C.garbage');
    expect(await put(2, 'new')).toBe(false);
  });

  test('an append whose answer was lost is found in the log, and is there once', async () => {
    const { proxy, near, far, holds } = await twoNodes();
    const writer = await openJournal(far);
    proxy.deafen();
    const appended = writer.append(1, 'a');
    await holds(1);
    proxy.heal();
    await appended;
    await writer.append(2, 'b');
    expect((await openJournal(near)).batches).toEqual(['a', 'b']);
  });

  test("an unanswered append whose place holds another's message has failed", async () => {
    const { proxy, near, far } = await twoNodes();
    const writer = await openJournal(far);
    proxy.cut();
    const appended = writer.append(1, 'a');
    await (await openJournal(near)).append(1, 'a');
    proxy.heal();
    await expect(appended).rejects.toThrow('another node has written');
  });

  test('an append that NATS never takes fails after journal-timeout', async () => {
    const { proxy, far } = await twoNodes({ 'journal-timeout': '1s' });
    const writer = await openJournal(far);
    proxy.cut();
    await expect(writer.append(1, 'a')).rejects.toThrow(/^CLUSTERDOWN .*not taken a write for 1000 ms/);
  });

  test('no reader sees part of a large batch whose writer was replaced', async () => {
    const { proxy, near, far, holds } = await twoNodes();
    const [old, follower] = [await openJournal(far), await openJournal(near)];
    await old.append(1, 'x'.repeat(1_200_000));
    proxy.deafen();
    const unfinished = old.append(2, 'y'.repeat(1_200_000));
    await holds(4);
    await follower.catchUp();
    const next = await openJournal(near, 1);
    await next.claim();
    await next.append(2, 'z'.repeat(600_000));
    proxy.heal();
    await expect(unfinished).rejects.toThrow(DeposedError);
    await follower.catchUp();
    expect(follower.batches).toEqual(['1200000 bytes', '600000 bytes']);
    expect((await openJournal(near)).batches).toEqual(follower.batches);
  });

  test('a reader gets what it missed while cut off, or learns that it has been trimmed', async () => {
    const { proxy, near, far } = await twoNodes();
    const [writer, follower] = [await openJournal(near), await openJournal(far)];
    const texts = Array.from({ length: 300 }, (_, index) => String(index));
    proxy.deafen();
    for (const [index, text] of texts.entries()) await writer.append(index + 1, text);
    proxy.heal();
    await follower.catchUp();
    expect(follower.batches).toEqual(texts);
    proxy.deafen();
    for (let sequence = 301; sequence < 305; sequence++) {
      await writer.append(sequence, 'more');
      await writer.journal.trim(sequence);
    }
    proxy.heal();
    await expect(follower.catchUp()).rejects.toThrow(OutdatedError);
  });

  test("a message that is not ebbdb's stops a reader", async () => {
    const { nats, near } = await twoNodes();
    await nats.ask((manager) => manager.jetstream().publish(`${near.journal.prefix}0`, 'x'.repeat(100)));
    await expect(openJournal(near)).rejects.toThrow("message 1 of the journal on NATS is damaged, or is not ebbdb's");
  });

  test('a stream that drops messages by itself, or has too few replicas, is refused', async () => {
    const { nats } = await twoNodes();
    await expect(openBackend(nats, { settings: { 'journal-replicas': '3' } })).rejects.toThrow('has 1 of the 3');
    await nats.ask(({ streams }) => streams.update(JOURNAL, { max_age: 3600e9 }));
    await expect(openBackend(nats)).rejects.toThrow('is set to drop messages by itself');
  });

  test("what is kept after a trim outlasts a crash of every server, and NATS's client reads the objects", async () => {
    const nats = await startThreeNats();
    const backend = await openBackend(nats);
    const [writer, store] = [await openJournal(backend), backend.objects];
    for (let sequence = 1; sequence <= 8; sequence++) {
      await writer.append(sequence, String(sequence));
      await writer.journal.trim(sequence - 1);
    }
    const bytes = Buffer.alloc(1_200_000, 'abcdefg');
    const put = (label) => backend.link.persist(() => store.put(label, [bytes], never), never);
    const [, kept] = [await put('old'), await put('kept')];
    for (const garbage of await store.allBut([kept])) await backend.link.persist(() => store.remove(garbage), never);
    await Promise.all([nats.leader(), nats.leader(backend.chunks.name)]);
    await Promise.all(nats.servers.map((server) => server.kill().then(server.start)));
    expect((await openJournal(backend, 7)).batches).toEqual(['8']);
    await expect(openJournal(backend)).rejects.toThrow(OutdatedError);
    expect((await nats.info(backend.chunks.name)).state.messages).toBe(kept.chunkCount + 1);
    const read = await eventually(() =>
      nats.ask(async (_, connection) => (await new Objm(connection).open(backend.objects.name)).getBlob(kept.name)),
    );
    expect(bytes.equals(read)).toBe(true);
  });
});

describe.skipIf(!hasNats)('the lease', () => {
  const candidate = { isReady: () => true, isFirst: () => true, yields: () => false, takeoverMs: () => 0, saw() {} };

  test('is no longer sure by the time another node has it', async () => {
    const { proxy, near, far } = await twoNodes({ 'journal-lease': '500ms' });
    const first = await winLease(far, candidate, never);
    proxy.deafen();
    const second = await winLease(near, candidate, never);
    expect(first.isSure()).toBe(false);
    proxy.heal();
    await eventually(() => expect(first.signal.reason?.reason).toBe('another node has taken the lease'));
    await second.release();
  });

  test('is timed from the first sending of a renewal, and outlasts a renewal whose answer was lost', async () => {
    const { nats, proxy, far } = await twoNodes({ 'journal-lease': '500ms' });
    const lease = await winLease(far, candidate, never);
    await new Promise((resolve) => (lease.onRenewed = resolve));
    proxy.deafen();
    await eventually(async () => expect((await nats.info(far.lease.name)).state.last_seq).toBe(3));
    await new Promise((resolve) => far.link.host.loop.after(510, resolve));
    const wasSure = new Promise((resolve) => (lease.onRenewed = () => resolve(lease.isSure())));
    proxy.heal();
    expect(await wasSure).toBe(false);
    await eventually(() => expect(lease.isSure()).toBe(true));
    await lease.release();
  });

  test('asks for the time to take over until it has an owner, and for more after a holder that never had one', async () => {
    const { proxy, near, far } = await twoNodes({ 'journal-lease': '500ms' });
    const askedMs = async () => parseLease((await near.lease.readLast('lease')).bytes).durationMs;
    const slow = { ...candidate, takeoverMs: () => 100 };
    const first = await winLease(far, slow, never);
    expect(await askedMs()).toBe(600);
    proxy.cut();
    const second = await winLease(near, slow, never);
    expect(await askedMs()).toBe(500 + 2 * 600);
    second.describeOwner = () => ({ id: 'second' });
    await eventually(async () => expect(await askedMs()).toBe(500));
    proxy.heal();
    await Promise.all([first.release(), second.release()]);
  });

  test('is not waited out once it has been given up', async () => {
    const { near, far } = await twoNodes({ 'journal-lease': '1m' });
    await (await winLease(far, candidate, never)).release();
    await (await winLease(near, candidate, AbortSignal.timeout(50_000))).release();
  });
});
