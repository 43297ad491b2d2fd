// Sessions that end after 30 idle minutes. Run it with `node examples/sessions.js`.
// A manual clock makes the hour pass at once. An application would open { dir: './data' } without one.
import { ManualClock, open } from 'ebbdb';

const clock = new ManualClock();
const db = await open({ inMemory: true, clock, settings: { 'notify-keyspace-events': 'Ex' } });
const endings = await db.subscribe('__keyevent@0__:expired');

async function reportEndings() {
  for await (const { message: key } of endings) console.log(`${key} ended`);
}

async function signIn(user) {
  await db.set(`session:${user}`, JSON.stringify({ user }), { ttl: '30m' });
  console.log(`${user} signed in`);
}

const reported = reportEndings();
await signIn('ada');
await signIn('grace');

// Ada comes back after 20 minutes, which starts her 30 again.
await clock.advance('20m');
await db.expire('session:ada', '30m');
await clock.advance('40m');

await db.close();
await reported;
