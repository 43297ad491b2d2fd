import { deleteKey } from '../../../engine/keyspace/key-effects.ts';
import { type Keyspace, MISSING } from '../../../engine/keyspace/keyspace.ts';
import { HEAP_BYTES } from '../../../memory/heap-costs.ts';
import { Slice } from '../../../memory/slice.ts';
import { HiddenState } from '../../../values/hidden/hidden-state.ts';
import { DROPPED_MESSAGES } from '../../../values/queue/counters.ts';
import { decodeTable, encodeTable } from '../../../values/queue/field-table.ts';
import { countsOf } from '../../../values/queue/glance.ts';
import type { QueueArguments } from './declaration.ts';
import { type Binding, Exchange, type ExchangeDefinition } from './exchange.ts';

const BUILT_IN = {
  'amq.direct': 'direct',
  'amq.fanout': 'fanout',
  'amq.topic': 'topic',
  'amq.headers': 'headers',
  'amq.match': 'headers',
} as const;

/** Every stored name begins with this prefix and the database's number. */
export const STORED_PREFIX = 'amqp:';

/** A binding's identity, which ignores the order of its arguments. The id is all that is stored of a binding. */
function idOf({ source, to, destination, key, arguments: table }: Binding): string {
  const sorted = encodeTable([...table].sort(([a], [b]) => (a < b ? -1 : 1)));
  return JSON.stringify([source, to, destination, key, sorted.toString('base64')]);
}

/**
 * Estimates a binding's heap use. The id contains all its text, and each word of a topic pattern may add a tree node.
 */
function heapBytesOf(id: string, { key, arguments: table }: Binding): number {
  const textBytes = id.length * (table.size === 0 ? 4 : HEAP_BYTES.parsedByte);
  return HEAP_BYTES.binding + key.split('.').length * HEAP_BYTES.bindingWord + textBytes;
}

function fromId(id: string): Binding {
  const [source, to, destination, key, table] = JSON.parse(id);
  return { source, to, destination, key, arguments: decodeTable(Buffer.from(table, 'base64')) };
}

/** One database's exchanges and bindings, and how its streams were declared. Each change is stored as it is made. */
export class Topology {
  /** Rises whenever a route may have changed, which invalidates cached routes. */
  version = 0;
  /** The estimated heap use of the bindings. */
  private bindingBytes = 0;
  /** The default exchange, whose name is empty, is not among them. */
  readonly exchanges = new Map<string, Exchange>();
  readonly streams = new Map<string, QueueArguments>();
  /** The bindings, by the name of their destination. */
  private readonly inbound = { queue: new Map<string, Set<Binding>>(), exchange: new Map<string, Set<Binding>>() };
  private readonly stored: HiddenState<unknown>;

  /** `saved` is the topology's stored state, as read at startup. */
  constructor(
    readonly db: Keyspace,
    saved: ReadonlyMap<string, unknown> = new Map(),
  ) {
    this.stored = new HiddenState(db.engine, `${STORED_PREFIX}${db.index}:`);
    const plain = { isDelayed: false, isDurable: true, isAutoDelete: false, isInternal: false };
    for (const [name, type] of Object.entries(BUILT_IN))
      this.exchanges.set(name, new Exchange(name, { ...plain, type }));
    const restore = (prefix: string, add: (name: string, value: unknown) => void): void => {
      for (const [name, value] of saved) if (name.startsWith(prefix)) add(name.slice(prefix.length), value);
    };
    restore('exchange:', (name, value) => this.exchanges.set(name, new Exchange(name, value as ExchangeDefinition)));
    restore('binding:', (id) => this.link(id, fromId(id)));
    restore('stream:', (name, value) => this.streams.set(name, value as QueueArguments));
  }

  get heapBytes(): number {
    return (this.exchanges.size + this.streams.size) * HEAP_BYTES.exchange + this.bindingBytes;
  }

  declareExchange(name: string, definition: ExchangeDefinition): void {
    this.stored.set(`exchange:${name}`, definition);
    this.exchanges.set(name, new Exchange(name, definition));
    this.version++;
  }

