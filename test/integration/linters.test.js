import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { REPOSITORY, runTool } from './support/tools.js';

const filesIn = (directory, extension) =>
  readdirSync(join(REPOSITORY, directory), { recursive: true })
    .filter((path) => path.endsWith(extension))
    .map((path) => join(directory, path));

it.each([
  ['shellcheck', [...filesIn('terraform', '.sh'), ...filesIn('scripts', '.sh')]],
  ['actionlint', filesIn('.github/workflows', '.yml')],
])('%s finds nothing in %j', async (linter, files) => {
  expect(files).not.toEqual([]);
  expect(await runTool(linter, files)).toMatchObject({ passed: true, output: '' });
});
