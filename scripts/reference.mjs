// Fills the generated parts of docs/reference.md from the code. Values come from the modules, and words from their comments.
import { readFileSync } from 'node:fs';
import { BAKE_REASONS } from '../src/bake/decision.js';
import { neededRights } from '../src/cli/doctor/needed-rights.js';
import { TAG } from '../src/fleet/tags.js';
import { INSTANCE_EVENT_REASONS } from '../src/instance-events/decision.js';
import { LIFETIMES_MS } from '../src/ledger/records.js';
import { RECONCILE_REASONS } from '../src/reconcile/decision.js';
import { EC2_LABELS } from '../src/routing/ec2-labels.js';
import { DAY_MS, HOUR_MS } from '../src/runtime/clock.js';
import { SWEEP_REASONS } from '../src/scale-down/decision.js';
import { SET_REASONS } from '../src/scale-sets/report.js';
import { DISPATCH_REASONS } from '../src/scale-up/decision.js';
import { RERUN_REASONS } from '../src/spot-rerun/plan.js';
import { STANDBY_REASONS } from '../src/warm-pool/standby-plan.js';
import { HANDLERS, readSettings } from '../src/wiring/handlers.js';

/**
 * A heading, its reason codes, and what their second column is called if they have one.
 * @type {[string, object, string?][]}
 */
const REASON_TABLES = [
  ['Scale-down', SWEEP_REASONS, 'Counted as'],
  ['Scale-up', DISPATCH_REASONS, 'Counted as'],
  ['Reconciler', RECONCILE_REASONS, 'Counted as'],
  ['Re-run', RERUN_REASONS],
  ['Standby', STANDBY_REASONS, 'Action'],
  ['Bake', BAKE_REASONS, 'Action'],
  ['Scale set', SET_REASONS, 'Counted as'],
  ['Instance event', INSTANCE_EVENT_REASONS],
];

const queue = (name) => `https://sqs.example/123456789012/${name}`;

/** The settings that every handler needs, named so that they read well in the table of rights. */
const REQUIRED = {
  ENVIRONMENT: 'PREFIX',
  PARAMETER_GITHUB_APP_ID_NAME: '/APP_PARAMETERS',
  PARAMETER_GITHUB_APP_KEY_BASE64_NAME: '/APP_PARAMETERS',
  PARAMETER_GITHUB_APP_WEBHOOK_SECRET: '/WEBHOOK_SECRET',
  PARAMETER_RUNNER_POOLS_NAME: '/ROUTING_TABLE',
  PARAMETER_RUNNER_RELEASE_NAME: '/RELEASE',
  SSM_TOKEN_PATH: '/TOKEN_PATH',
  SSM_CLEANUP_CONFIG: '{"tokenPath":"/TOKEN_PATH"}',
  JOB_QUEUE_SCALE_UP_URL: queue('BUILD_QUEUE'),
  LAUNCH_TEMPLATE_NAME: 'any',
  SUBNET_IDS: 'any',
  INSTANCE_TYPES: 'any',
  RUNNER_OWNER: 'any',
  BAKE_DEPLOYMENT: 'PREFIX',
};

/** The settings that call for more rights. Each is added to those before it, and is named beside the rights that it adds. */
const OPTIONS = {
  LEDGER_TABLE: 'LEDGER_TABLE',
  ENABLE_STANDBY: 'true',
  SCALE_UP_EARLY_RETURN_QUEUE_URL: queue('BUILD_QUEUE'),
  JOB_RETRY_CONFIG: JSON.stringify({ enable: true, queueUrl: queue('RETRY_QUEUE') }),
  AMI_ID_SSM_PARAMETER_NAME: '/IMAGE',
  PARAMETER_GITHUB_TOKEN_NAME: '/CLASSIC_TOKEN',
  PARAMETER_REPOSITORY_ALLOW_LIST_NAMES: '/ALLOW_LIST',
};
const ALSO_REQUIRED = { bakeHandler: { BAKE_RECIPE: 'any', LEDGER_TABLE: OPTIONS.LEDGER_TABLE } };
const QUEUES_READ = { scaleUpHandler: ['BUILD_QUEUE'], jobRetryCheck: ['RETRY_QUEUE'] };

const code = (text) => `\`${text}\``;
const codes = (texts) => [...texts].map(code).join(', ');
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const table = (header, rows) =>
  [header, header.map(() => '-'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return [...groups];
}

/** Names the handlers, or those that are left out if that is shorter. */
function handlersCalled(names) {
  const titles = (isAmong) =>
    Object.entries(HANDLERS).flatMap(([name, { title }]) => (names.includes(name) === isAmong ? title : []));
  const [among, others] = [titles(true), titles(false)];
  if (others.length === 0) return 'all';
  return others.length < among.length ? `all but ${others.join(', ')}` : among.join(', ');
}

/** Returns a function that gives the doc comment above a declaration. The pattern's one group is the declared name. */
function commentsIn(file, declaration) {
  const source = readFileSync(`src/${file}`, 'utf8');
  const commented = new RegExp(String.raw`/\*\*((?:(?!\*/)[^])*)\*/\s*${declaration.source}`, 'g');
  const comments = new Map([...source.matchAll(commented)].map(([, comment, name]) => [name, comment]));
  return (name) => {
    if (!comments.has(name)) throw new Error(`The reference needs a /** comment */ above ${name} in src/${file}`);
    return comments
      .get(name)
      .replace(/\s*\n\s*\*?\s*/g, ' ')
      .trim();
  };
}

/** Each variable once, by name. `terraform` is what its comment says sets it in our module. */
export function describeSettings() {
  const commentOn = commentsIn('settings/variables.ts', /(?:const \w+ =|\w+:) \w+\(\s*'([A-Z\d_]+)'/);
  const uses = Object.entries(HANDLERS).flatMap(([handler, { settings }]) =>
    Object.values(settings.variables).map((variable) => ({ handler, ...variable })),
  );
  return groupBy(uses, ({ name }) => name)
    .toSorted(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, ofName]) => {
      const [meaning, terraform = ''] = commentOn(name).replace(/\.$/, '').split('. Terraform: ');
      const requiring = ofName.filter(({ required }) => required).map(({ handler }) => HANDLERS[handler].title);
      const need = requiring.length === ofName.length ? 'required' : `required by ${requiring.join(', ')}`;
      const defaults = ofName.map(({ required, fallback }) => (required ? need : fallback && code(fallback)));
      const readers = ofName.map(({ handler }) => handler);
      return { name, defaults: [...new Set(defaults.filter(Boolean))], meaning, terraform, readers };
    });
}

