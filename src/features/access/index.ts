import type { CommandGroup } from '../../engine/command.ts';

export const accessGroups: readonly CommandGroup[] = [];
