import { z } from 'zod';
import { Count, Time } from './common.ts';

const Member = z.object({
  id: z.string(),
  host: z.string(),
  port: Count,
  sentinelPort: Count.optional(),
  tlsPort: Count.optional(),
  tlsSentinelPort: Count.optional(),
  sequence: Count,
});

export const Role = z.enum(['single', 'owner', 'follower']);
export type Role = z.infer<typeof Role>;

export const ShardStatus = z.object({
  firstSlot: Count,
  lastSlot: Count,
  owner: z.string().nullable().describe('As host:port. While it is null, the totals leave the shard out.'),
  followers: z.array(z.object({ address: z.string(), lag: Count.describe('The batches that it has yet to apply.') })),
  missing: z.array(z.string()).describe('The nodes that should hold a copy, and do not yet.'),
  unplaced: Count.describe('How many more copies shard-copies asks for, which no node has been given.'),
  keys: Count.nullable(),
  usedBytes: Count.nullable(),
});
export type ShardStatus = z.infer<typeof ShardStatus>;

export const Status = z
  .object({
    version: z.string(),
    now: Time,
    clock: z.enum(['system', 'manual']),
    uptimeMs: z.number().describe('In real time, so that two answers give a rate.'),
    user: z.string(),
    role: Role.describe(
      'With shards, this and `cluster` describe one copy of a shard on the node. Every node takes writes.',
    ),
    cluster: z
      .object({
        name: z.string(),
        self: Member,
        owner: Member.nullable(),
        followers: z.array(Member),
        isLinked: z.boolean(),
        upload: z
          .object({
            pendingMs: z.number().describe('How long a checkpoint has waited to be stored on NATS. 0 if none waits.'),
            hasFailed: z.boolean().describe('Whether the last upload failed.'),
          })
          .describe("Of the owner's checkpoints. While one waits, the journal on NATS is not trimmed."),
      })
      .nullable(),
    isDurable: z.boolean(),
    clients: Count,
    commands: Count.describe('Since the start. It includes those that HTTP requests have run.'),
    expired: z.object({ keys: Count, elements: Count, messages: Count }).describe('Since the start.'),
    lateness: z.object({
      p50Ms: z.number(),
      p99Ms: z.number(),
      maxMs: z.number(),
      buckets: z
        .array(z.object({ upToMs: z.number().nullable(), count: Count }))
        .describe('The endings since the start, each in one bucket. The last has no bound.'),
    }),
    backlog: z.object({ keys: Count, ms: z.number() }).describe('What is due and has yet to be ended.'),
    memory: z.object({ usedBytes: Count, residentBytes: Count, limitBytes: Count.nullable() }),
    diskBytes: Count,
    diskRoomBytes: Count.nullable().describe(
      'What can be written before writes are refused. null if nothing is stored.',
    ),
    machines: z.object({
      isReloadRefused: z.boolean().describe('Whether the last reload was refused. Dry runs do not count.'),
      isMigrating: z.boolean(),
    }),
    databaseCount: Count,
    databases: z.array(z.object({ db: Count, keys: Count, timedKeys: Count })).describe('Those that have keys.'),
    shards: z.array(ShardStatus).optional().describe('By their indexes, if the server has several.'),
    split: z
      .object({ goal: Count, state: z.enum(['running', 'stopped']), fault: z.string().nullable() })
      .nullable()
      .optional()
      .describe('With shards: a split that has not ended. `goal` is the number of shards that there will be.'),
  })
  .meta({ id: 'Status' });
export type Status = z.infer<typeof Status>;

export const Reach = z.object({
  canUndo: z.boolean().describe('Whether the server keeps a past, and the user may read it.'),
  seesEveryKey: z.boolean().describe('If not, lists and surveys leave out the keys that the user may not read.'),
});
export type Reach = z.infer<typeof Reach>;

export const Readiness = z.object({
  status: z.enum(['ready', 'loading', 'stopping', 'disk-full', 'unlinked', 'other-role']),
  role: Role.nullable(),
  shortOf: z
    .enum(['disk', 'memory'])
    .optional()
    .describe('Writes that add data are refused for lack of this, or soon will be. Reads and deletions go on.'),
  shardsDown: z.array(Count).optional().describe('In a cluster with shards: those that have no owner now.'),
});
export type Readiness = z.infer<typeof Readiness>;

export const ReadinessQuery = z.object({
  role: z.enum(['owner', 'follower']).optional().describe('Ready only in this role. A single node counts as an owner.'),
});

export const Health = z.object({ status: z.literal('ok') });

export const Aliveness = Health.extend({ elapsedMs: z.number() });
export type Aliveness = z.infer<typeof Aliveness>;
