import type { ComponentChildren, VNode } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Bytes } from '../api/types.ts';
import { type Action, useAction } from '../hooks/use-action.ts';
import { Problem } from './states.tsx';
import { Stored } from './stored.tsx';

interface DialogProps {
  readonly title: string;
  /** The key or name that ends the title. */
  readonly subject?: Bytes;
  readonly action: Action;
  /** What the main button says. */
  readonly verb: string;
  readonly isDestructive?: boolean;
  /** Enter in a field does not submit, nor does the second half of a double click or a key that is held down. */
  readonly needsOwnPress?: boolean;
  readonly onSubmit: (signal: AbortSignal) => Promise<unknown>;
  readonly onClose: () => void;
  readonly children: ComponentChildren;
}

/** A modal form. The focus starts on its first field, or else on Cancel, and goes back to where it came from. */
export function Dialog(props: DialogProps): VNode {
  const { title, subject, action, verb, isDestructive, needsOwnPress, onSubmit, onClose, children } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);
  const submit = (event: Event): void => {
    event.preventDefault();
    action.run(onSubmit);
  };
  const guardKey = (event: KeyboardEvent): void => {
    if (needsOwnPress && event.key === 'Enter' && (event.repeat || event.target instanceof HTMLInputElement))
      event.preventDefault();
  };
  const guardClick = (event: MouseEvent): void => {
    if (needsOwnPress && event.detail > 1) event.preventDefault();
  };
  // Unlike `cancel`, this event comes in a later task, by when the page may have opened another dialog.
  const onClosed = ({ currentTarget }: Event): void => {
    if ((currentTarget as Node).isConnected) onClose();
  };
  return (
    <dialog ref={dialog} aria-labelledby={id} onCancel={onClose} onClose={onClosed}>
      <form class="stack" onSubmit={submit} onKeyDown={guardKey}>
        <h2 id={id}>
          {title} {subject !== undefined && <Stored bytes={subject} />}
        </h2>
        {children}
        {action.error && <Problem error={action.error} />}
        <footer class="row">
          {action.isBusy && <progress aria-label="Working" />}
          <button type="button" onClick={onClose}>
            {action.isBusy ? 'Close' : 'Cancel'}
          </button>
          <button
            type="submit"
            class={isDestructive ? 'primary danger' : 'primary'}
            aria-disabled={action.isBusy}
            onClick={guardClick}
          >
            {verb}
          </button>
        </footer>
      </form>
    </dialog>
  );
}

/** What a page has open over it. It belongs to the page and not to a row, which a poll may take away. */
export function useDialog(): { dialog: VNode | undefined; open: (dialog: VNode) => void; close: () => void } {
  const [dialog, setDialog] = useState<VNode>();
  return { dialog, open: setDialog, close: () => setDialog(undefined) };
}

type ConfirmProps = Omit<DialogProps, 'action'>;

/** Asks before it does something, and closes once that is done. */
export function Confirm({ onSubmit, isDestructive = true, ...rest }: ConfirmProps): VNode {
  const submit = async (signal: AbortSignal): Promise<void> => {
    await onSubmit(signal);
    if (!signal.aborted) rest.onClose();
  };
  return <Dialog {...rest} isDestructive={isDestructive} action={useAction()} onSubmit={submit} />;
}
