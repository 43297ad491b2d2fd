import type { Decimal } from './choices.ts';
import type { Row } from './csv-file.ts';
import { refusal, show } from './refusal.ts';

/** Digits in four groups, or parted by spaces, need decimals too: alone they are an address or a phone number. */
const WITH_COMMA = /^[+-]?(\d+(,\d+)?(e[+-]?\d+)?|[1-9]\d{0,2}((\.\d{3}){1,2}|([.\s]\d{3}){1,9},\d+))$/i;
const WITH_POINT = /^[+-]?(\d+(\.\d+)?(e[+-]?\d+)?|[1-9]\d{0,2}(,\d{3}){1,9}(\.\d+)?)$/i;
const NO_VALUE = /^(|-+|n\/?a|nan|null|none|[+-]?inf(inity)?|#.*)$/i;

/** `comma` is 12,5 and `unsure` is 1,250. `point` is any other number with a mark, and so speaks against the comma. */
type Spelling = 'comma' | 'unsure' | 'point';

interface Column {
  /** Its numbers less its words. */
  balance: number;
  readonly examples: Partial<Record<Spelling, { rowNumber: number; text: string }>>;
}

/** Gives numbers the decimal point that a digest needs, in the columns that are mostly numbers. */
export class Decimals {
  private readonly columns: Column[] = [];
  private mark: Decimal = 'keep';

  observe({ number, cells }: Row, index: number): void {
    const text = cells[index] ?? '';
    this.columns[index] ??= { balance: 0, examples: {} };
    const column = this.columns[index];
    const [fitsComma, fitsPoint] = [WITH_COMMA.test(text), WITH_POINT.test(text)];
    if (!fitsComma && !fitsPoint) {
      if (!NO_VALUE.test(text)) column.balance--;
      return;
    }
    column.balance++;
    if (fitsComma && text.includes(','))
      column.examples[fitsPoint ? 'unsure' : 'comma'] ??= { rowNumber: number, text };
    else if (/[.,]/.test(text)) column.examples.point ??= { rowNumber: number, text };
  }

  /** Once every row has been observed. Returns what the operator should be told. */
  settle(choice: Decimal | undefined, delimiter: string): string[] {
    const [comma, unsure, point] = (['comma', 'unsure', 'point'] as const).map(
      (spelling) =>
        this.columns.find((column) => column?.balance >= 0 && column.examples[spelling])?.examples[spelling],
    );
    const example = comma ?? unsure;
    this.mark = choice ?? 'keep';
    if (choice !== undefined || example === undefined) return [];
    const partsByCommas = delimiter.startsWith(',');
    if (partsByCommas && comma === undefined)
      return [`numbers such as ${show(example.text)} were kept as written, which a digest cannot read. See --decimal`];
    if (partsByCommas || comma === undefined || point !== undefined) {
      const conflict = point === undefined ? '' : `, but row ${point.rowNumber} has ${show(point.text)}`;
      const advice = 'Add --decimal comma, --decimal point, or --decimal keep to leave numbers as written';
      throw refusal(example.rowNumber, `${show(example.text)} may have a decimal comma${conflict}. ${advice}`);
    }
    this.mark = 'comma';
    return [`decimal commas, as in ${show(example.text)}, became points`];
  }

  respell(text: string, index: number): string {
    if (this.mark === 'keep' || this.columns[index].balance < 0) return text;
    if (this.mark === 'point') return WITH_POINT.test(text) ? text.replaceAll(',', '') : text;
    return WITH_COMMA.test(text) ? text.replace(/[.\s]/g, '').replace(',', '.') : text;
  }
}
