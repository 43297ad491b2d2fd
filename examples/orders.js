// Cancels an order that is unpaid after 30 days, across a restart. Run it with `node examples/orders.js`.
// A manual clock makes the time pass at once. An application would leave it out.
import { mkdtemp, rm } from 'node:fs/promises';
import os from 'node:os';
import path from 'node:path';
import { ManualClock, open } from 'ebbdb';
import { order } from './order-machine.js';

const dir = await mkdtemp(path.join(os.tmpdir(), 'orders-'));
const clock = new ManualClock(Date.UTC(2027, 0, 1));
const day = (time) => new Date(time).toISOString().slice(0, 10);

let db = await open({ dir, clock, machines: { order } });
await db.machines.start('order:1', 'order', { customer: 'ada', total: 40 });
await db.machines.start('order:2', 'order', { customer: 'grace', total: 25 });
await db.machines.send('order:1', { type: 'PAY', card: 'good' });
await clock.advance('1d');
await db.machines.send('order:2', { type: 'PAY', card: 'declined' });
await clock.advance('1d');
await db.close();

// Both of Grace's timers fall due while nothing is running. They fire in order, each as of its own deadline.
await clock.advance('40d');
db = await open({ dir, clock, machines: { order } });
for (const { time, event, value } of await db.machines.history('order:2'))
  console.log(day(time), event.type, JSON.stringify(value));

const { timers } = await db.machines.at('order:2', { time: Date.UTC(2027, 0, 15) });
console.log(`on 2027-01-15 it was to be cancelled on ${day(timers[0].deadline)}`);

await db.close();
await rm(dir, { recursive: true });
