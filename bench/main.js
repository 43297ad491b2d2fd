import { constants } from 'node:os';
import { Command, InvalidArgumentError, Option } from 'commander';
import { families } from './figures/index.js';
import { writeResults } from './page.js';
import { findPeers, PEERS } from './peers.js';
import { stolenMs } from './process-usage.js';
import { cellsOf, describeRun, TABLE_HEAD, tableLine } from './report.js';
import { Scratch } from './scratch.js';
import { startServers } from './servers.js';

/** From here on, waits for a core show in the figures. */
const NOTED_STOLEN_SHARE = 0.02;

const FAILED = { what: 'the run', ebbdb: 'not measured', target: 'a run that passes its checks', isMet: false };

const accepting = (isValid, rule) => (text) => {
  if (!isValid(Number(text))) throw new InvalidArgumentError(rule);
  return Number(text);
};
const fraction = accepting((value) => value > 0 && value <= 1, 'It must be above 0, and at most 1.');
const positive = accepting((value) => Number.isInteger(value) && value > 0, 'It must be a whole number above 0.');

/** A family that fails is reported, and the others still run. Returns no rows for such a family. */
async function measure(name, scratch, { scale, rounds, peers }) {
  console.error(`measuring ${name}`);
  const [startMs, stolenBeforeMs] = [performance.now(), stolenMs()];
  try {
    const servers = await startServers(scratch, peers);
    const scaled = (count) => Math.ceil(count * scale);
    return await families[name]({ servers, scratch, scaled, rounds, peers });
  } catch (error) {
    console.error(`${name} failed: ${error.message}`);
    process.exitCode = 1;
    return undefined;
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
  const peers = findPeers(options.peer === undefined ? Object.keys(PEERS) : [options.peer]);
  const description = describeRun({ ...options, peers });
  console.log(`${description}\n\n${TABLE_HEAD}`);
  const scratch = new Scratch();
  process.on('exit', () => scratch.clear());
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => process.exit(128 + constants.signals[signal]));
  }
  for (const name of names.length > 0 ? names : Object.keys(families)) {
    const rows = await measure(name, scratch, { ...options, peers });
    const cells = cellsOf(name, rows ?? [FAILED]);
    console.log(cells.map(tableLine).join('\n'));
    if (options.write && rows !== undefined) writeResults(cells, description);
  }
}

await new Command('npm run bench --')
  .description('Measures the built ebbdb beside the better of Valkey and Redis.')
  .argument('[name...]', `any of ${Object.keys(families).join(', ')} (default: all)`)
  .option('--scale <fraction>', 'shrinks the data, for a quick try', fraction, 1)
  .option('--rounds <n>', 'measured rounds of each throughput figure', positive, 3)
  .addOption(new Option('--peer <name>', 'measures only this peer, which is quicker').choices(Object.keys(PEERS)))
  .option('--write', 'also puts the rows into docs/performance.md')
  .showHelpAfterError()
  .action(run)
  .parseAsync()
  .catch((error) => {
    console.error(`error: ${error.message}`);
    process.exitCode = 1;
  });
