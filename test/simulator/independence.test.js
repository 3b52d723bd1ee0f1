// A checker that borrows the product's constants, or reads its records, agrees with the product's bugs.
import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

const folder = new URL('../../src/simulator/checkers/', import.meta.url);
const checkers = readdirSync(folder).map((name) => [name, readFileSync(new URL(name, folder), 'utf8')]);

test.each(checkers)('%s imports only checkers, the world, units of time and plain helpers', (_, text) => {
  const imports = [...text.matchAll(/(?:from |import\()'([^']+)'/g)].map(([, name]) => name);
  const allowed = /^(\.\/|\.\.\/world\/)[\w-]+\.js$|^\.\.\/\.\.\/runtime\/(clock|collections|iso-time)\.js$/;
  expect(imports.filter((name) => !allowed.test(name))).toEqual([]);
});

test.each(checkers)('%s reads no decision, record, tag or message of the product', (_, text) => {
  const code = text.replace(/\/\*[\s\S]*?\*\/|\/\/.*/g, '');
  expect(code.match(/(?<![\w-])(reason|decisions|table|tags|reportedTags|description|body)\b(?![-'])/g)).toBeNull();
});
