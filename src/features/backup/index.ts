import type { CommandGroup } from '../../engine/command.ts';

export const backupGroups: readonly CommandGroup[] = [];
