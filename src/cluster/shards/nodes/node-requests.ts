import type { Cancel } from '../../../host/loop.ts';
import { ByteReader } from '../../../memory/byte-reader.ts';
import { ByteWriter } from '../../../memory/byte-writer.ts';
import { Slice } from '../../../memory/slice.ts';
import type { FleetBackend } from '../../backend.ts';
import { broadcastsOn } from '../../broadcasts.ts';

// Carries requests between the shards of different nodes. A request or a response may be larger than a message of the store,
// and a request may take minutes, as ERASE does. docs/formats/cluster.md has the bytes.

/** The error of a request that the other node has not passed to any shard, so that it can be sent elsewhere. */
export const NOT_THE_OWNER = 'the node does not own that shard';

/** While a request is unanswered, its sender sends a `probe` now and then. The answer is `working`, or an `error`. */
const KINDS = ['request', 'response', 'error', 'probe', 'working'] as const;
type Kind = (typeof KINDS)[number];

const PROBE_MS = 500;
/** A request fails after this long without any sign of its receiver, and half a message is dropped after this long. */
const SILENT_MS = 3000;
/** A request that comes again within this time does not run again. */
const REMEMBERED_MS = 10_000;
/** Room for the fields before a piece's bytes. */
const HEADER_BYTES = 128;
const NOTHING = Buffer.alloc(0);

interface Piece {
  readonly kind: Kind;
  /** The id of the node that has sent the piece. */
  readonly from: string;
  /** The number that the request's sender gave it. */
  readonly number: number;
  readonly shard: number;
  readonly sizeBytes: number;
  readonly offset: number;
  readonly bytes: Buffer;
}

interface Asked {
  readonly to: string;
  readonly settle: (outcome: Uint8Array | Error) => void;
  heardAtMs: number;
}

function parsePiece(bytes: Buffer): Piece {
  const input = new ByteReader(Slice.of(bytes));
  const [kind, from] = [KINDS[input.byte()], input.slice().toString()];
  const [number, shard, sizeBytes, offset] = [input.varint(), input.varint(), input.varint(), input.varint()];
  if (kind === undefined || !/^\w+$/.test(from)) throw new Error('not a piece');
  return { kind, from, number, shard, sizeBytes, offset, bytes: bytes.subarray(input.position) };
}

export class NodeRequests {
  private lastNumber = 0;
  private readonly asked = new Map<number, Asked>();
  /** The messages of which some pieces have come, by kind, sender and number. */
  private readonly partial = new Map<string, { readonly pieces: Buffer[]; sizeBytes: number; atMs: number }>();
  /** The requests that have come, by sender and number, each with when its response was sent. */
  private readonly served = new Map<string, number>();
  private readonly stopListening: Cancel;
  private cancelTick: Cancel | undefined = undefined;

  constructor(
    private readonly backend: FleetBackend,
    private readonly id: string,
    private readonly serve: (shard: number, request: Uint8Array) => Promise<Uint8Array>,
  ) {
    this.stopListening = broadcastsOn(backend, `to.${id}`, parsePiece, (piece) => this.hear(piece));
  }

  /** `to` is the id of a node. */
  request(to: string, shard: number, bytes: Uint8Array): Promise<Uint8Array> {
    const number = ++this.lastNumber;
    return new Promise((resolve, reject) => {
      const settle = (outcome: Uint8Array | Error): void => {
        this.asked.delete(number);
        if (outcome instanceof Error) reject(outcome);
        else resolve(outcome);
      };
      const asked = { to, settle, heardAtMs: Infinity };
      this.asked.set(number, asked);
      void this.send(to, 'request', number, bytes, shard).then(() => (asked.heardAtMs = this.nowMs));
      this.tickSoon();
    });
  }

  close(): void {
    this.stopListening();
    this.cancelTick?.();
    for (const { settle } of this.asked.values()) settle(new Error('the node is stopping'));
  }

  private get nowMs(): number {
    return this.backend.link.host.loop.elapsedMs();
  }

  private async send(to: string, kind: Kind, number: number, bytes: Uint8Array = NOTHING, shard = 0): Promise<void> {
    const { backend } = this;
    const whole = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    const stepBytes = backend.pieceBytes - HEADER_BYTES;
    for (let offset = 0; offset === 0 || offset < whole.length; offset += stepBytes) {
      const out = new ByteWriter().byte(KINDS.indexOf(kind)).slice(Slice.of(this.id));
      out.varint(number).varint(shard).varint(whole.length).varint(offset);
      await backend.broadcast(`to.${to}`, out.raw(Slice.of(whole.subarray(offset, offset + stepBytes))).view());
    }
  }

  private hear(piece: Piece): void {
    const { from, kind, number } = piece;
    if (kind === 'probe') {
      const isWorking = this.served.get(`${from} ${number}`) === Infinity;
      void this.send(
        from,
        isWorking ? 'working' : 'error',
        number,
        Buffer.from(isWorking ? '' : 'a message between nodes was lost'),
      );
      return;
    }
    const asked = kind === 'request' ? undefined : this.asked.get(number);
    if (asked !== undefined) asked.heardAtMs = this.nowMs;
    const bytes = kind === 'working' ? undefined : this.join(piece);
    if (bytes === undefined) return;
    if (kind === 'request') void this.answer(piece, bytes);
    else asked?.settle(kind === 'error' ? new Error(bytes.toString()) : bytes);
  }

  /** Returns the message that the piece completes. A message that has lost a piece is never completed. */
  private join({ bytes, from, kind, number, offset, sizeBytes }: Piece): Buffer | undefined {
    if (bytes.length === sizeBytes) return bytes;
    const name = `${kind} ${from} ${number}`;
    const partial = this.partial.get(name) ?? { pieces: [], sizeBytes: 0, atMs: 0 };
    if (offset !== partial.sizeBytes) return undefined;
    partial.pieces.push(bytes);
    partial.sizeBytes += bytes.length;
    partial.atMs = this.nowMs;
    this.partial.set(name, partial);
    this.tickSoon();
    if (partial.sizeBytes < sizeBytes) return undefined;
    this.partial.delete(name);
    return Buffer.concat(partial.pieces);
  }

  private async answer({ from, number, shard }: Piece, request: Buffer): Promise<void> {
    const name = `${from} ${number}`;
    if (this.served.has(name)) return;
    this.served.set(name, Infinity);
    await this.serve(shard, request).then(
      (response) => this.send(from, 'response', number, response),
      (error: Error) => this.send(from, 'error', number, Buffer.from(error.message)),
    );
    this.served.set(name, this.nowMs);
    this.tickSoon();
  }

  private tickSoon(): void {
    this.cancelTick ??= this.backend.link.host.loop.after(PROBE_MS, () => {
      this.cancelTick = undefined;
      this.tick();
      if (this.asked.size + this.partial.size + this.served.size > 0) this.tickSoon();
    });
  }

  private tick(): void {
    const { nowMs } = this;
    for (const [number, { heardAtMs, settle, to }] of this.asked) {
      if (nowMs > heardAtMs + SILENT_MS) settle(new Error('the node that owns the shard does not answer'));
      else if (nowMs > heardAtMs + PROBE_MS / 2) void this.send(to, 'probe', number);
    }
    for (const [name, { atMs }] of this.partial) if (nowMs > atMs + SILENT_MS) this.partial.delete(name);
    for (const [name, atMs] of this.served) if (nowMs > atMs + REMEMBERED_MS) this.served.delete(name);
  }
}
