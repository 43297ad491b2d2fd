import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';

const NONE = '–';

export const whole = (value) => Math.round(value).toLocaleString('en-US');

/** What never happened within its wait is measured as Infinity. */
export const milliseconds = (value) =>
  Number.isFinite(value) ? `${value < 100 ? value.toFixed(1) : whole(value)} ms` : 'beyond the wait';

// A target says how it reads, and judges ebbdb's value.
export const atMost = (limit) => ({ text: (show) => `≤ ${show(limit)}`, isMet: (ours) => ours <= limit });
export const under = (limit) => ({ text: (show) => `< ${show(limit)}`, isMet: (ours) => ours < limit });
export const zero = { text: () => '0', isMet: (ours) => ours === 0 };
export const atLeastTimesPeer = (factor) => ({
  text: () => `≥ ${factor}×`,
  isMet: (ours, theirs) => ours >= factor * theirs,
});
export const atMostTimesPeer = (factor) => ({
  text: () => `≤ ${factor}×`,
  isMet: (ours, theirs) => ours <= factor * theirs,
});

/** One line of the table. The peer's value is undefined where it lacks the feature, and a target is optional. */
export function row(what, [ours, theirs], show, target) {
  const hasRatio = [ours, theirs].every((value) => Number.isFinite(value) && value > 0);
  return {
    what,
    ebbdb: show(ours),
    peer: theirs === undefined ? undefined : show(theirs),
    ratio: hasRatio ? `${Number((ours / theirs).toPrecision(3))}×` : undefined,
    target: target?.text(show),
    isMet: target?.isMet(ours, theirs),
  };
}

const line = (cells) => `| ${cells.map((cell) => cell ?? NONE).join(' | ')} |`;

const HEADS = ['what', 'ebbdb', 'peer', 'ratio', 'target', 'result'];

export const TABLE_HEAD = `${line(HEADS)}\n${line(HEADS.map(() => '---'))}`;

export function tableLine({ what, ebbdb, peer, ratio, target, isMet }) {
  return line([what, ebbdb, peer, ratio, target, target && (isMet ? 'met' : 'missed')]);
}

export function describeRun({ scale, rounds }) {
  const { version } = JSON.parse(fs.readFileSync(new URL('../package.json', import.meta.url)));
  const [, redisVersion] = execFileSync('redis-server', ['--version'], { encoding: 'utf8' }).match(/v=(\S+)/);
  const cores = `${os.availableParallelism()} ${os.arch()} cores (model: ${os.cpus()[0].model})`;
  const lines = [
    `Hardware: ${cores}, ${whole(os.totalmem() / 2 ** 30)} GiB of memory, ${os.type()} ${os.release()}`,
    `Versions: ebbdb ${version} on Node ${process.versions.node}, Redis ${redisVersion}`,
    `Settings: \`appendfsync always\` in both, throughput rounds: ${rounds}`,
  ];
  if (scale < 1) lines.push(`**Scaled to ${scale} of the data.** The targets are meant for the full size.`);
  return lines.map((line) => `- ${line}`).join('\n');
}

export const perSecond = (rate) => `${whole(rate)}/s`;
export const megabytes = (sizeBytes) => `${whole(sizeBytes / 1e6)} MB`;
export const times = (ratio) => `${ratio.toFixed(2)}×`;
export const atLeast = (limit) => ({ text: (show) => `≥ ${show(limit)}`, isMet: (ours) => ours >= limit });
