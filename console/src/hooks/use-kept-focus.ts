import { useEffect } from 'preact/hooks';

/**
 * When what has the focus leaves the page, as a row does once its action has worked, the browser sends the keyboard
 * back to the top. This gives the focus to the nearest panel that is left.
 */
export function useKeptFocus(): void {
  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    /** What last had the focus, and then its ancestors. */
    let path: HTMLElement[] = [];
    const note = (event: Event): void => {
      path = event.composedPath().filter((part) => part instanceof HTMLElement);
    };
    addEventListener('focusin', note, { signal });
    addEventListener('pointerdown', note, { signal });
    const changes = new MutationObserver(() => {
      if (document.activeElement !== document.body || path.at(0)?.isConnected !== false) return;
      const panel = path.find(({ isConnected }) => isConnected)?.closest<HTMLElement>('section, main');
      panel?.setAttribute('tabindex', '-1');
      panel?.focus({ preventScroll: true });
    });
    changes.observe(document.body, { childList: true, subtree: true });
    return () => {
      controller.abort();
      changes.disconnect();
    };
  }, []);
}
