import { constants } from 'node:os';
import { Command, InvalidArgumentError } from 'commander';
import { families } from './figures/index.js';
import { stolenMs } from './process-usage.js';
import { describeRun, TABLE_HEAD, tableLine } from './report.js';
import { Scratch } from './scratch.js';
import { startServers } from './servers.js';

/** From here on, waits for a core show in the figures. */
const NOTED_STOLEN_SHARE = 0.02;

const accepting = (isValid, rule) => (text) => {
  if (!isValid(Number(text))) throw new InvalidArgumentError(rule);
  return Number(text);
};
const fraction = accepting((value) => value > 0 && value <= 1, 'It must be above 0, and at most 1.');
const positive = accepting((value) => Number.isInteger(value) && value > 0, 'It must be a whole number above 0.');

/** A family that fails is reported, and the others still run. */
async function measure(name, scratch, { scale, rounds }) {
  console.error(`measuring ${name}`);
  const [startMs, stolenBeforeMs] = [performance.now(), stolenMs()];
  try {
    const servers = await startServers(scratch);
    const scaled = (count) => Math.ceil(count * scale);
    return await families[name]({ servers, scratch, scaled, rounds });
  } catch (error) {
    console.error(`${name} failed: ${error.message}`);
    process.exitCode = 1;
    return [{ what: name, ebbdb: 'not measured', target: 'a run that passes its checks', isMet: false }];
  } finally {
    await scratch.clear();
    const stolenShare = (stolenMs() - stolenBeforeMs) / (performance.now() - startMs);
    if (stolenShare >= NOTED_STOLEN_SHARE)
      console.error(`${name} was disturbed: the machine's host took ${Math.round(stolenShare * 100)}% of a core`);
  }
}

async function run(names, options, program) {
  const unknown = names.find((name) => !Object.hasOwn(families, name));
  if (unknown !== undefined) program.error(`error: there is no benchmark '${unknown}'`);
  console.log(`${describeRun(options)}\n\n${TABLE_HEAD}`);
  const scratch = new Scratch();
  process.on('exit', () => scratch.clear());
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => process.exit(128 + constants.signals[signal]));
  }
  for (const name of names.length > 0 ? names : Object.keys(families)) {
    for (const row of await measure(name, scratch, options)) console.log(tableLine(row));
  }
}

await new Command('npm run bench --')
  .description('Measures the built ebbdb beside the redis-server on PATH.')
  .argument('[name...]', `any of ${Object.keys(families).join(', ')} (default: all)`)
  .option('--scale <fraction>', 'shrinks the data, for a quick try', fraction, 1)
  .option('--rounds <n>', 'measured rounds of each throughput figure', positive, 3)
  .showHelpAfterError()
  .action(run)
  .parseAsync()
  .catch((error) => {
    console.error(`error: ${error.message}`);
    process.exitCode = 1;
  });
