import type { VNode } from 'preact';
import type { Forecast } from '../../api/types.ts';
import type { Load } from '../../hooks/use-load.ts';
import { Empty, Loaded } from '../../parts/states.tsx';
import { EstimateTag, roughCount, roughly } from '../../parts/survey.tsx';
import { useLinks } from '../../shell/session.ts';
import { formatShare, formatSize, sum } from '../../text/quantities.ts';

interface Band {
  readonly look: string;
  readonly title: string;
  readonly hint?: string;
  readonly keys: number;
  readonly bytes: number;
}

function toBands({ horizons, later, within, never }: Forecast): Band[] {
  const spans = [horizons.minute, horizons.hour, horizons.day, horizons.month];
  // Each horizon includes the shorter ones. An estimate is rounded in each step, so the rest can fall below zero.
  const only = (index: number, what: 'keys' | 'bytes'): number =>
    Math.max(0, sum(spans[index][what]) - sum(spans[index - 1]?.[what] ?? []));
  const timed = ['In a minute', 'In an hour', 'In a day', 'In a month'].map((title, index) => ({
    look: `span-${index}`,
    title,
    keys: only(index, 'keys'),
    bytes: only(index, 'bytes'),
  }));
  const hint = 'The key stays, but all that it holds expires or is limited by a policy.';
  return [
    ...timed,
    { look: 'span-4', title: 'Later', ...later },
    { look: 'within', title: 'Contents only', hint, ...within },
    { look: 'endless', title: 'Never', ...never },
  ];
}

/** All of the database's memory as one bar, by when it ends. */
export function Lifespans({ load }: { readonly load: Load<Forecast> }): VNode {
  return (
    <section class="panel" aria-label="Memory by lifetime">
      <Loaded load={load} what="the forecast">
        {(forecast) => <Bands forecast={forecast} />}
      </Loaded>
    </section>
  );
}

function Bands({ forecast }: { readonly forecast: Forecast }): VNode {
  const links = useLinks();
  const bands = toBands(forecast);
  const allBytes = sum(bands.map(({ bytes }) => bytes));
  if (allBytes === 0) {
    return (
      <Empty title="This database has no keys">
        Write one with <code>redis-cli SET hello world EX 60</code>, choose another database, or run{' '}
        <code>ebbdb demo</code> to see sample data.
      </Empty>
    );
  }
  return (
    <div class="lifespans stack">
      <div class="row">
        <p class="headline">
          <strong class="never">{roughly(forecast, formatShare(forecast.never.bytes, allBytes))}</strong> of{' '}
          {formatSize(allBytes)} never expires
        </p>
        <EstimateTag survey={forecast} />
        {forecast.never.keys > 0 && <a href={links.to('leaks')}>Find the leaks</a>}
      </div>
      <div class="bands" aria-hidden="true">
        {bands.map(({ look, bytes }) => bytes > 0 && <span key={look} class={look} style={{ flexGrow: bytes }} />)}
      </div>
      <dl class="legend">
        {bands.map(({ look, title, hint, keys, bytes }) => (
          <div key={look} title={hint}>
            <dt>
              <span class={look} />
              {title}
            </dt>
            <dd>
              <strong>{roughly(forecast, formatSize(bytes))}</strong>
              <span class="faint">{roughCount(forecast, keys, 'key')}</span>
            </dd>
          </div>
        ))}
      </dl>
    </div>
  );
}
