import type { CommandGroup } from '../../engine/command.ts';

export const sortGroups: readonly CommandGroup[] = [];
