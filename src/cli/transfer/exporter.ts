import type { Redis } from 'ioredis';
import { DATABASE_COUNT } from '../../engine/engine.ts';
import { INT64_MAX } from '../../engine/integers.ts';
import { NEVER } from '../../engine/lifetimes.ts';
import { Opcode, Version } from '../../features/rdb/format.ts';
import { RdbReader } from '../../features/rdb/rdb-reader.ts';
import { RdbWriter } from '../../features/rdb/rdb-writer.ts';
import { redis70Form, type ValueWriter, writeValue } from '../../features/rdb/write-value.ts';
import type { NewOperatorFile } from '../../host/operator-files.ts';
import { Slice } from '../../memory/slice.ts';
import { withProgress } from './progress.ts';
import { askAll, isUnknownCommand, toMap } from './requests.ts';
import type { KeyRecord, Source } from './source.ts';
import { counted, Listing, showKey, showName, Totals } from './wording.ts';

const BUFFER_BYTES = 1024 * 1024;

/** Writes the source as a file that Redis 7.0 loads. */
export class Exporter {
  private readonly out: RdbWriter;
  private readonly totals = new Totals();
  private readonly foreign = new Listing();
  private readonly timed = new Listing();
  private database: number | undefined = undefined;

  constructor(private readonly file: NewOperatorFile) {
    this.out = new RdbWriter(file);
  }

  /** Returns the lines of the report. The file is then whole, and not yet published. */
  async write(source: Source): Promise<string[]> {
    const { out } = this;
    out.raw(Slice.of(`REDIS${String(Version.redis70).padStart(4, '0')}`));
    await withProgress('exporting', source, async (tick) => {
      for await (const record of source.read()) {
        if (record.is === 'key') await this.writeKey(record, tick);
        else if (record.is === 'foreign') this.foreign.add(showKey(record));
        else this.writeLibrary(record.code);
      }
    });
    out.byte(Opcode.end).flush();
    out.int64(this.checksum()).flush();
    return [
      `exported ${this.totals}`,
      ...this.timed.lines('keys whose fields or members lost their deadlines, and will not expire in Redis'),
      ...this.foreign.lines('keys left out, since Redis lacks their type'),
    ];
  }

  private writeLibrary(code: Slice): void {
    this.out.byte(Opcode.library).string(code);
    this.totals.libraryCount++;
  }

  private async writeKey(record: KeyRecord, tick: () => void): Promise<void> {
    let writer: ValueWriter | undefined;
    let timedCount = 0;
    for await (const page of record.pages) {
      for (const part of page) {
        tick();
        writer ??= this.beginKey(record);
        writer.add(part);
        if (part.is === 'element' && part.deadlineMs !== NEVER) timedCount++;
        if (this.out.bufferedBytes > BUFFER_BYTES) this.out.flush();
      }
    }
    writer?.finish();
    if (timedCount > 0) this.timed.add(`${showKey(record)}: ${counted(timedCount, 'deadline')}`);
  }

  private beginKey({ database, key, type, deadlineMs }: KeyRecord): ValueWriter {
    const { out } = this;
    const form = redis70Form(type);
    if (database !== this.database) out.byte(Opcode.database).number(database);
    if (deadlineMs !== NEVER) out.byte(Opcode.deadlineMs).int64(deadlineMs >= INT64_MAX ? INT64_MAX : deadlineMs);
    this.database = database;
    this.totals.addKey(database);
    return writeValue(out.byte(form.encoding).string(key), form);
  }

  /** From reading the file back, since counts are filled in after what they count has been written. */
  private checksum(): bigint {
    const input = new RdbReader(this.file);
    while (input.remainingBytes > 0) input.take(Math.min(input.remainingBytes, BUFFER_BYTES));
    return input.checksum();
  }
}

/** The lines of a report about what the server has apart from keys and functions, for which RDB has no place. */
export async function listWhatStays(server: Redis): Promise<string[]> {
  const unlisted = new Set<string>();
  const list = async <Item>(what: string, ...request: [string, string]): Promise<Item[]> => {
    const [reply] = await askAll<Item[]>(server, [request]);
    if (!(reply instanceof Error)) return reply;
    if (!isUnknownCommand(reply)) unlisted.add(`${what} stay behind too, but ${request.join(' ')} was refused`);
    return [];
  };
  const [policies, jobs, users] = [new Listing(), new Listing(), new Listing()];
  for (let database = 0; database < DATABASE_COUNT; database++) {
    await server.select(database);
    const nameOf = (fields: unknown[]): string =>
      showKey({ database, key: Slice.of(toMap<{ name: Buffer }>(fields).name) });
    for (const fields of await list<unknown[]>('any policies', 'POLICY', 'LIST')) policies.add(nameOf(fields));
    for (const fields of await list<unknown[]>('any jobs', 'JOB', 'LIST')) jobs.add(nameOf(fields));
  }
  for (const name of await list<Buffer>('any users', 'ACL', 'USERS'))
    if (String(name) !== 'default') users.add(showName(Slice.of(name)));
  return [
    ...policies.lines('policies left behind, though keys keep the deadlines that they were given'),
    ...jobs.lines('jobs left behind'),
    ...users.lines('users left behind'),
    ...unlisted,
    "settings, passwords, AMQP's exchanges, and MQTT's sessions and retained messages are never part of an RDB file",
  ];
}
