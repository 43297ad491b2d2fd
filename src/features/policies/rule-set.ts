import { NO_RULES, type Rules } from '../../engine/rules.ts';
import { GlobSet } from '../../memory/glob-set.ts';
import type { Slice } from '../../memory/slice.ts';
import { streamKind } from '../../values/stream/stream-effects.ts';
import { bytesOf, POLICY_SETTINGS, type Policy, type PolicySetting, type PolicySettings } from './policy.ts';

/** For each setting that any policy gives a key, the one that wins. */
export type Winners = ReadonlyMap<PolicySetting, Policy>;

/** What one database's policies, as they are at one time, say about any key. */
export class RuleSet {
  /** The keys that are feeds. */
  readonly feeds: readonly Slice[];
  private readonly globs: GlobSet<{ readonly winners: Winners; readonly rules: Rules }>;

  constructor(readonly policies: readonly Policy[]) {
    const ranked = [...policies].sort(
      (a, b) => b.priority - a.priority || b.pattern.length - a.pattern.length || (a.name < b.name ? -1 : 1),
    );
    const feeds = new Map(ranked.flatMap(({ name, settings: { feed } }) => (feed ? [[feed, name] as const] : [])));
    // A feed is exempt from `ttl`, as if by a policy that beats all others.
    const exemptions = [...feeds].map(
      ([feed, name]): Policy => ({
        name,
        pattern: feed.replace(/[*?[\\]/g, '\\$&'),
        priority: 0,
        settings: { ttl: null },
      }),
    );
    const all = [...exemptions, ...ranked];
    this.feeds = [...feeds.keys()].map(bytesOf);
    this.globs = new GlobSet(
      all.map(({ pattern }) => bytesOf(pattern)),
      (matching) => {
        const winners = winnersAmong(matching.map((index) => all[index]));
        return { winners, rules: toRules(winners, matching[0] < exemptions.length) };
      },
    );
  }

  rulesFor(key: Slice): Rules {
    return this.globs.match(key).rules;
  }

  winnersFor(key: Slice): Winners {
    return this.globs.match(key).winners;
  }
}

function winnersAmong(ranked: readonly Policy[]): Winners {
  return new Map(
    POLICY_SETTINGS.flatMap((setting) => {
      const winner = ranked.find(({ settings }) => settings[setting] !== undefined);
      return winner === undefined ? [] : [[setting, winner] as const];
    }),
  );
}

function toRules(winners: Winners, isFeed: boolean): Rules {
  const settings: PolicySettings = Object.fromEntries(
    [...winners].map(([name, policy]) => [name, policy.settings[name]]),
  );
  return {
    ttlMs: settings.ttl ?? NO_RULES.ttlMs,
    elementTtlMs: settings['element-ttl'] ?? NO_RULES.elementTtlMs,
    refresh: settings.refresh ?? NO_RULES.refresh,
    feed: settings.feed ? bytesOf(settings.feed) : NO_RULES.feed,
    onlyKind: isFeed ? streamKind.id : NO_RULES.onlyKind,
    maxAgeMs: settings['max-age'] ?? NO_RULES.maxAgeMs,
    maxLength: settings['max-length'] ?? NO_RULES.maxLength,
    maxBytes: settings['max-bytes'] ?? NO_RULES.maxBytes,
  };
}
