import type { CommandGroup } from '../../engine/command.ts';
import type { Client } from '../clients/client.ts';
import { configCommand } from '../settings/config-command.ts';
import { clockCommands } from './clock-commands.ts';
import { commandCommand } from './command-command.ts';
import { databaseCommands } from './database-commands.ts';
import { infoCommand } from './info-command.ts';
import { memoryCommand } from './memory-command.ts';
import { monitorCommand } from './monitors.ts';
import { persistenceCommands } from './persistence-commands.ts';
import { slowlogCommand } from './slow-log.ts';
import { waitCommands } from './wait-commands.ts';

export const serverCommands: CommandGroup<Client> = {
  name: 'server',
  commands: [
    infoCommand,
    memoryCommand,
    configCommand,
    commandCommand,
    slowlogCommand,
    monitorCommand,
    ...databaseCommands,
    ...persistenceCommands,
    ...waitCommands,
    ...clockCommands,
  ],
};
