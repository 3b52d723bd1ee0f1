// Terraform, the handlers and the manual share names that no compiler checks.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { TAG } from '../../src/fleet/tags.js';
import { EC2_LABELS } from '../../src/routing/ec2-labels.js';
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

it('knows the same keys of ghr-ec2- labels as the handlers', () => {
  expect(read('terraform/modules/inputs/ec2-label-keys.txt').match(/\S+/g)).toEqual([...EC2_LABELS.keys()].toSorted());
});

describe.each([
  ['terraform', ['modules/inputs/variables.tf', 'modules/inputs/runner-config.tf', 'modules/monitoring/variables.tf']],
  ['terraform/modules/add-on', ['inputs/main.tf', '../monitoring/variables.tf']],
])('the inputs of %s that hold objects', (module, typeFiles) => {
  const variablesIn = (path) => [
    ...read(`${module}/${path}`).matchAll(/^variable "(\w+)" \{(.*?)^(?:\}| {2}validation)/gms),
  ];
  const declared = variablesIn('variables.tf');
  const untyped = declared.filter(([, , body]) => /type += any/.test(body)).map(([, name]) => name);

  it('are left untyped, so that no unknown field is dropped', () => {
    expect(declared.filter(([, , body]) => body.includes('object(')).map(([, name]) => name)).toEqual([]);
  });

  it('are checked for exactly the fields that their types have', () => {
    const types = typeFiles.flatMap(variablesIn);
    const typed = untyped
      .map((wanted) => types.find(([, name]) => name === wanted))
      // A launch template may be a whole resource, with any number of other attributes.
      .map(([, , body]) => body.replace(/(?<=launch_template += optional\().*/, ''))
      .flatMap((body) => namesIn(body, /(?<!^ {2})\b(\w+) += (?:optional|list|string|number|bool)\b/gm));
    const lists = namesIn(read(`${module}/inputs.tf`), /known = \[(.*?)\]/gs);
    expect(new Set(namesIn(lists.join(), /"(\w+)"/g))).toEqual(new Set(typed));
  });

  it('have their fields read only where they have their defaults', () => {
    const files = readdirSync(join(import.meta.dirname, '../..', module)).filter((file) =>
      /(?<!^inputs)\.tf$/.test(file),
    );
    const rawRead = new RegExp(`\\bvar\\.(${untyped.join('|')})[.[]|\\bvar\\.runner_config`);
    expect(files.filter((file) => rawRead.test(read(`${module}/${file}`)))).toEqual([]);
  });
});

it.each([
  ['docs/terraform.md', 'terraform/variables.tf', /^variable "(\w+)"/gm],
  ['docs/terraform.md', 'terraform/outputs.tf', /^output "(\w+)"/gm],
  [
    'docs/terraform.md docs/instances.md docs/warm-pool.md docs/scale-down.md',
    'terraform/modules/inputs/runner-config.tf',
    /^ +(\w+) += (?:optional|object|list|string)/gm,
  ],
  ['docs/migration.md', 'terraform/modules/add-on/variables.tf', /^variable "(\w+)"/gm],
  ['docs/runbook.md', 'terraform/modules/monitoring/alarms.tf', /kind += "([\w-]+)"/g],
])('has in %s every name of %s', (pages, source, pattern) => {
  const text = pages.split(' ').map(read).join('\n');
  expect(namesIn(read(source), pattern).filter((name) => !text.includes(`\`${name}\``))).toEqual([]);
});
