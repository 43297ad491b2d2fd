import type { VNode } from 'preact';
import { formatShare } from '../text/quantities.ts';
import { Tag } from './layout.tsx';

interface Survey {
  readonly progress: number;
  readonly isEstimate: boolean;
}

/** A figure of a survey, marked if it is scaled up from some of the keys. */
export const roughly = ({ isEstimate }: Survey, figure: string): string => (isEstimate ? `≈\u00a0${figure}` : figure);

export function EstimateTag({ survey }: { readonly survey: Survey | undefined }): VNode | null {
  return survey?.isEstimate ? <Tag>estimate, from {formatShare(survey.progress, 1)} of the keys</Tag> : null;
}
