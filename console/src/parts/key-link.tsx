import type { VNode } from 'preact';
import type { Bytes } from '../api/types.ts';
import { useLinks } from '../shell/session.ts';
import { toGlob, toWord } from '../text/bytes.ts';
import { Stored } from './stored.tsx';

export function KeyLink({ page = 'keys', name }: { readonly page?: string; readonly name: Bytes }): VNode {
  return (
    <a href={useLinks().to(page, { key: toWord(name), match: toWord(toGlob(name)) })}>
      <Stored bytes={name} />
    </a>
  );
}
