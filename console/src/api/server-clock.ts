/** The server's time, which is what deadlines follow. The browser's own may be wrong by any amount. */
export class ServerClock {
  isManual = false;
  private toldMs = Date.now();
  private toldAtMs = performance.now();

  tell(nowMs: number): void {
    this.toldMs = nowMs;
    this.toldAtMs = performance.now();
  }

  nowMs(): number {
    return this.toldMs + (this.isManual ? 0 : performance.now() - this.toldAtMs);
  }
}
