import { clusterCommands } from '../cluster/cluster-commands.ts';
import type { CommandGroup } from '../engine/command.ts';
import { accessGroup } from '../features/access/index.ts';
import { backupGroup } from '../features/backup/index.ts';
import type { Client } from '../features/clients/client.ts';
import { connectionCommands } from '../features/clients/connection-commands.ts';
import { jobCommands } from '../features/jobs/job-commands.ts';
import { keyCommands } from '../features/keys/key-commands.ts';
import { mqttCommands } from '../features/mqtt/mqtt-command.ts';
import { policyCommands } from '../features/policies/policy-commands.ts';
import { pubsubCommands } from '../features/pubsub/pubsub-commands.ts';
import { queueInfoCommands } from '../features/queues/info-command.ts';
import { dumpGroup } from '../features/rdb/index.ts';
import { scriptGroup } from '../features/scripting/index.ts';
import { serverCommands } from '../features/server/server-commands.ts';
import { sortGroup } from '../features/sort/index.ts';
import { transactionCommands } from '../features/transactions/transaction-commands.ts';
import { valueTypes } from '../values/index.ts';
import { geoGroup } from '../values/sorted-set/geo-commands.ts';
import { bitGroups } from '../values/string/bit-groups.ts';

/** Every command, in the order of the reference. */
export const commandGroups: readonly CommandGroup<Client>[] = [
  keyCommands,
  ...valueTypes.map((type) => type.commands),
  queueInfoCommands,
  geoGroup,
  ...bitGroups,
  sortGroup,
  dumpGroup,
  policyCommands,
  jobCommands,
  mqttCommands,
  scriptGroup,
  accessGroup,
  transactionCommands,
  pubsubCommands,
  connectionCommands,
  serverCommands,
  backupGroup,
  clusterCommands,
];
