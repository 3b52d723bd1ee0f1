import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { TAG } from '../src/fleet/tags.js';
import { EC2_LABELS } from '../src/routing/ec2-labels.js';
import { RECONCILE_REASONS } from '../src/reconcile/decision.js';
import { SWEEP_REASONS } from '../src/scale-down/decision.js';
import { SET_REASONS } from '../src/scale-sets/report.js';
import { DISPATCH_REASONS } from '../src/scale-up/decision.js';
import { STANDBY_REASONS } from '../src/warm-pool/standby-plan.js';
import { simulatedEnvironment } from '../src/simulator/settings.js';
import { HANDLERS, readSettings } from '../src/wiring/handlers.js';
import { parseVariable } from '../src/settings/parse.js';
import { scaleDown, webhook } from '../src/settings/variables.js';
import { dependsOnAccount, neededActions } from './support/needed-actions.js';

const root = new URL('../', import.meta.url);
const read = (page) => readFileSync(new URL(page, root), 'utf8');
const manual = readdirSync(new URL('docs', root))
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`);

/** The cells of the tables with this header, without their backticks. */
function rowsUnder(page, ...header) {
  const cellsOf = (line) =>
    line
      .split('|')
      .slice(1, -1)
      .map((cell) => cell.replaceAll('`', '').trim());
  const tables = read(page)
    .match(/(^\|.*\n)+/gm)
    .map((table) => table.trimEnd().split('\n').map(cellsOf));
  return tables
    .filter(([first]) => header.every((name, index) => first[index] === name))
    .flatMap((table) => table.slice(2));
}

test('the settings reference has every variable, with its default and its readers', () => {
  const uses = Object.entries(HANDLERS).flatMap(
    ([
      handler,
      {
        settings: { variables },
      },
    ]) => Object.values(variables).map((variable) => ({ handler, ...variable })),
  );
  const expected = uses.map(({ name }) => {
    const ofName = uses.filter((use) => use.name === name);
    const defaults = new Set(ofName.map(({ required, fallback = '' }) => (required ? 'required' : fallback)));
    const everywhere = ofName.length === Object.keys(HANDLERS).length;
    return [
      name,
      [
        [...defaults].filter(Boolean).join(', '),
        everywhere ? 'all' : ofName.map(({ handler }) => HANDLERS[handler].title).join(', '),
      ],
    ];
  });
  const documented = rowsUnder('docs/settings.md', 'Variable').map(([name, fallback, readers]) => [
    name,
    [fallback, readers],
  ]);
  expect(Object.fromEntries(documented)).toEqual(Object.fromEntries(expected));
  expect(documented).toHaveLength(new Map(expected).size);
});

