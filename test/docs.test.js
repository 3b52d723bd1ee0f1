import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { describeSettings, regenerated } from '../scripts/reference.mjs';
import { parseVariable } from '../src/settings/parse.js';
import { scaleDown, webhook } from '../src/settings/variables.js';

const root = new URL('../', import.meta.url);
const read = (path) => readFileSync(new URL(path, root), 'utf8');
const filesIn = (folder, pattern) =>
  readdirSync(new URL(folder, root), { recursive: true })
    .map((path) => `${folder}/${path.replaceAll('\\', '/')}`)
    .filter((path) => pattern.test(path) && !path.includes('/.terraform/'));
const manual = filesIn('docs', /\.md$/);
const pages = ['README.md', 'CHANGELOG.md', 'CONTRIBUTING.md', ...manual];

test('the reference is current; "npm run reference" makes it so', () => {
  const page = read('docs/reference.md');
  expect(page).toBe(regenerated(page));
});

test('the reference would be seen to be stale', () => {
  const page = read('docs/reference.md');
  const stale = page.replace(/^\| `DRY_RUN`.*\n/m, '');
  expect(stale).not.toBe(page);
  expect(regenerated(stale)).toBe(regenerated(page));
});

const terraformSources = readdirSync(new URL('terraform', root), { recursive: true, encoding: 'utf8' })
  .filter((path) => /^(modules\/[\w-]+\/)?[\w-]+\.tf$/.test(path))
  .map((path) => ({ isInput: /^(modules\/inputs\/)?[^/]+$/.test(path), text: read(`terraform/${path}`) }));
const terraform = terraformSources.map(({ text }) => text).join('\n');

/** The root module's variables and a pool's fields, with their own fields written as `reconciler.enabled`. */
function terraformInputs() {
  const variables = terraformSources
    .filter(({ isInput }) => isInput)
    .flatMap(({ text }) => [...text.matchAll(/^variable "(\w+)" \{(.*?)^(?:\}| {2}validation)/gms)]);
  const inputs = new Set();
  for (const [, variable, body] of variables) {
    inputs.add(variable);
    const path = variable === 'runner_config' ? [] : [variable];
    let field;
    for (const [token, name] of body.slice(body.indexOf('type ')).matchAll(/(\w+) += |[{}]/g)) {
      if (token === '{') path.push(field === 'type' ? undefined : field);
      else if (token === '}') path.pop();
      else inputs.add([...path, (field = name)].filter(Boolean).join('.'));
    }
  }
  return inputs;
}

test('the settings name only Terraform inputs that exist', () => {
  const named = describeSettings().flatMap((setting) => setting.terraform.match(/(?<=`)[\w.]+(?=`)/g) ?? []);
  const inputs = terraformInputs();
  expect(named).toContain('warm_pool.owner');
  expect(named.filter((name) => !inputs.has(name))).toEqual([]);
});

test('a setting’s comment mentions Terraform exactly if the module sets it', () => {
  const isSet = (name) => new RegExp(`\\b${name} += `).test(terraform);
  expect(describeSettings().filter((setting) => isSet(setting.name) !== (setting.terraform !== ''))).toEqual([]);
});

test('the runbook has no alarm that the module lacks', () => {
  const [, section] = /^## Alarms$(.*?)^## /ms.exec(read('docs/runbook.md'));
  const documented = section.match(/^\| `[^|]*/gm).flatMap((cell) => cell.match(/[a-z][\w-]+/g));
  expect(documented.filter((kind) => !terraform.includes(`"${kind}"`))).toEqual([]);
});

test.each([
  ['scale-down', scaleDown.idleSchedule],
  ['reference', webhook.pools],
])('the JSON example in %s.md is a valid setting', (page, variable) => {
  const [, example] = /```json\n(.*?)```/s.exec(read(`docs/${page}.md`));
  expect(parseVariable(variable, example).problems).toEqual([]);
});

/** Whether the file exists, and has a heading with the anchor if there is one. */
function resolves(url, anchor) {
  if (!existsSync(url)) return false;
  if (anchor === undefined) return true;
  const anchorOf = (heading) =>
    heading
      .replace(/^#+ |[^\w -]/g, '')
      .toLowerCase()
      .replaceAll(' ', '-');
  return read(url)
    .match(/^#+ .*/gm)
    .some((heading) => anchorOf(heading) === anchor);
}

test.each(pages)('the links in %s lead somewhere', (page) => {
  const links = [...read(page).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]*))?\)/g)];
  const broken = links.filter(([, path, anchor]) => !resolves(new URL(path, new URL(page, root)), anchor));
  expect(broken.map(([link]) => link)).toEqual([]);
});

test('the code names only pages and sections that exist', () => {
  const files = ['src', 'terraform', 'scripts', 'test'].flatMap((folder) =>
    filesIn(folder, /\.(ts|m?js|tf|hcl|sh|ps1)$/),
  );
  const mentions = files.flatMap((file) =>
    [...read(file).matchAll(/(docs\/[\w-]+\.md)(?:#([\w-]+))?/g)].map(([, path, anchor]) => ({ file, path, anchor })),
  );
  expect(mentions).not.toEqual([]);
  expect(mentions.filter(({ path, anchor }) => !resolves(new URL(path, root), anchor))).toEqual([]);
});

test('the README lists every page', () => {
  expect(manual.filter((page) => !read('README.md').includes(`](${page})`))).toEqual([]);
});

test.each(pages)('%s has no unresolved merge conflict', (page) => {
  expect(read(page).match(/^(<{7}|>{7}) .*/gm)).toBeNull();
});
