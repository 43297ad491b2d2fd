import { Backups } from '../admin/backup/backups.ts';
import { backupModule } from '../admin/backup/index.ts';
import { databaseCountModule } from '../admin/database-count.ts';
import { eraseModule } from '../admin/erase-command.ts';
import { historyModule } from '../admin/history/index.ts';
import { EventRecorder } from '../admin/history/recorder.ts';
import { ImportState } from '../admin/import/import-state.ts';
import { importModule } from '../admin/import/index.ts';
import { adminModule } from '../admin/index.ts';
import { syncModule } from '../admin/sync/index.ts';
import { RdbTransfers } from '../admin/sync/rdb-transfers.ts';
import { clusterCommands } from '../cluster/cluster-commands.ts';
import type { ShardAgent } from '../cluster/shards/agent.ts';
import type { ShardMember } from '../cluster/shards/shard-member.ts';
import { shardsCommands } from '../cluster/shards/shards-command.ts';
import { slotCommands } from '../cluster/shards/slot-commands.ts';
import type { Client } from '../commands/clients/client.ts';
import type { Server } from '../commands/clients/server.ts';
import { connectionModule, keyModule } from '../commands/index.ts';
import { createServices } from '../commands/services.ts';
import { withParts } from '../engine/command.ts';
import { Engine } from '../engine/engine.ts';
import type { Module } from '../engine/module.ts';
import { defaultTuning } from '../engine/tuning.ts';
import { systemClock } from '../host/clock.ts';
import type { Disk } from '../host/disk.ts';
import type { Host } from '../host/host.ts';
import { systemLoop } from '../host/loop.ts';
import { systemRandom } from '../host/random.ts';
import { applyCommands } from '../lifecycle/apply/apply-commands.ts';
import { jobModule } from '../lifecycle/jobs/index.ts';
import { Jobs } from '../lifecycle/jobs/jobs.ts';
import { policyModule } from '../lifecycle/policies/index.ts';
import { Policies } from '../lifecycle/policies/policies.ts';
import { tieCommands } from '../lifecycle/ties/tie-commands.ts';
import type { MachineSource } from '../machines/definition.ts';
import { machineModule } from '../machines/index.ts';
import { Machines } from '../machines/machines.ts';
import type { AmqpServices } from '../protocols/amqp/amqp-services.ts';
import { Exchanges, exchangeModule } from '../protocols/amqp/exchanges/exchanges.ts';
import { amqpChecks } from '../protocols/amqp/payload-checks.ts';
import type { HttpServices } from '../protocols/http/http-services.ts';
import { answerHttpTopics } from '../protocols/http/shards/responders.ts';
import { Broker } from '../protocols/mqtt/broker/broker.ts';
import { mqttModule } from '../protocols/mqtt/broker/index.ts';
import type { MqttServices } from '../protocols/mqtt/mqtt-services.ts';
import { scriptingModule } from '../scripting/index.ts';
import { Scripting } from '../scripting/scripting.ts';
import type { Settings } from '../settings/settings.ts';
import { Sealer } from '../values/entries/sealer.ts';
import { hashModule } from '../values/hash/index.ts';
import { listModule } from '../values/list/index.ts';
import { queueModule } from '../values/queue/index.ts';
import { queueInfoCommands } from '../values/queue/info-command.ts';
import { QueueRegistry } from '../values/queue/registry.ts';
import { setModule } from '../values/set/index.ts';
import { sortedSetModule } from '../values/sorted-set/index.ts';
import { streamModule } from '../values/stream/index.ts';
import { stringModule } from '../values/string/index.ts';

/**
 * The parts of a server that are passed to the protocols and the cluster. Each of those declares the parts that it
 * uses.
 */
export type ServerParts = HttpServices & AmqpServices & MqttServices & { readonly rdbTransfers: RdbTransfers };

