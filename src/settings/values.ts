// Schemas for the text of one variable, and for the values inside the JSON that Terraform writes.
import * as v from 'valibot';
import { ACCOUNT_NAME, enterprise, isOwnerName, parseOwner } from '../fleet/owner.js';

const TRUE_WORDS = ['true', 'yes', 'y', 'on', '1'];
const FALSE_WORDS = ['false', 'no', 'n', 'off', '0'];

/** Reads a JSON value as text, because Terraform writes `1` in some places and `"1"` in others. */
const scalar = (expected: string) =>
  v.pipe(
    v.union([v.string(), v.number(), v.boolean()], expected),
    v.transform((value) => String(value).trim()),
  );

export const text = v.string();

export const flag = v.pipe(
  scalar('expected true or false'),
  v.toLowerCase(),
  v.picklist([...TRUE_WORDS, ...FALSE_WORDS], 'expected true or false'),
  v.transform((word) => TRUE_WORDS.includes(word)),
);

function numeric(pattern: RegExp, noun: string, min: number, max: number) {
  const expected = `expected ${noun} ${max === Infinity ? `of ${min} or more` : `from ${min} to ${max}`}`;
  return v.pipe(
    scalar(expected),
    v.regex(pattern, expected),
    v.transform(Number),
    v.check((value) => value >= min && value <= max, expected),
  );
}

export const integer = (min: number, max = Infinity) => numeric(/^[+-]?\d+(\.0*)?$/, 'a whole number', min, max);

export const decimal = (min: number, max = Infinity) => numeric(/^[+-]?(\d+\.?\d*|\.\d+)$/, 'a number', min, max);

/** A number of `unitMs`, read as milliseconds. */
export const duration = (unitMs: number, min = 0) =>
  v.pipe(
    decimal(min),
    v.transform((count) => count * unitMs),
  );

export const oneOf = <const Word extends string>(...words: Word[]) =>
  v.pipe(v.string(), v.trim(), v.toLowerCase(), v.picklist(words, `expected one of ${words.join(', ')}`));

export const json = <Schema extends v.GenericSchema>(schema: Schema) =>
  v.pipe(v.string(), v.parseJson(undefined, 'expected JSON'), schema);

const commaList = v.pipe(
  v.string(),
  v.transform((value) => value.split(',')),
);

/** A list separated by commas, or a JSON array of strings. Blank items are dropped. */
export const list = v.pipe(
  v.lazy((value) => (String(value).startsWith('[') ? json(v.array(v.string())) : commaList)),
  v.transform((items) => items.map((item) => item.trim()).filter(Boolean)),
);

export const nonEmptyList = v.pipe(list, v.minLength(1, 'expected at least one item'));

export const url = v.pipe(
  v.string(),
  v.check((value) => /^https?:\/\//i.test(value) && URL.canParse(value), 'expected an http(s) URL'),
  v.transform((value) => value.replace(/\/+$/, '')),
);

export const parameterPath = v.pipe(
  v.string(),
  v.regex(/^\/.*[^/]/, 'expected an SSM path such as /runners/tokens'),
  v.transform((value) => value.replace(/\/+$/, '')),
);

/** A JSON object in which null and blank mean unset, as they do in a variable. */
export const sparse = <Schema extends v.GenericSchema>(schema: Schema) =>
  v.pipe(
    v.custom<object>((value) => typeof value === 'object' && !!value && !Array.isArray(value), 'expected an object'),
    v.transform((value): unknown =>
      Object.fromEntries(Object.entries(value).filter(([, inner]) => inner !== null && inner !== '')),
    ),
    schema,
  );

/** -1 stands for no maximum. */
export const maximumCount = v.pipe(
  integer(-1),
  v.transform((count) => (count === -1 ? Infinity : count)),
);

export const enterpriseSlug = v.pipe(
  v.string(),
  v.regex(ACCOUNT_NAME, "expected an enterprise's slug, such as big for github.com/enterprises/big"),
  v.transform(enterprise),
);

export const ownerName = v.pipe(
  text,
  v.check(isOwnerName, 'expected an organisation, owner/repository or enterprises/slug'),
  v.transform((name) => parseOwner(name)!),
);
