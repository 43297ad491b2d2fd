import fs from 'node:fs';

/** /proc counts CPU time in hundredths of a second, whatever the kernel's own tick is. */
const TICK_MS = 10;

/** What Linux has counted for a process, over all its threads. The CPU time includes children that have ended. */
export function usageOf(pid) {
  const read = (name) => fs.readFileSync(`/proc/${pid}/${name}`, 'utf8');
  const ticks = read('stat').split(') ').at(-1).split(' ').slice(11, 15).map(Number);
  return {
    cpuMs: ticks.reduce((sum, count) => sum + count) * TICK_MS,
    readBytes: Number(read('io').match(/^read_bytes: (\d+)/m)[1]),
    writtenBytes: Number(read('io').match(/^write_bytes: (\d+)/m)[1]),
    residentBytes: Number(read('status').match(/^VmRSS:\s+(\d+) kB/m)[1]) * 1024,
    peakResidentBytes: Number(read('status').match(/^VmHWM:\s+(\d+) kB/m)[1]) * 1024,
    openFileCount: fs.readdirSync(`/proc/${pid}/fd`).length,
  };
}

/** The time for which the host of a virtual machine has kept its cores from it, over all of them. */
export function stolenMs() {
  return Number(fs.readFileSync('/proc/stat', 'utf8').split(/ +/)[8]) * TICK_MS;
}
