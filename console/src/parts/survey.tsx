import type { VNode } from 'preact';
import { formatCount, formatCounted, formatShare } from '../text/quantities.ts';
import { Tag } from './layout.tsx';

interface Survey {
  readonly progress: number;
  readonly isEstimate: boolean;
}

/** A figure of a survey, marked if it is scaled up from some of the keys. */
export const roughly = ({ isEstimate }: Survey, figure: string): string => (isEstimate ? `≈\u00a0${figure}` : figure);

/** The same for a count, of which an estimate keeps only three digits. `noun` and `plural` follow it. */
export function roughCount(survey: Survey, count: number, noun?: string, plural?: string): string {
  const shown = survey.isEstimate ? Number(count.toPrecision(3)) : count;
  return roughly(survey, noun === undefined ? formatCount(shown) : formatCounted(shown, noun, plural));
}

export function EstimateTag({ survey }: { readonly survey: Survey | undefined }): VNode | null {
  if (!survey?.isEstimate) return null;
  return <Tag>estimate{survey.progress < 1 && `, from ${formatShare(survey.progress, 1)} of the keys`}</Tag>;
}
