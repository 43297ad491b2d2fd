/** A set of large values' slots, at one byte for each slot. */
export class SlotSet {
  count = 0;
  private members = new Uint8Array(0);
  /** Where the search for the next member begins. */
  private hand = 0;

  add(slot: number): void {
    if (slot >= this.members.length) {
      const members = new Uint8Array(2 * (slot + 1));
      members.set(this.members);
      this.members = members;
    }
    this.count += 1 - this.members[slot];
    this.members[slot] = 1;
  }

  /** Returns whether the slot was a member. */
  delete(slot: number): boolean {
    if (slot >= this.members.length || this.members[slot] === 0) return false;
    this.members[slot] = 0;
    this.count--;
    return true;
  }

  /** Removes and returns a member. The search goes round like a clock's hand, so every member gets its turn. */
  take(): number | undefined {
    if (this.count === 0) return undefined;
    const ahead = this.members.indexOf(1, this.hand);
    const slot = ahead === -1 ? this.members.indexOf(1) : ahead;
    this.delete(slot);
    this.hand = slot + 1;
    return slot;
  }
}