test('the permissions page gives each handler the actions that the code says it needs', () => {
  const actionsIn = (cell) => (cell.match(/\b[a-z\d]+:[A-Z]\w+/g) ?? []).filter((action) => !dependsOnAccount(action));
  const launchRights = rowsUnder('docs/permissions.md', 'Actions', 'On').flatMap(([cell]) => actionsIn(cell));
  const rows = new Map();
  let handler;
  for (const [name, cell] of rowsUnder('docs/permissions.md', 'Handler', 'Actions')) {
    handler = name || handler;
    rows.set(handler, [...(rows.get(handler) ?? []), cell]);
  }
  const documented = (name) =>
    rows.get(name).flatMap((cell) => {
      if (cell.includes('launch rights')) return launchRights;
      return cell.startsWith('Those of ') ? documented(cell.split(' ')[2]) : actionsIn(cell);
    });

  const everyOption = {
    ENABLE_STANDBY: 'true',
    LEDGER_TABLE: 'ledger',
    SCALE_UP_EARLY_RETURN_QUEUE_URL: 'https://sqs.example/1/builds',
    JOB_RETRY_CONFIG: '{"enable":true,"queueUrl":"https://sqs.example/1/retries"}',
    PARAMETER_RUNNER_RELEASE_NAME: '/ci/runner-release',
    PARAMETER_RUNNER_POOLS_NAME: '/ci/pools',
    RUNNER_POOLS: '',
  };
  const [, ledgerRights] = rowsUnder('docs/permissions.md', 'When').find(([when]) => when.includes('ledger'));
  for (const name of Object.keys(HANDLERS)) {
    const ledger = ['ssmHousekeeper', 'runnerReleaseHandler'].includes(name) ? [] : actionsIn(ledgerRights);
    expect({ [name]: new Set([...documented(name), ...ledger]) }).toEqual({
      [name]: neededActions(name, readSettings(name, { ...simulatedEnvironment({}), ...everyOption })),
    });
  }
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

test('the settings reference names only Terraform inputs that exist', () => {
  const cells = read('docs/settings.md')
    .match(/^\| `.*/gm)
    .map((row) => row.split('|')[4]);
  const named = cells.flatMap((cell) => cell.match(/(?<=`)[\w.]+(?=`)/g) ?? []);
  const inputs = terraformInputs();
  expect(named).toContain('warm_pool.owner');
  expect(named.filter((name) => !inputs.has(name))).toEqual([]);
});

test('a setting has an entry under Terraform exactly if the module sets it', () => {
  const rows = rowsUnder('docs/settings.md', 'Variable', 'Default', 'Read by', 'Terraform');
  const isSet = ([name]) => new RegExp(`\\b${name} += `).test(terraform);
  expect(rows.filter((row) => row[3] !== '').map(([name]) => name)).toEqual(rows.filter(isSet).map(([name]) => name));
});

test('the runbook lists every alarm', () => {
  const kinds = read('terraform/modules/monitoring/alarms.tf').match(/(?<=\bkind += ")[\w-]+/g);
  const documented = rowsUnder('docs/runbook.md', 'Kind').map(([link]) => /\[(.*?)\]/.exec(link)[1]);
  expect(new Set(documented)).toEqual(new Set(kinds));
});

test.each([
  ['scale-down', SWEEP_REASONS],
  ['scale-up', DISPATCH_REASONS],
  ['scale-sets', SET_REASONS],
  ['webhook', RECONCILE_REASONS],
])('%s.md has the reason codes of the code', (page, reasons) => {
  const lowerCased = (rows) => rows.map((row) => row.join(' | ').toLowerCase());
  expect(lowerCased(rowsUnder(`docs/${page}.md`, 'Reason', 'Counted as'))).toEqual(
    lowerCased(Object.entries(reasons).map((entry) => entry.flat())),
  );
});

test('warm-pool.md has the standbys’ reason codes', () => {
  expect(rowsUnder('docs/warm-pool.md', 'Reason', 'Action').map((row) => row.join().toLowerCase())).toEqual(
    Object.entries(STANDBY_REASONS).map((entry) => entry.flat().join().toLowerCase()),
  );
});

test('every tag is documented', () => {
  const documented = rowsUnder('docs/stored-formats.md', 'Tag').flatMap(([tags]) =>
    tags.replace('<job id>', '').split(', '),
  );
  expect(new Set(documented)).toEqual(new Set(Object.values(TAG)));
});

test('every dynamic label is documented', () => {
  const documented = rowsUnder('docs/launching.md', 'Group').flatMap(([group, keys]) => {
    const names = keys.replace(/ \(.*?\)|[#?]|\[\]/g, '').split(', ');
    if (group.includes('-min')) return names.flatMap((name) => [`${name}-min`, `${name}-max`]);
    return names.map((name) => (group.endsWith('-') ? group + name : name));
  });
  expect(new Set(documented)).toEqual(new Set(EC2_LABELS.keys()));
});

test.each([
  ['scale-down', scaleDown.idleSchedule],
  ['webhook', webhook.pools],
  ['scale-sets', webhook.pools],
])('the JSON example in %s.md is a valid setting', (page, variable) => {
  const [, example] = /```json\n(.*?)```/s.exec(read(`docs/${page}.md`));
  expect(parseVariable(variable, example)).toMatchObject({ value: [expect.anything()], problems: [] });
});

test.each(['README.md', 'CONTRIBUTING.md', ...manual])('the links in %s lead somewhere', (page) => {
  const anchorsOf = (url) =>
    read(url)
      .match(/^#+ .*/gm)
      .map((heading) =>
        heading
          .replace(/^#+ |[^\w -]/g, '')
          .toLowerCase()
          .replaceAll(' ', '-'),
      );
  const broken = [...read(page).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]*))?\)/g)].filter(([, path, anchor]) => {
    const target = new URL(path, new URL(page, root));
    return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test('the README lists every page', () => {
  expect(manual.filter((page) => !read('README.md').includes(`](${page})`))).toEqual([]);
});

test.each(['README.md', 'CONTRIBUTING.md', ...manual])('%s has no unresolved merge conflict', (page) => {
  expect(read(page).match(/^(<{7}|>{7}) .*/gm)).toBeNull();
});
