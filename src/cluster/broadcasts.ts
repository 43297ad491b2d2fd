import type { Cancel } from '../host/loop.ts';
import type { Backend, Channel } from './backend.ts';

/** Hears each broadcast that `parse` accepts. What it throws on is not a node's, and is ignored. */
export function broadcastsOn<Parsed>(
  backend: Backend,
  channel: Channel,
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
