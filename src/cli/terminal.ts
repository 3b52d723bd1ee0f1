import picocolors from 'picocolors';
import type { Environment } from '../settings/parse.js';

export interface Stream {
  write(text: string): unknown;
  isTTY?: boolean;
  columns?: number;
}

/** Always on, because `Terminal` decides for each stream whether to use colour. */
const COLOURS = picocolors.createColors(true);

export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan';

/** Style travels beside the text, so that all text can be escaped on its way out. */
export type StyledText = string | { text: string; style: Style | undefined };

export const styled = (style: Style | undefined, text: string): StyledText => ({ text, style });

const textOf = (piece: StyledText) => (typeof piece === 'string' ? piece : piece.text);

/** Controls, line separators and the marks that reorder text. Names come from workflow authors. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

export const printable = (text: string): string =>
  text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** A name that is too long loses its middle, because the legs of a matrix differ at the end. */
export function printableWithin(longest: number, name: string): string {
  const letters = Array.from(printable(name));
  if (letters.length <= longest) return letters.join('');
  return `${letters.slice(0, longest / 2).join('')}…${letters.slice(1 - longest / 2).join('')}`;
}

const CLEAR_LINE = '\r\x1b[K';

/** Results go to stdout; notes, errors and progress to stderr. */
export class Terminal {
  readonly stdout: Stream;
  readonly stderr: Stream;
  readonly environment: Environment;
  #progress = '';

  constructor(stdout: Stream, stderr: Stream, environment: Environment) {
    this.stdout = stdout;
    this.stderr = stderr;
    this.environment = environment;
  }

  print(...pieces: StyledText[]): void {
    this.#writeLine(this.stdout, pieces);
  }

  printError(...pieces: StyledText[]): void {
    this.#writeLine(this.stderr, pieces);
  }

  warn(message: string): void {
    this.printError(styled('yellow', 'warning: '), message);
  }

  printJson(value: unknown): void {
    this.progress('');
    this.stdout.write(`${JSON.stringify(value, null, 2).split('\n').map(printable).join('\n')}\n`);
  }

  /** Aligns columns. Those from `rightFrom` on hold numbers. */
  printTable(rows: StyledText[][], { indent = '', rightFrom = Infinity } = {}): void {
    const widthOf = (piece: StyledText) => printable(textOf(piece)).length;
    const widths: number[] = [];
    for (const row of rows) row.forEach((cell, at) => (widths[at] = Math.max(widths[at] ?? 0, widthOf(cell))));
    for (const row of rows) {
      const last = row.findLastIndex((cell) => textOf(cell) !== '');
      const cells = row.slice(0, last + 1).flatMap((cell, at) => {
        const padding = ' '.repeat(widths[at]! - widthOf(cell));
        const gap = at === 0 ? indent : '  ';
        return at >= rightFrom ? [gap, padding, cell] : [gap, cell, at === last ? '' : padding];
      });
      this.print(...cells);
    }
  }

  /** One line that rewrites itself, on a terminal only. Any other output, or an empty text, removes it. */
  progress(text: string): void {
    if (!this.#isCapable(this.stderr) || text === this.#progress) return;
    this.#progress = text;
    this.stderr.write(CLEAR_LINE + printable(text).slice(0, (this.stderr.columns || 80) - 1));
  }

  #isCapable(stream: Stream): boolean {
    return !!stream.isTTY && this.environment.TERM !== 'dumb';
  }

  #writeLine(stream: Stream, pieces: StyledText[]): void {
    this.progress('');
    const { NO_COLOR, FORCE_COLOR } = this.environment;
    const colour = !NO_COLOR && (FORCE_COLOR ? FORCE_COLOR !== '0' : this.#isCapable(stream));
    const parts = pieces.map((piece) => {
      const text = printable(textOf(piece));
      return colour && typeof piece !== 'string' && piece.style ? COLOURS[piece.style](text) : text;
    });
    stream.write(`${parts.join('')}\n`);
  }
}
