import type { VNode } from 'preact';
import type { Bytes, Excerpt } from '../../api/types.ts';
import { useAction } from '../../hooks/use-action.ts';
import { Problem } from '../../parts/states.tsx';
import { Stored } from '../../parts/stored.tsx';
import { useApi } from '../../shell/session.ts';
import { formatSize } from '../../text/quantities.ts';

/** A string's beginning, and a way to all of it. */
export function Value({ name, value }: { readonly name: Bytes; readonly value: Excerpt }): VNode {
  const api = useApi();
  const { isBusy, error, run } = useAction();
  // A plain link would go without the credentials.
  const download = async (signal: AbortSignal): Promise<void> => {
    const href = URL.createObjectURL(await api.blob('keys/-/value', { query: { key: name }, signal }));
    Object.assign(document.createElement('a'), { href, download: 'value.bin' }).click();
    URL.revokeObjectURL(href);
  };
  return (
    <>
      <Stored bytes={value.data} isBlock />
      <p class="row faint">
        <button type="button" aria-disabled={isBusy} onClick={() => run(download)}>
          Download
        </button>
        {value.isTruncated && `This is only the beginning of its ${formatSize(value.length)}.`}
      </p>
      {error && <Problem error={error} />}
    </>
  );
}
