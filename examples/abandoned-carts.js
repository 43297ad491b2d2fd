// Reminds whoever leaves a cart alone for an hour. Run it with `node examples/abandoned-carts.js`.
// A manual clock makes the time pass at once. An application would open { dir: './data' } without one.
import { ManualClock, open } from 'ebbdb';

const clock = new ManualClock();
const db = await open({ inMemory: true, clock });
await db.policies.set('carts', 'cart:*', { ttl: '1h', feed: 'abandoned' });

await db.hset('cart:ada', { socks: 2 });
await db.hset('cart:grace', { hat: 1, gloves: 2 });
await db.hset('cart:linus', { coat: 1 });

// Ada buys hers, and a cart that is deleted is not in the feed. Linus adds to his, which starts its hour again.
await clock.advance('40m');
await db.del('cart:ada');
await db.hset('cart:linus', { scarf: 1 });
await clock.advance('2h');

// The mailer starts only now, and has missed nothing. In an application, its loop would go on for good.
let left = await db.stream('abandoned').length();
for await (const { key, items, ack } of db.feed('abandoned', { group: 'mailer' })) {
  const contents = Object.entries(items).map(([product, count]) => `${product} (${count})`);
  console.log(`To ${key.slice('cart:'.length)}: you left ${contents.sort().join(' and ')} in your cart`);
  await ack();
  if (--left === 0) break;
}

await db.close();
