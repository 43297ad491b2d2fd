import type { ValueType } from '../../engine/kind.ts';

export const listTypes: readonly ValueType[] = [];
