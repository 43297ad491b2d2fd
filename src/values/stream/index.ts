import type { CommandGroup } from '../../engine/command.ts';
import type { Module } from '../../engine/module.ts';
import type { Sealer } from '../entries/sealer.ts';
import { claimCommands } from './claim-commands.ts';
import { deleteCommands } from './delete-commands.ts';
import { entryCommands } from './entry-commands.ts';
import { EntryWriter } from './entry-writer.ts';
import { feedCommand } from './feed-command.ts';
import { groupCommands } from './group-commands.ts';
import { groupEffects } from './group-effects.ts';
import { xcfgset } from './idempotence.ts';
import { xinfo } from './info-command.ts';
import { keptEffects, MovingContents } from './kept-effects.ts';
import { xnack } from './nack-command.ts';
import { StreamPacker } from './packer.ts';
import { producerEffects } from './producer-effects.ts';
import { readCommands } from './read-commands.ts';
import { DELETE_ACKNOWLEDGED } from './references.ts';
import { newStream, streamEffects, streamKind } from './stream-effects.ts';
import type { Streams } from './streams.ts';
import { thinningEffects } from './thinning-effects.ts';

const effects = [
  ...streamEffects,
  ...groupEffects,
  ...thinningEffects,
  ...keptEffects,
  DELETE_ACKNOWLEDGED,
  ...producerEffects,
];

const commands: CommandGroup = {
  name: 'stream',
  category: 'stream',
  kind: streamKind,
  commands: [
    ...entryCommands,
    ...deleteCommands,
    ...readCommands,
    ...groupCommands,
    ...claimCommands,
    xnack,
    xcfgset,
    xinfo,
    feedCommand,
  ],
};

export function streamModule(sealer: Sealer): Module {
  const { engine } = sealer;
  const packer = new StreamPacker(sealer, () => newStream(engine));
  const streams: Streams = { sealer, packer, writer: new EntryWriter(), moving: new MovingContents(engine) };
  return {
    valueType: { kind: streamKind, effects, state: streams },
    commands: [commands],
    startUpkeep() {
      sealer.startUpkeep();
      packer.consider();
      streams.moving.startUpkeep();
      streams.writer.shrink();
    },
  };
}
