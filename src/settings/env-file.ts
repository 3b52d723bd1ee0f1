// Node's own parser cuts a value at any `#`, as in the cron `1#2`, and skips without a word what it cannot read.
import { SettingsError, type Environment, type SettingProblem } from './parse.js';

const IGNORED = /^\s*(#|$)/;
const ASSIGNMENT = /^\s*(?:export\s+)?([A-Za-z_][\w.-]*)\s*=(.*)$/;
const QUOTED = /^(['"`])(.*?)\1\s*(?:\s#[^\n]*)?$/s;

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** A `#` starts a comment only after a space, and never inside JSON. */
function withoutComment(text: string): string {
  const cuts = [...text.matchAll(/\s#/g)].map(({ index }) => text.slice(0, index));
  return ([...cuts, text].find(isJson) ?? cuts[0] ?? text).trim();
}

/** Takes further lines from `rest` until the quote closes. Undefined if it does not, or if text follows it. */
function unquote(start: string, rest: string[]): string | undefined {
  const quote = start[0]!;
  let text = start;
  const isOpen = () => !text.replaceAll('\\"', '').includes(quote, 1);
  while (isOpen() && rest.length > 0) text += `\n${rest.shift()}`;
  const value = QUOTED.exec(text)?.[2];
  // A quote that was left open must not swallow the assignments after it.
  if (value === undefined || /\n[\w.-]+=['"`][^\n]*$/.test(value)) return undefined;
  return quote === '"' ? value.replaceAll('\\n', '\n').replaceAll('\\"', '"') : value;
}

/** `NAME=value` lines. Throws a `SettingsError` that names each bad line of `file` without quoting it. */
export function parseEnvText(text: string, file: string): Environment {
  const rest = text.split(/\r\n|\r|\n/);
  const lineCount = rest.length;
  const entries: [string, string][] = [];
  const problems: SettingProblem[] = [];
  while (rest.length > 0) {
    const line = rest.shift()!;
    if (IGNORED.test(line)) continue;
    const variable = `${file} line ${lineCount - rest.length}`;
    const [, name, given = ''] = ASSIGNMENT.exec(line) ?? [];
    const value = /^\s*['"`]/.test(given) ? unquote(given.trimStart(), rest) : withoutComment(given);
    if (name === undefined) problems.push({ variable, problem: 'expected NAME=value' });
    else if (value === undefined) problems.push({ variable, problem: `the quotes around ${name} do not match` });
    else entries.push([name, value]);
  }
  if (problems.length > 0) throw new SettingsError(problems);
  return Object.fromEntries(entries);
}
