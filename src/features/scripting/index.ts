import type { CommandGroup } from '../../engine/command.ts';

export const scriptGroups: readonly CommandGroup[] = [];
