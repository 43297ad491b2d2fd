import { spawnSync } from 'node:child_process';
import { PATH } from '../deploy/nats/local.js';

/** The servers that ebbdb is compared with. An older release is slower and larger, and would flatter ebbdb. */
export const PEERS = {
  valkey: { name: 'Valkey', program: 'valkey-server', minMajor: 9 },
  redis: { name: 'Redis', program: 'redis-server', minMajor: 8 },
};

/** Returns the chosen peers with their versions. Throws if one of them is missing or too old. */
export function findPeers(choices) {
  return choices.map((choice) => {
    const { name, program, minMajor } = PEERS[choice];
    const version = spawnSync(program, ['--version'], { encoding: 'utf8', env: { PATH } }).stdout?.match(
      /v=(\S+)/,
    )?.[1];
    if (Number.parseInt(version, 10) >= minMajor) return { name, program, version };
    const found = version === undefined ? 'there is none' : `it is ${version}`;
    throw new Error(
      `the benchmark needs the ${program} of ${name} ${minMajor} or later in .peers/bin or on PATH, and ${found}. ` +
        'Run .ci/peers to fetch both peers, or pick one with --peer',
    );
  });
}
