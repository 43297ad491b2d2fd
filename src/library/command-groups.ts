import { clusterCommands } from '../cluster/cluster-commands.ts';
import type { CommandGroup } from '../engine/command.ts';
import { accessGroups } from '../features/access/index.ts';
import { backupGroups } from '../features/backup/index.ts';
import type { Client } from '../features/clients/client.ts';
import { connectionCommands } from '../features/clients/connection-commands.ts';
import { jobCommands } from '../features/jobs/job-commands.ts';
import { keyCommands } from '../features/keys/key-commands.ts';
import { mqttCommands } from '../features/mqtt/mqtt-command.ts';
import { policyCommands } from '../features/policies/policy-commands.ts';
import { pubsubCommands } from '../features/pubsub/pubsub-commands.ts';
import { queueInfoCommands } from '../features/queues/info-command.ts';
import { dumpGroups } from '../features/rdb/index.ts';
import { scriptGroups } from '../features/scripting/index.ts';
import { serverCommands } from '../features/server/server-commands.ts';
import { sortGroups } from '../features/sort/index.ts';
import { transactionCommands } from '../features/transactions/transaction-commands.ts';
import { valueTypes } from '../values/index.ts';
import { geoGroups } from '../values/sorted-set/geo-groups.ts';
import { bitGroups } from '../values/string/bit-groups.ts';

/** Every command, in the order of the reference. */
export const commandGroups: readonly CommandGroup<Client>[] = [
  keyCommands,
  ...valueTypes.map((type) => type.commands),
  queueInfoCommands,
  ...geoGroups,
  ...bitGroups,
  ...sortGroups,
  ...dumpGroups,
  policyCommands,
  jobCommands,
  mqttCommands,
  ...scriptGroups,
  ...accessGroups,
  transactionCommands,
  pubsubCommands,
  connectionCommands,
  serverCommands,
  ...backupGroups,
  clusterCommands,
];
