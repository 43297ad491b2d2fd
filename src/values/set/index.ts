import type { ValueType } from '../../engine/kind.ts';
import { sortedSetType } from '../sorted-set/index.ts';
import { combiningCommands } from './combining-commands.ts';
import { memberCommands } from './member-commands.ts';
import { sets } from './set.ts';

const setType: ValueType = {
  kind: sets.kind,
  effects: sets.effects,
  commands: { name: 'set', category: 'set', kind: sets.kind, commands: [...memberCommands, ...combiningCommands] },
};

export const setTypes: readonly ValueType[] = [setType, sortedSetType];
