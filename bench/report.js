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

/** A row in which less is better. `values` has a value for each of `servers`, and the peer is the one with the least. */
export function rowBeside(servers, what, [ours, ...theirs], show, target) {
  const least = Math.min(...theirs.filter((value) => value !== undefined));
  const best = theirs.indexOf(least);
  if (best < 0) return row(what, [ours], show, target);
  return { ...row(what, [ours, least], show, target), peer: `${servers[1 + best].name}: ${show(least)}` };
}

/** A round that is shorter than the kernel's tick shows no CPU time. */
const cpuTime = (us) => (us > 0 ? `${us < 100 ? us.toPrecision(3) : whole(us)} µs` : undefined);

/** A row of speeds, as `startTiming` gives them. ebbdb's speed comes first, and the peer is the fastest of the rest. */
export function speedRow(what, [ours, ...theirs], target) {
  const [best] = theirs.toSorted((a, b) => b.rate - a.rate);
  return {
    ...row(what, [ours.rate, best?.rate], perSecond, target),
    cpu: cpuTime(ours.cpuUs),
    peer: best && `${best.name}: ${perSecond(best.rate)}`,
    peerCpu: cpuTime(best?.cpuUs),
  };
}

export const HEADS = ['benchmark', 'what', 'ebbdb', 'CPU', 'peer', "peer's CPU", 'ratio', 'target', 'result'];

/** The cells of a family's rows. Only the first row has the family's name. */
export function cellsOf(name, rows) {
  return rows.map(({ what, ebbdb, cpu, peer, peerCpu, ratio, target, isMet }, index) => [
    index === 0 ? `\`${name}\`` : '',
    ...[what, ebbdb, cpu, peer, peerCpu, ratio, target, target && (isMet ? 'met' : 'missed')].map(
      (cell) => cell ?? NONE,
    ),
  ]);
}

export const tableLine = (cells) => `| ${cells.join(' | ')} |`;

export const TABLE_HEAD = `${tableLine(HEADS)}\n${tableLine(HEADS.map(() => '---'))}`;

export function describeRun({ scale, rounds, peers }) {
  const { version } = JSON.parse(fs.readFileSync(new URL('../package.json', import.meta.url)));
  const peerVersions = peers.map((peer) => `${peer.name} ${peer.version}`).join(', ');
  const cores = `${os.availableParallelism()} ${os.arch()} cores (model: ${os.cpus()[0].model})`;
  const lines = [
    `Hardware: ${cores}, ${whole(os.totalmem() / 2 ** 30)} GiB of memory, ${os.type()} ${os.release()}`,
    `Versions: ebbdb ${version} on Node ${process.versions.node}, ${peerVersions}`,
    `Settings: \`appendfsync always\` in every server, throughput rounds: ${rounds}`,
  ];
  if (scale < 1) lines.push(`**Scaled to ${scale} of the data.** The targets are meant for the full size.`);
  return lines.map((line) => `- ${line}`).join('\n');
}

export const perSecond = (rate) => `${whole(rate)}/s`;
export const megabytes = (sizeBytes) => `${whole(sizeBytes / 1e6)} MB`;
export const times = (ratio) => `${ratio.toFixed(2)}×`;
export const atLeast = (limit) => ({ text: (show) => `≥ ${show(limit)}`, isMet: (ours) => ours >= limit });
