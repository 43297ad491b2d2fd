/** How many packed queues are remembered, roughly. */
const SLOT_COUNT = 2 ** 16;

/** The estimate goes up to this multiple of its least value. */
const MAX_GROWTH = 32;

/**
 * Estimates how many queues are in steady use, and so should stay unpacked. The estimate rises with each queue that is
 * unpacked soon after it was packed, and falls with each other queue that is unpacked. So it grows to fit some thousands
 * of queues that are used in turn, and stays low while very many queues are each used once.
 */
export class WorkingSet {
  size: number;
  /** The nonces of lately packed queues. A nonce is random, so it serves as its own hash. */
  private nonces: Int32Array | undefined = undefined;

  constructor(private readonly leastSize: number) {
    this.size = leastSize;
  }

  notePacked(nonce: number): void {
    this.nonces ??= new Int32Array(SLOT_COUNT);
    this.nonces[nonce % SLOT_COUNT] = nonce;
  }

  noteUnpacked(nonce: number): void {
    const isBack = this.nonces?.[nonce % SLOT_COUNT] === nonce;
    this.size = isBack ? Math.min(this.size + 1, this.leastSize * MAX_GROWTH) : Math.max(this.size - 1, this.leastSize);
  }
}
