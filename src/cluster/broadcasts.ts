import type { Cancel } from '../host/loop.ts';
import type { Messenger } from './backend.ts';

/** Listens on a channel. A broadcast that makes `parse` throw did not come from an ebbdb node, and is ignored. */
export function broadcastsOn<Name extends string, Parsed>(
  backend: Messenger<Name>,
  channel: Name,
  parse: (bytes: Buffer) => Parsed,
  hear: (parsed: Parsed) => void,
): Cancel {
  return backend.onBroadcast(channel, (bytes) => {
    let parsed: Parsed;
    try {
      parsed = parse(bytes);
    } catch {
      return;
    }
    hear(parsed);
  });
}