  declareStream(name: string, given: QueueArguments): void {
    this.stored.set(`stream:${name}`, given);
    this.streams.set(name, given);
  }

  /** Adds a binding. Its source and destination must exist. */
  bind(binding: Binding): void {
    const id = idOf(binding);
    if (this.has(binding)) return;
    this.stored.set(`binding:${id}`, true);
    this.link(id, binding);
  }

  has(binding: Binding): boolean {
    return this.exchanges.get(binding.source)?.bindings.has(idOf(binding)) === true;
  }

  unbind(binding: Binding): void {
    this.remove([binding], []);
  }

  /** Deletes the exchange, its bindings and the messages that it is delaying. */
  deleteExchange(exchange: Exchange): void {
    this.remove([], [exchange]);
  }

  /** Removes the bindings and the declaration of a queue or stream that is being deleted. */
  forgetQueue(name: string): void {
    if (this.streams.delete(name)) this.stored.set(`stream:${name}`, undefined);
    this.remove([...(this.inbound.queue.get(name) ?? [])], []);
  }

  /** Whether the queue or stream of this name is bound, or is a declared stream. */
  knows(name: string): boolean {
    return this.inbound.queue.has(name) || this.streams.has(name);
  }

  /** The names for which `knows` is true. */
  get queueNames(): string[] {
    return [...this.inbound.queue.keys(), ...this.streams.keys()];
  }

  /** The hidden queue where an exchange's messages wait for their delay. */
  delayKeyOf({ name }: Exchange): Slice {
    return Slice.of(`amqp-delayed:${this.db.index}:${name}`);
  }

  /**
   * Removes bindings and exchanges, and the auto-delete exchanges that this leaves unused. A loop, because a chain of
   * such exchanges could overflow the stack.
   */
  private remove(bindings: Binding[], exchanges: Exchange[]): void {
    while (bindings.length + exchanges.length > 0) {
      for (const binding of bindings.splice(0)) {
        const source = this.unlink(binding);
        if (source?.definition.isAutoDelete && source.bindings.size === 0) exchanges.push(source);
      }
      for (const exchange of exchanges.splice(0)) {
        for (const binding of [...exchange.bindings.values()]) this.unlink(binding);
        for (const binding of this.inbound.exchange.get(exchange.name) ?? []) bindings.push(binding);
        this.drop(exchange);
      }
    }
  }

  private drop(exchange: Exchange): void {
    const { hidden, stats } = this.db.engine;
    this.stored.set(`exchange:${exchange.name}`, undefined);
    this.exchanges.delete(exchange.name);
    this.version++;
    const delayed = hidden.stored(this.delayKeyOf(exchange));
    if (delayed === MISSING) return;
    stats.of(DROPPED_MESSAGES).undeliverable += countsOf(hidden, delayed).count;
    deleteKey(hidden, delayed);
  }

  private link(id: string, binding: Binding): void {
    const source = this.exchanges.get(binding.source) as Exchange;
    const inbound = this.inbound[binding.to];
    source.bindings.set(id, binding);
    source.matcher.add(binding);
    this.bindingBytes += heapBytesOf(id, binding);
    inbound.set(binding.destination, (inbound.get(binding.destination) ?? new Set()).add(binding));
    this.version++;
  }

  /**
   * Removes the binding that equals `like`. Returns its source exchange, or `undefined` if there was no such binding.
   */
  private unlink(like: Binding): Exchange | undefined {
    const id = idOf(like);
    const source = this.exchanges.get(like.source);
    const binding = source?.bindings.get(id);
    if (source === undefined || binding === undefined) return undefined;
    this.stored.set(`binding:${id}`, undefined);
    source.bindings.delete(id);
    source.matcher.delete(binding);
    this.bindingBytes -= heapBytesOf(id, binding);
    const others = this.inbound[binding.to].get(binding.destination);
    if (others?.delete(binding) && others.size === 0) this.inbound[binding.to].delete(binding.destination);
    this.version++;
    return source;
  }
}
