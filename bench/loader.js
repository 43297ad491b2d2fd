import net from 'node:net';
import { HOST, REPLY_TIMEOUT_MS } from './client.js';
import { NUMBER } from './dataset.js';

// Enough in flight to share each sync, and so few that another client waits behind a few milliseconds of work.
const CONNECTION_COUNT = 4;
const PIPELINE_LENGTH = 250;

const ZERO = '0'.charCodeAt(0);

/** Gives the bytes of a pipeline by changing only the digits in one buffer, which each call reuses. */
function pipelineMaker(words) {
  const command = `*${words.length}\r\n${words.map((word) => `$${String(word).length}\r\n${word}\r\n`).join('')}`;
  const offsets = [...command.matchAll(NUMBER)].map(({ index }) => index);
  const bytes = Buffer.from(command.repeat(PIPELINE_LENGTH), 'latin1');
  return (first, count) => {
    for (let index = 0; index < count; index++) {
      for (const offset of offsets) {
        const start = index * command.length + offset;
        for (let at = start + NUMBER.length - 1, rest = first + index; at >= start; at--) {
          bytes[at] = ZERO + (rest % 10);
          rest = Math.floor(rest / 10);
        }
      }
    }
    return bytes.subarray(0, count * command.length);
  };
}

/** Sends the command for each number below `count`, in place of NUMBER. Each must get exactly `reply`. */
export async function load(server, count, { words, reply }) {
  const replies = Buffer.from(reply.repeat(PIPELINE_LENGTH));
  let sentCount = 0;

  async function drive() {
    const pipeline = pipelineMaker(words);
    const socket = net.connect({ port: server.port, host: HOST, noDelay: true });
    socket.setTimeout(REPLY_TIMEOUT_MS, () => socket.destroy(new Error(`${server.name} does not answer`)));
    const sendNext = () => {
      const length = Math.min(PIPELINE_LENGTH, count - sentCount);
      socket.write(pipeline(sentCount, length));
      sentCount += length;
      return replies.subarray(0, length * reply.length);
    };
    let awaited = sendNext();
    for await (const chunk of socket) {
      if (!chunk.equals(awaited.subarray(0, chunk.length))) {
        const stray = chunk.toString().replaceAll(reply, '').slice(0, 100);
        throw new Error(`${server.name} answered ${words[0]} with ${JSON.stringify(stray)}`);
      }
      awaited = awaited.subarray(chunk.length);
      if (awaited.length > 0) continue;
      if (sentCount === count) return;
      awaited = sendNext();
    }
    throw new Error(`${server.name} closed the connection`);
  }

  await Promise.all(Array.from({ length: Math.min(CONNECTION_COUNT, Math.ceil(count / PIPELINE_LENGTH)) }, drive));
}
