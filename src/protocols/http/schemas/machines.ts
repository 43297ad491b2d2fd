import { z } from 'zod';
import { Bytes, Count, KeyPath, KeyQuery, Page, Time, whole } from './common.ts';

export const MachineState = z
  .looseObject({
    value: z.unknown().describe("The state's name, or an object for nested and parallel states."),
    context: z.unknown(),
    status: z.string(),
    step: Count,
    timers: z.array(z.looseObject({ id: z.string(), deadline: Time })),
  })
  .meta({ id: 'MachineState' });
export type MachineState = z.infer<typeof MachineState>;

export const MachineSummary = z.object({
  key: Bytes,
  definition: z.string(),
  value: z.unknown(),
  status: z.string(),
  step: Count,
  nextDeadline: Time.nullable(),
});
export type MachineSummary = z.infer<typeof MachineSummary>;

export const MachinePage = Page.extend({ machines: z.array(MachineSummary) });
export type MachinePage = z.infer<typeof MachinePage>;

export const MachineEvent = z.looseObject({ type: z.string() });
export type MachineEvent = z.infer<typeof MachineEvent>;

export const MachineStep = z.looseObject({ step: Count, time: Time, event: MachineEvent, value: z.unknown() });
export type MachineStep = z.infer<typeof MachineStep>;

export const HistoryQuery = KeyQuery.extend({ count: whole(1, 1000).default(100).describe('The newest so many.') });

export const MachineHistory = z.object({ steps: z.array(MachineStep) });
export type MachineHistory = z.infer<typeof MachineHistory>;

export const StepPath = KeyPath.extend({ step: whole(0, Number.MAX_SAFE_INTEGER) });

export const NewMachine = z.strictObject({ definition: z.string(), input: z.unknown().optional() });
export type NewMachine = z.infer<typeof NewMachine>;
