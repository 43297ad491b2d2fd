import { useEffect, useState } from 'preact/hooks';

/** Draws the component again after this long, for what follows the clock. */
export function useTick(afterMs: number): void {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = setTimeout(() => setTicks((ticks) => ticks + 1), afterMs);
    return () => clearTimeout(timer);
  });
}