const settings = () =>
  table(
    ['Variable', 'Default', 'Meaning', 'Terraform', 'Read by'],
    describeSettings().map(({ name, defaults, meaning, terraform, readers }) => [
      code(name),
      defaults.join(', '),
      meaning,
      terraform,
      handlersCalled(readers),
    ]),
  );

const reasons = () =>
  REASON_TABLES.map(([title, reasonCodes, ...column]) => {
    const rows = Object.entries(reasonCodes).map(([reason, entry]) => {
      const cells = [entry].flat();
      return [code(reason), ...cells.slice(0, -1), capitalised(cells.at(-1))];
    });
    return `### ${title} reasons\n\n${table(['Reason', ...column, 'Meaning'], rows)}`;
  }).join('\n\n');

function rightsOf(name, environment) {
  const requests = neededRights(
    { name, settings: readSettings(name, { ...environment, ...ALSO_REQUIRED[name] }) },
    {
      functionArn: 'arn:aws:lambda:eu-west-1:123456789012:function:any',
      routes: [{ environment: 'any', queueUrl: queue('BUILD_QUEUE'), scaleSet: { name: 'any' } }],
      queueArns: QUEUES_READ[name] ?? [],
      runnerRoleArn: 'RUNNER_ROLE',
    },
  );
  return requests.flatMap(({ actions, resource }) => {
    const on = resource
      .replace(/^arn:([^:]*:){4}/, '')
      .replace(/i-\w{17}$/, '*')
      .replace('a-removed-pool', '*');
    return actions.map((action) => ({ action, on }));
  });
}

function rights() {
  const needs = new Map();
  const environment = { ...REQUIRED };
  for (const [option, value] of [[], ...Object.entries(OPTIONS)]) {
    if (option) environment[option] = value;
    for (const handler of Object.keys(HANDLERS)) {
      for (const { action, on } of rightsOf(handler, environment)) {
        const key = `${handler} ${action} ${on}`;
        if (!needs.has(key)) needs.set(key, { handler, action, on, option: option ? code(option) : '' });
      }
    }
  }
  const rows = groupBy(needs.values(), ({ action, on, option }) => `${action} ${on} ${option}`).map(([, same]) => ({
    action: same[0].action,
    cells: [code(same[0].on), handlersCalled(same.map(({ handler }) => handler)), same[0].option],
  }));
  return table(
    ['Actions', 'On', 'Handlers', 'Only with'],
    groupBy(rows, ({ cells }) => cells.join())
      .map(([, same]) => [codes(same.map(({ action }) => action)), ...same[0].cells])
      .toSorted(([a], [b]) => Number(a > b) - Number(a < b)),
  );
}

const labels = () =>
  table(
    ['Value', 'Keys'],
    groupBy(EC2_LABELS, ([, { type }]) => type.expected).map(([expected, same]) => [
      capitalised(expected),
      codes(same.map(([key]) => key)),
    ]),
  );

function tags() {
  const commentOn = commentsIn('fleet/tags.ts', /\w+: '(ghr:[^']+)'/);
  return table(
    ['Tag', 'Value'],
    Object.values(TAG).map((tag) => [code(tag), commentOn(tag)]),
  );
}

function messageFields() {
  const commentOn = commentsIn('fleet/dispatch.ts', /(\w+): (?:v\.|optional)/);
  const [schema] = /const messageSchema[^]*?^\}/m.exec(readFileSync('src/fleet/dispatch.ts', 'utf8'));
  return table(
    ['Field', 'Value'],
    schema.match(/(?<=^ {2})\w+(?=:)/gm).map((field) => [code(field), commentOn(field)]),
  );
}

function ledgerItems() {
  const commentOn = commentsIn('ledger/records.ts', /'?([\w-]+)'?: (?:\w*Record)\b/);
  const lifetime = (ms) => (ms > DAY_MS ? `${ms / DAY_MS} days` : `${ms / HOUR_MS} hours`);
  return table(
    ['`pk`', 'Lifetime', '`sk`, and the record'],
    Object.entries(LIFETIMES_MS).map(([kind, ms]) => [code(kind), lifetime(ms), commentOn(kind)]),
  );
}

const PARTS = { settings, reasons, rights, labels, tags, messageFields, ledgerItems };

/** The page, with what stands between each `<!-- generated: NAME -->` and the next `<!-- end -->` made anew. */
export const regenerated = (page) =>
  page.replace(
    /(<!-- generated: (\w+) -->\n)[^]*?(<!-- end -->)/g,
    (_, start, name, end) => `${start}${PARTS[name]()}\n${end}`,
  );
