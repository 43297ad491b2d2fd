import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Bytes, KeyType, Policy, PolicyPreview } from '../../api/types.ts';
import { useAction } from '../../hooks/use-action.ts';
import { Dialog } from '../../parts/dialog.tsx';
import { Field } from '../../parts/fields.tsx';
import { Stored } from '../../parts/stored.tsx';
import { EstimateTag, roughCount, roughly } from '../../parts/survey.tsx';
import { useApi } from '../../shell/session.ts';
import { fromWord, toWord } from '../../text/bytes.ts';
import { formatSize } from '../../text/quantities.ts';
import { spell } from '../../text/spelling.ts';
import { SETTING_NAMES, SETTINGS, type SettingName, type Texts, toPolicy, toTexts } from './settings.ts';

interface PolicyFormProps {
  /** The one to change. */
  readonly policy?: Policy;
  readonly suggestion?: { readonly name: string; readonly pattern: Bytes; readonly types: readonly KeyType[] };
  readonly onSaved: () => void;
  readonly onClose: () => void;
}

interface Preview {
  /** What it is the preview of. Any edit makes it void. */
  readonly draft: string;
  readonly counts: PolicyPreview;
  /** Another policy that has the name. */
  readonly replaced: Policy | null;
}

/** Nothing is applied but what has just been previewed. */
export function PolicyForm({ policy, suggestion, onSaved, onClose }: PolicyFormProps): VNode {
  const api = useApi();
  const action = useAction();
  const [name, setName] = useState(toWord((policy ?? suggestion)?.name ?? ''));
  const [pattern, setPattern] = useState(toWord((policy ?? suggestion)?.pattern ?? ''));
  const [texts, setTexts] = useState<Texts>(policy ? toTexts(policy) : {});
  const [lastPreview, setPreview] = useState<Preview>();
  const query = { name: fromWord(name) };
  const body = toPolicy(pattern, texts);
  const draft = JSON.stringify([name, body]);
  const preview = lastPreview?.draft === draft ? lastPreview : undefined;
  const isPreviewed = preview?.counts.isLast === true;

  const submit = async (signal: AbortSignal): Promise<void> => {
    if (isPreviewed) {
      await api.call('PUT', 'policies/-', { query, body });
      onSaved();
      if (!signal.aborted) onClose();
      return;
    }
    const replaced = policy ? null : await api.find<Policy>('policies/-', { query, signal });
    const report = (counts: PolicyPreview): void => setPreview({ draft, counts, replaced });
    await api.survey('POST', 'policies/-/preview', { query, body, signal }, report);
  };

  const isUsual = (setting: SettingName): boolean =>
    policy
      ? setting in toTexts(policy)
      : (suggestion?.types ?? ['hash']).some((type) => SETTINGS[setting].usualFor?.includes(type));
  const toField = (setting: SettingName): VNode => {
    const { hint, example, options } = SETTINGS[setting];
    return (
      <Field
        key={setting}
        label={spell(setting)}
        hint={hint}
        placeholder={example && `such as ${example}`}
        options={options && ['', ...options, 'none']}
        value={texts[setting] ?? ''}
        onChange={(text) => setTexts((last) => ({ ...last, [setting]: text }))}
      />
    );
  };
  return (
    <Dialog
      title={policy ? 'Change the policy' : 'New policy'}
      action={action}
      verb={isPreviewed ? 'Apply' : 'Preview'}
      isDestructive={isPreviewed && preview.counts.keys > 0}
      needsOwnPress={isPreviewed}
      onSubmit={submit}
      onClose={onClose}
    >
      <div class="fields">
        <Field label="Name" required readOnly={policy !== undefined} value={name} onChange={setName} />
        <Field label="Pattern" required placeholder="such as session:*" value={pattern} onChange={setPattern} />
        {SETTING_NAMES.filter(isUsual).map(toField)}
      </div>
      <details>
        <summary>Other settings</summary>
        <div class="fields">{SETTING_NAMES.filter((setting) => !isUsual(setting)).map(toField)}</div>
      </details>
      <div role="status">
        {preview ? (
          <Touched preview={preview} />
        ) : (
          <p class="faint">Nothing changes until you have seen the preview and applied it.</p>
        )}
      </div>
    </Dialog>
  );
}

function Touched({ preview: { counts, replaced } }: { readonly preview: Preview }): VNode {
  const { keys, entries, bytes } = counts;
  return (
    <div class="notice stack">
      {keys === 0 && counts.isLast ? (
        <p>It would change no key that is there now. It holds for the keys that are written from now on.</p>
      ) : (
        <p>
          It would change <strong>{roughCount(counts, keys, 'key')}</strong>
          {entries > 0 && (
            <>
              {' '}
              and <strong>{roughCount(counts, entries, 'element or entry', 'elements or entries')}</strong>
            </>
          )}
          , which hold <strong>{roughly(counts, formatSize(bytes))}</strong>. New lifetimes count from when you apply
          it, and what is past a limit goes at once. <EstimateTag survey={counts} />
        </p>
      )}
      {replaced && (
        <p class="danger">
          It would replace the policy of this name, whose pattern is <Stored bytes={replaced.pattern} />.
        </p>
      )}
    </div>
  );
}
