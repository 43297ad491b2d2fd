import { audit } from '../commands/clients/audit.ts';
import type { Client } from '../commands/clients/client.ts';
import type { Services } from '../commands/services.ts';
import type { Command } from '../engine/command.ts';
import { withParts } from '../engine/command.ts';
import type { Module } from '../engine/module.ts';
import { Park } from '../engine/work/park.ts';
import { errors } from '../requests/errors.ts';
import type { Backups } from './backup/backups.ts';

type EraseParts = Pick<Services, 'access' | 'server' | 'slowLog'> & { readonly backups: Backups };

const erase: Command<Client, EraseParts> = {
  name: 'erase',
  arity: 1,
  flags: ['write', 'admin', 'noscript', 'no_multi'],
  summary: 'Removes all that has ended from every file, and closes the undo window up to now.',
  onlyDeletes: true,
  run(client, { backups, server }) {
    const { engine, reply } = client;
    if (server.isSplitting) throw errors.splitting();
    // What is due has ended too.
    for (const db of engine.keyspaces) engine.sweeper.settleKeyspace(db);
    if (engine.keyspaces.some((db) => db.hasDue)) throw errors.expiryWaits();
    audit(client);
    const erased = backups
      .abortAll('ERASE has removed its files')
      .then(() => server.cluster?.erase() ?? engine.eraseNow());
    throw Park.until(erased, () => reply.ok());
  },
};

export function eraseModule(parts: EraseParts): Module<Client> {
  return {
    commands: [withParts({ name: 'server', commands: [erase] }, parts)],
    erased(beforeMs) {
      parts.slowLog.forgetBefore(beforeMs);
      parts.access.log.forgetBefore(beforeMs);
    },
  };
}
