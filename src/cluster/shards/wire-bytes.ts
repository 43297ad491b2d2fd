import { Slice } from '../../memory/slice.ts';

/** A copy to send to another shard. The slice's own bytes may change before the request leaves. */
export const toWire = (slice: Slice): Uint8Array => new Uint8Array(slice.view());

export const fromWire = ({ buffer, byteOffset, byteLength }: Uint8Array): Slice =>
  Slice.of(Buffer.from(buffer, byteOffset, byteLength));
