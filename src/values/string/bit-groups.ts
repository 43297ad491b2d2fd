import type { CommandGroup } from '../../engine/command.ts';

export const bitGroups: readonly CommandGroup[] = [];
