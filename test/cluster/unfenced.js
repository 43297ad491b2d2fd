import { register } from 'node:module';
import { isMainThread } from 'node:worker_threads';

// Imported before ebbdb, this takes fencing away as the code is loaded: every append succeeds, and no lease runs out at the gate.

const REMOVALS = {
  NatsStream:
    'NatsStream.prototype.tryAppend = async function (_, message) { await this.publish(message); return true; };',
  Lease: 'Lease.prototype.isSure = () => true;',
};

export async function load(url, context, next) {
  const loaded = await next(url, context);
  if (!url.includes('/dist/') || url.includes('/node_modules/')) return loaded;
  const source = String(loaded.source);
  const removals = Object.entries(REMOVALS).filter(([name]) => new RegExp(`^var ${name} = class`, 'm').test(source));
  return { ...loaded, source: [source, ...removals.map(([, code]) => code)].join('\n') };
}

if (isMainThread) register(import.meta.url);
