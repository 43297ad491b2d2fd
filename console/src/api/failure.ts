import { spell } from '../text/spelling.ts';
import type { Problem } from './types.ts';

/** A request that the server refused, or that did not reach it. */
export class Failure extends Error {
  readonly code: string;

  /** @param status 0 if there is none. */
  constructor(
    readonly status: number,
    { code, message, field }: Problem['error'],
  ) {
    const label = status === 400 && field !== undefined && field !== 'body' ? spell(field) : '';
    const text = message.includes(label) ? message : `${label}: ${message}`;
    super(/[.?!]$/.test(text) ? text : `${text}.`);
    this.code = code;
  }
}

export const hasStatus = (error: unknown, status: number): boolean =>
  error instanceof Failure && error.status === status;

export const lacksRight = (error: unknown): boolean => error instanceof Failure && error.code === 'NOPERM';

const ADVICE: Readonly<Record<string, string>> = {
  UNREACHABLE: 'Check that ebbdb is running, and that this address leads to it.',
  NOPERM: 'Log in as a user who has that right.',
  READONLY: "Make the change in the owner's console.",
  LOADING: 'Try again when it has recovered its data.',
  BUSY: 'Try again when that has ended.',
  WRONGTYPE: 'Look at it on the Keys page.',
};

export const adviceFor = (error: Error): string | undefined =>
  error instanceof Failure ? ADVICE[error.code] : undefined;
