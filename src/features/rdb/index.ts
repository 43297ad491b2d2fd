import type { CommandGroup } from '../../engine/command.ts';

export const dumpGroups: readonly CommandGroup[] = [];