/** Creates the modules for the kinds of value. Reading a data directory needs no other module. */
function valueModules(
  engine: Engine,
  source: MachineSource = { definitions: [] },
): {
  machines: Machines;
  queues: QueueRegistry;
  /**
   * Listed apart because loading the queues may make dead letters, so it must load after the modules that route them.
   */
  queueKind: Module;
  otherKinds: Module<Client>[];
} {
  const sealer = new Sealer(engine);
  const machines = new Machines(engine, sealer, source);
  const queues = new QueueRegistry(sealer);
  const otherKinds = [
    stringModule,
    hashModule,
    listModule,
    setModule,
    sortedSetModule,
    streamModule(sealer),
    machineModule(machines),
  ];
  return { machines, queues, queueKind: queueModule(engine, queues), otherKinds };
}

/** Creates every feature, passes each the parts that it uses, and installs them. To add a feature, add a line here. */
export function installModules(
  engine: Engine,
  settings: Settings,
  server: Server & { readonly sharding: ShardMember | undefined; readonly agent: ShardAgent | undefined },
  machineSource: MachineSource | undefined,
): ServerParts {
  const services = createServices(engine, settings, server);
  const { commands, dispatcher } = services;
  const { machines, otherKinds, queueKind, queues } = valueModules(engine, machineSource);
  const recorder = new EventRecorder(engine, dispatcher);
  const policies = new Policies(engine, (db, changed) => recorder.beforePolicyChange(db, changed));
  const jobs = new Jobs(engine, (db) => recorder.expectPass(db));
  const exchanges = new Exchanges(engine, queues);
  const backups = new Backups(engine);
  const rdbTransfers = new RdbTransfers(services, backups);
  const importState = new ImportState(services);
  const broker = new Broker(services);
  const scripting = new Scripting(engine, commands, dispatcher);
  const splitParts = { ...services, importState, jobs, policies, scripting };
  const all = { ...services, broker, exchanges, importState, jobs, machines, policies, queues, rdbTransfers };
  // They load in this order.
  const modules: Module<Client>[] = [
    databaseCountModule(engine, settings),
    historyModule(engine, recorder),
    importModule(importState),
    keyModule(commands),
    ...otherKinds,
    connectionModule(services),
    policyModule(engine, policies, applyCommands({ access: services.access, commands, jobs, policies })),
    { commands: [withParts(tieCommands, services)] },
    jobModule(jobs),
    exchangeModule(exchanges),
    queueKind,
    { commands: [withParts(queueInfoCommands, (db, key) => policies.of(db).rulesFor(key))] },
    mqttModule(broker),
    scriptingModule(scripting),
    adminModule({ ...services, importState, machines, policies, recorder, scripting }, amqpChecks),
    backupModule({ ...services, backups, momentOfShards: () => server.sharding?.commonMoment }),
    syncModule(services.clients, rdbTransfers),
    eraseModule({ ...services, backups }),
    { commands: [withParts(clusterCommands, server), withParts(slotCommands, server)] },
    { commands: [withParts(shardsCommands, { ...splitParts, agent: server.agent })] },
  ];
  // A shard must know its slots before any other module acts on a key.
  if (server.agent !== undefined) modules.unshift(server.agent.join(splitParts, modules, () => answerHttpTopics(all)));
  engine.install(modules);
  commands.add(modules.flatMap((module) => module.commands ?? []));
  return all;
}

export const QUIET_HOST: Host = {
  clock: systemClock,
  loop: systemLoop,
  random: systemRandom,
  log: { info() {}, warn() {} },
};

/** An engine for looking at a directory. It is never started, so it ends nothing and writes nothing. */
export function offlineEngine(disk: Disk, host = QUIET_HOST, tuning = defaultTuning): Engine {
  const engine = new Engine(host, tuning, disk);
  const { otherKinds, queueKind } = valueModules(engine);
  engine.install([...otherKinds, queueKind]);
  return engine;
}
