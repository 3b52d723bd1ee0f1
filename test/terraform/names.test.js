// Terraform, the handlers and the manual share names that no compiler checks.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { TAG } from '../../src/fleet/tags.js';
import { HANDLERS } from '../../src/wiring/handlers.js';

const read = (path) => readFileSync(join(import.meta.dirname, '../..', path), 'utf8');

const allTerraform = readdirSync(join(import.meta.dirname, '../../terraform'), { recursive: true, encoding: 'utf8' })
  .filter((path) => path.endsWith('.tf'))
  .map((path) => read(`terraform/${path}`))
  .join('\n');

function namesIn(text, pattern) {
  const names = [...new Set([...text.matchAll(pattern)].map(([, name]) => name))];
  if (names.length === 0) throw new Error(`Nothing matches ${pattern}`);
  return names;
}

it('sets only variables that a handler reads', () => {
  const known = Object.values(HANDLERS).flatMap(({ settings: { variables } }) =>
    Object.values(variables).map((v) => v.name),
  );
  const set = namesIn(allTerraform, /(?:^|\{) +([A-Z][A-Z_\d]{3,}) += /gm);
  expect(set.filter((name) => !known.includes(name))).toEqual([]);
});

it('deploys every handler', () => {
  expect(new Set(namesIn(allTerraform, /^ +handler += "(\w+)"/gm))).toEqual(new Set(Object.keys(HANDLERS)));
});

it('names only tags that the handlers use', () => {
  const tags = namesIn(allTerraform, /(ghr:[\w:-]+)/g);
  expect(tags.filter((tag) => !Object.values(TAG).includes(tag))).toEqual([]);
});

it.each([
  ['docs/terraform.md', 'terraform/variables.tf', /^variable "(\w+)"/gm],
  ['docs/terraform.md', 'terraform/outputs.tf', /^output "(\w+)"/gm],
  [
    'docs/terraform.md docs/instances.md',
    'terraform/runner-config.tf',
    /^ +(\w+) += (?:optional|object|list|string)/gm,
  ],
  ['docs/terraform.md', 'terraform/modules/add-on/variables.tf', /^variable "(\w+)"/gm],
  ['docs/runbook.md', 'terraform/modules/monitoring/alarms.tf', /kind += "([\w-]+)"/g],
])('has in %s every name of %s', (pages, source, pattern) => {
  const text = pages.split(' ').map(read).join('\n');
  expect(namesIn(read(source), pattern).filter((name) => !text.includes(`\`${name}\``))).toEqual([]);
});
