// dotenv and Node's `parseEnv` both cut an unquoted value at any `#`, which breaks JSON that holds the cron `1#2`.
// They also skip a line that they cannot read, so a mistyped setting would silently keep its default.
import { SettingsError, type Environment, type SettingProblem } from './parse.js';

const BLANK_OR_COMMENT = /^\s*(#|$)/;
const ASSIGNMENT = /^\s*(?:export\s+)?([A-Za-z_][\w.-]*)\s*=(.*)$/;
const STARTS_WITH_QUOTE = /^\s*['"`]/;
/** A value between matching quotes, with nothing after it but perhaps a comment. */
const QUOTED_VALUE = /^(['"`])(.*?)\1\s*(?:\s#[^\n]*)?$/s;
/** The last line of a value looks like this when its quote was left open and a later assignment closed it. */
const ENDS_IN_ASSIGNMENT = /\n[\w.-]+=['"`][^\n]*$/;

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Removes a trailing comment. A `#` starts one only after a space, and never inside JSON. */
function readUnquotedValue(text: string): string {
  const beforeEachHash = [...text.matchAll(/\s#/g)].map(({ index }) => text.slice(0, index));
  const candidates = [...beforeEachHash, text];
  return (candidates.find(isJson) ?? candidates[0]!).trim();
}

/**
 * Reads a quoted value, and takes further lines from `remainingLines` until the quote closes.
 * Returns undefined if it never closes, or if other text follows it.
 */
function readQuotedValue(firstLine: string, remainingLines: string[]): string | undefined {
  const quote = firstLine[0]!;
  const hasQuote = (line: string) => line.replaceAll('\\"', '').includes(quote);
  let text = firstLine;
  let isClosed = hasQuote(firstLine.slice(1));
  while (!isClosed && remainingLines.length > 0) {
    const line = remainingLines.shift()!;
    text += `\n${line}`;
    isClosed = hasQuote(line);
  }
  const value = QUOTED_VALUE.exec(text)?.[2];
  if (value === undefined || ENDS_IN_ASSIGNMENT.test(value)) return undefined;
  return quote === '"' ? value.replaceAll('\\n', '\n').replaceAll('\\"', '"') : value;
}

/** Parses `NAME=value` lines. The `SettingsError` gives each bad line's number but not its text, which may be secret. */
export function parseEnvText(text: string, file: string): Environment {
  const remainingLines = text.split(/\r\n|\r|\n/);
  const lineCount = remainingLines.length;
  const entries: [string, string][] = [];
  const problems: SettingProblem[] = [];
  while (remainingLines.length > 0) {
    const line = remainingLines.shift()!;
    if (BLANK_OR_COMMENT.test(line)) continue;
    const location = `${file} line ${lineCount - remainingLines.length}`;
    const [, name, rawValue = ''] = ASSIGNMENT.exec(line) ?? [];
    if (name === undefined) {
      problems.push({ variable: location, problem: 'expected NAME=value' });
      continue;
    }
    const value = STARTS_WITH_QUOTE.test(rawValue)
      ? readQuotedValue(rawValue.trimStart(), remainingLines)
      : readUnquotedValue(rawValue);
    if (value === undefined) problems.push({ variable: location, problem: `the quotes around ${name} do not match` });
    else entries.push([name, value]);
  }
  if (problems.length > 0) throw new SettingsError(problems);
  return Object.fromEntries(entries);
}
