import { messageOf } from '../../runtime/failure.js';
import { UsageError } from '../exit.js';

export interface JsonValue {
  value: unknown;
  /** Where it starts, from 1. */
  line: number;
}

/** The objects and arrays of a text that holds any number of them, one after another. */
export function* jsonValues(text: string, name: string): Generator<JsonValue> {
  let line = 1;
  let counted = 0;
  const lineAt = (offset: number) => {
    for (; counted < offset; counted++) if (text[counted] === '\n') line++;
    return line;
  };

  // \s covers the byte order marks of files that were joined.
  const nonBlank = /\S/g;
  for (let found; (found = nonBlank.exec(text));) {
    const start = found.index;
    if (found[0] !== '{' && found[0] !== '[') {
      const excerpt = text.slice(start, start + 30).split(/[\r\n]/)[0];
      throw new UsageError(`${name}, line ${lineAt(start)}: expected a JSON object or array, not "${excerpt}"`);
    }
    const end = endOfValue(text, start);
    let value: unknown;
    try {
      value = JSON.parse(text.slice(start, end));
    } catch (error) {
      const [, problem = messageOf(error), offset] = /^(.*) in JSON at position (\d+)/.exec(messageOf(error)) ?? [];
      throw new UsageError(
        `${name}, line ${lineAt(start)}: the JSON that starts here is ${end ? 'not valid' : 'cut off'}`,
        offset ? `${problem}, on line ${lineAt(start + Number(offset))}.` : problem,
      );
    }
    yield { value, line: lineAt(start) };
    nonBlank.lastIndex = end!;
  }
}

/** Only matches brackets; whether what lies between them is JSON is left to the parser. */
function endOfValue(text: string, start: number): number | undefined {
  let depth = 0;
  let quoted = false;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (quoted) {
      if (character === '\\') at++;
      else if (character === '"') quoted = false;
    } else if (character === '"') quoted = true;
    else if (character === '{' || character === '[') depth++;
    else if ((character === '}' || character === ']') && --depth === 0) return at + 1;
  }
  return undefined;
}
