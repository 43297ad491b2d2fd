/** Stored bytes are not what was written, or are missing. */
export class DamageError extends Error {
  override readonly name = 'DamageError';

  constructor(path: string, offset: number, finding: string, options?: ErrorOptions) {
    super(`${path} is damaged at offset ${offset}: ${finding}`, options);
  }
}
