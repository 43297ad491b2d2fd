import type { CommandGroup } from '../../engine/command.ts';

export const geoGroups: readonly CommandGroup[] = [];
