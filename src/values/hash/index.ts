import type { ValueType } from '../../engine/kind.ts';
import { hashEffects, hashKind } from './hash.ts';
import { lifetimeCommands } from './lifetime-commands.ts';
import { readCommands } from './read-commands.ts';
import { writeCommands } from './write-commands.ts';

export const hashType: ValueType = {
  kind: hashKind,
  effects: hashEffects,
  commands: { name: 'hash', category: 'hash', commands: [...readCommands, ...writeCommands, ...lifetimeCommands] },
};
