import type { Args } from '../../requests/args.ts';
import type { AnyValue } from '../../requests/reply-values.ts';
import { type Decoder, rawReply } from '../transport.ts';

/** The part of a `Connection` to a server that refuses calls once the connection has ended or its transport has stopped. */
export abstract class RemoteConnection {
  onEnd: (() => void) | undefined = undefined;
  protected endReason: Error | undefined = undefined;
  protected abstract readonly stopReason: Error | undefined;

  call<Result = AnyValue>(
    request: Args,
    wantsBuffers: boolean,
    isSlow = false,
    decode = rawReply as Decoder<Result>,
  ): Promise<NoInfer<Result>> {
    try {
      this.assertOpen();
      return this.send(decode, request, wantsBuffers, isSlow);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  async transaction(requests: readonly Args[]): Promise<AnyValue> {
    this.assertOpen();
    return await this.sendTransaction(requests);
  }

  end(reason: Error): void {
    if (this.endReason !== undefined) return;
    this.endReason = reason;
    this.onEnd?.();
    this.release(reason);
  }

  protected abstract send<Result>(
    decode: Decoder<Result>,
    request: Args,
    wantsBuffers: boolean,
    isSlow: boolean,
  ): Promise<Result>;

  protected abstract sendTransaction(requests: readonly Args[]): Promise<AnyValue>;

  protected abstract release(reason: Error): void;

  private assertOpen(): void {
    const reason = this.stopReason ?? this.endReason;
    if (reason !== undefined) throw reason;
  }
}
