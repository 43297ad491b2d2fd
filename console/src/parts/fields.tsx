import type { VNode } from 'preact';
import { useId } from 'preact/hooks';

interface FieldProps {
  readonly label: string;
  readonly value: string;
  readonly onChange: (value: string) => void;
  readonly hint?: string;
  readonly placeholder?: string;
  /** Makes it a menu. */
  readonly options?: readonly string[];
  readonly lines?: number;
  readonly required?: boolean;
  readonly readOnly?: boolean;
  readonly type?: 'password';
  readonly autocomplete?: string;
}

export function Field({ label, onChange, hint, options, lines, type, ...rest }: FieldProps): VNode {
  const id = useId();
  const shared = {
    id,
    class: 'mono',
    autocomplete: 'off',
    autocapitalize: 'off',
    spellcheck: false,
    'aria-describedby': hint && `${id}-hint`,
    onInput: (event: Event) => onChange((event.target as HTMLInputElement).value),
    ...rest,
  } as const;
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {options ? (
        <select {...shared}>
          {options.map((option) => (
            <option key={option} value={option}>
              {option || 'not set'}
            </option>
          ))}
        </select>
      ) : lines ? (
        <textarea {...shared} rows={lines} />
      ) : type ? (
        <input {...shared} type={type} />
      ) : (
        <input {...shared} />
      )}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

interface ChoiceProps<Option> {
  readonly label: string;
  readonly options: readonly Option[];
  readonly value: Option;
  readonly onChange: (value: Option) => void;
}

/** One of a few, all in view. */
export function Choice<Option extends string>({ label, options, value, onChange }: ChoiceProps<Option>): VNode {
  const name = useId();
  return (
    <fieldset class="choice" aria-label={label}>
      {options.map((option) => (
        <label key={option}>
          <input type="radio" name={name} checked={option === value} onChange={() => onChange(option)} />
          {option}
        </label>
      ))}
    </fieldset>
  );
}
