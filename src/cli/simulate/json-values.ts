import { JSONParser, TokenType } from '@streamparser/json';
import { messageOf } from '../../runtime/failure.js';
import { UsageError } from '../exit.js';

/** A job's steps lie six levels down at most. The limit keeps a file of brackets from filling the memory. */
const MAX_DEPTH = 32;

/**
 * Calls `visit` with each value of a text that holds any number of JSON values, one after another, and with the
 * line on which the value starts.
 */
export function forEachJsonValue(text: string, fileName: string, visit: (value: unknown, line: number) => void): void {
  const parser = new JSONParser({ separator: '', paths: ['$'] });
  let lineNumber = 0;
  let line = '';
  /** Undefined between values. */
  let valueStartsOn: number | undefined;
  let depth = 0;

  const notJson = () =>
    new UsageError(
      `${fileName}, line ${lineNumber}: expected a JSON object or array, not "${line.trim().slice(0, 30)}"`,
      'The file must be JSON, plain or gzipped, in UTF-8 or in UTF-16 with a byte order mark.',
    );
  const broken = (problem: string, ...advice: string[]) =>
    new UsageError(`${fileName}, line ${valueStartsOn}: the JSON that starts here is ${problem}`, ...advice);

  parser.onToken = ({ token }) => {
    if (token === TokenType.LEFT_BRACE || token === TokenType.LEFT_BRACKET) depth++;
    else if (depth === 0) throw notJson();
    else if (token === TokenType.RIGHT_BRACE || token === TokenType.RIGHT_BRACKET) depth--;
    valueStartsOn ??= lineNumber;
    if (depth > MAX_DEPTH) throw broken(`nested more than ${MAX_DEPTH} levels deep`);
  };
  parser.onValue = ({ value }) => {
    visit(value, valueStartsOn!);
    valueStartsOn = undefined;
  };
  parser.onError = (error) => {
    if (error instanceof UsageError) throw error;
    if (valueStartsOn === undefined) throw notJson();
    if (line.includes('\0')) throw broken('not valid', 'Save it in UTF-8, or in UTF-16 with a byte order mark.');
    throw broken('not valid', `${messageOf(error).replace(/ (at position|in state) .*/s, '')}, on line ${lineNumber}.`);
  };

  // The parser counts no lines, so it is given one at a time. Files that were joined keep their byte order marks.
  for (const [nextLine] of text.matchAll(/[^\n]*\n|[^\n]+/g)) {
    lineNumber++;
    line = nextLine.replaceAll('\ufeff', '');
    if (line !== '\n') parser.write(line);
  }
  if (depth > 0) throw broken('cut off');
  parser.end();
}
