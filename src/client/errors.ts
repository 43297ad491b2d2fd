/** The server could not be reached in time. The call has changed nothing, so it is safe to make the call again. */
export class ConnectionError extends Error {
  override readonly name = 'ConnectionError';
}

/** A call that can change data was sent, and no answer came. The server may or may not have run the call. */
export class UnknownOutcomeError extends Error {
  override readonly name = 'UnknownOutcomeError';
}

/** Whether the network failed a call, as opposed to the server refusing it. A loop goes on after such an error. */
export function isNetworkError(error: unknown): error is ConnectionError | UnknownOutcomeError {
  return error instanceof ConnectionError || error instanceof UnknownOutcomeError;
}

/** The call has not run, because its shard has been split. The client sends the call again, so no caller sees this. */
export class OutdatedError extends Error {
  override readonly name = 'OutdatedError';

  constructor() {
    super('the shard has been split');
  }
}
