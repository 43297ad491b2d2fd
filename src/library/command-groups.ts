import type { CommandGroup } from '../engine/command.ts';
import type { Client } from '../features/clients/client.ts';
import { connectionCommands } from '../features/clients/connection-commands.ts';
import { keyCommands } from '../features/keys/key-commands.ts';
import { policyCommands } from '../features/policies/policy-commands.ts';
import { pubsubCommands } from '../features/pubsub/pubsub-commands.ts';
import { serverCommands } from '../features/server/server-commands.ts';
import { transactionCommands } from '../features/transactions/transaction-commands.ts';
import { valueTypes } from '../values/index.ts';

/** Every command, in the order of the reference. */
export const commandGroups: readonly CommandGroup<Client>[] = [
  keyCommands,
  ...valueTypes.map((type) => type.commands),
  policyCommands,
  transactionCommands,
  pubsubCommands,
  connectionCommands,
  serverCommands,
];
