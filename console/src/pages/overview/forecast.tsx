import type { VNode } from 'preact';
import { useCallback, useMemo, useState } from 'preact/hooks';
import uPlot from 'uplot';
import type { Forecast } from '../../api/types.ts';
import { axis, Chart, fromZero, type Palette, WHOLE_STEPS } from '../../parts/chart.tsx';
import { Choice } from '../../parts/fields.tsx';
import { Panel } from '../../parts/layout.tsx';
import { EstimateTag, roughCount, roughly } from '../../parts/survey.tsx';
import { useLinks, useParams } from '../../shell/session.ts';
import { formatCompact, formatSize, sum } from '../../text/quantities.ts';
import { DAY_MS, formatDuration, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../text/times.ts';

const HORIZONS = ['minute', 'hour', 'day', 'month'] as const;

/** Between two labels of the time axis. Each is a sixth of its horizon. */
const TICK_MS = { minute: 10 * SECOND_MS, hour: 10 * MINUTE_MS, day: 4 * HOUR_MS, month: 5 * DAY_MS };
const TICKS = [0, 1, 2, 3, 4, 5, 6];

const SIZE_STEPS = Array.from({ length: 50 }, (_, power) => 2 ** power);

const fromNow = (ms: number): string => (ms === 0 ? 'now' : formatDuration(ms));

function designFor(tickMs: number, palette: Palette): Omit<uPlot.Options, 'width' | 'height'> {
  const splits = TICKS.map((tick) => tick * tickMs);
  const hidden = { show: false };
  return {
    padding: [10, 0, 0, 0],
    scales: {
      x: { time: false, range: [0, Math.max(...splits)] },
      y: { range: fromZero(4) },
      bytes: { range: fromZero(1024) },
    },
    axes: [
      axis(palette, { splits, values: splits.map(fromNow), grid: hidden, size: 26 }),
      axis(palette, { incrs: WHOLE_STEPS, values: (_, counts) => counts.map(formatCompact), size: 44, space: 44 }),
      axis(palette, {
        scale: 'bytes',
        side: 1,
        incrs: SIZE_STEPS,
        values: (_, sizes) => sizes.map(formatSize),
        grid: hidden,
        size: 62,
        space: 44,
      }),
    ],
    series: [
      {},
      { fill: palette('--tide-fill'), width: 0, paths: uPlot.paths.bars?.({ size: [0.74] }), points: hidden },
      { scale: 'bytes', stroke: palette('--ink'), width: 1.5, points: hidden },
    ],
  };
}

export function ForecastPanel({ forecast }: { readonly forecast: Forecast | undefined }): VNode {
  const { horizon: chosen } = useParams();
  const links = useLinks();
  const name = HORIZONS.find((each) => each === chosen) ?? 'hour';
  const { stepMs = 0, keys = [], bytes = [] } = forecast?.horizons[name] ?? {};
  const [pointed, setPointed] = useState<number>();
  const design = useCallback((palette: Palette) => designFor(TICK_MS[name], palette), [name]);
  const data = useMemo<uPlot.AlignedData>(
    () => [keys.map((_, step) => (step + 0.5) * stepMs), keys, bytes.map((_, step) => sum(bytes.slice(0, step + 1)))],
    [forecast, name],
  );
  const isPointed = pointed !== undefined && pointed < keys.length;
  const [keyCount, byteCount] = isPointed ? [keys[pointed], bytes[pointed]] : [sum(keys), sum(bytes)];
  const when = isPointed
    ? `from ${fromNow(pointed * stepMs)} to ${fromNow((pointed + 1) * stepMs)}`
    : `in the next ${name}`;
  return (
    <Panel
      title="Forecast"
      note={<EstimateTag survey={forecast} />}
      actions={
        <Choice
          label="Horizon"
          options={HORIZONS}
          value={name}
          onChange={(horizon) => location.replace(links.here({ horizon }))}
        />
      }
    >
      <div class="inset stack">
        <div class="row reading">
          {forecast && (
            <p>
              <strong>{roughCount(forecast, keyCount, 'key')}</strong> and{' '}
              <strong>{roughly(forecast, formatSize(byteCount))}</strong> will expire {when}
            </p>
          )}
          <p class="marks faint">
            <span class="bar" /> keys in each {forecast ? formatDuration(stepMs) : 'step'}
            <span class="line" /> bytes freed by then
          </p>
        </div>
        <Chart
          label={`Keys and bytes that expire in the next ${name}`}
          heightPx={200}
          design={design}
          data={data}
          onPoint={setPointed}
        />
      </div>
    </Panel>
  );
}
