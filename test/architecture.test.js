import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { expect, test } from 'vitest';

const root = new URL('../src/', import.meta.url);
const sources = readdirSync(root, { recursive: true })
  .filter((path) => path.endsWith('.ts'))
  .map((path) => ({ path: path.replaceAll('\\', '/'), text: readFileSync(new URL(path, root), 'utf8') }));
const partOf = (path) => (path.includes('/') ? path.split('/')[0] : 'wiring');
const importsOf = ({ text }) => [...text.matchAll(/(?:from |import\()'([^']+)'/g)].map(([, name]) => name);

const BASE = ['runtime', 'fleet', 'settings', 'ledger'];
/** Used by more than one use case. */
const SHARED = {
  routing: [],
  demand: ['routing'],
  observe: ['demand', 'report'],
  report: [],
  termination: [],
  launch: ['demand', 'runner-release', 'routing', 'observe', 'report', 'termination'],
  'idle-confirmation': [],
};
const USE_CASES = {
  'scale-down': [],
  'scale-up': [],
  'warm-pool': ['runner-release'],
  'job-retry': [],
  archive: [],
  housekeeper: [],
  bake: [],
  'job-events': [],
  webhook: ['job-events'],
  'instance-events': ['scale-down'],
  'spot-rerun': [],
  reconcile: ['spot-rerun'],
  'runner-release': [],
  'scale-sets': ['job-events'],
};
const CORE = [...BASE, ...Object.keys(SHARED), ...Object.keys(USE_CASES)];
const eachWith = (parts, common) =>
  Object.fromEntries(Object.entries(parts).map(([part, others]) => [part, [...common, ...others]]));
const MAY_IMPORT = {
  runtime: [],
  fleet: ['runtime'],
  settings: ['runtime', 'fleet'],
  ledger: ['runtime', 'fleet'],
  aws: BASE,
  github: BASE,
  ...eachWith(SHARED, BASE),
  ...eachWith(USE_CASES, [...BASE, ...Object.keys(SHARED)]),
  wiring: [...CORE, 'aws', 'github'],
  simulator: [...CORE, 'wiring'],
  testing: [...BASE, 'wiring', 'simulator'],
  cli: [...CORE, 'aws', 'github', 'wiring', 'simulator'],
};

test('imports point one way', () => {
  const wrongWay = sources.flatMap((source) =>
    importsOf(source)
      .filter((name) => name.startsWith('.'))
      .map((name) => posix.join(posix.dirname(source.path), name))
      .filter((target) => ![partOf(source.path), ...MAY_IMPORT[partOf(source.path)]].includes(partOf(target)))
      .map((target) => `${source.path} -> ${target}`),
  );
  expect(wrongWay).toEqual([]);
});

test('only the adapters and the wiring import an SDK', () => {
  const usesSdk = (source) => importsOf(source).some((name) => /^@aws-sdk|^@octokit\/(rest|auth-app)/.test(name));
  expect(new Set(sources.filter(usesSdk).map(({ path }) => partOf(path)))).toEqual(
    new Set(['aws', 'github', 'wiring']),
  );
});

test('one function is the only way to TerminateInstances', () => {
  const pathsWith = (pattern) =>
    sources
      .filter(({ text }) => pattern.test(text))
      .map(({ path }) => path)
      .sort((a, b) => a.localeCompare(b));
  expect(pathsWith(/\bTerminateInstancesCommand\b/)).toEqual(['aws/dry-run.ts', 'aws/ec2.ts']);
  // The port's method, whether it is called, passed on or destructured.
  expect(pathsWith(/\.terminate\b|\bterminate\b[^{}]*\} =|\['terminate'\]/)).toEqual([
    'cli/doctor/dry-runs.ts', // A request with DryRun.
    'cli/sizing/replayer.ts', // A worker thread.
    'termination/terminate.ts',
  ]);
});

test('only the settings touch process.env', () => {
  expect(sources.filter(({ text }) => text.includes('process.env')).map(({ path }) => path)).toEqual([
    'settings/environment.ts',
  ]);
});

test('the fleet’s vocabulary and the count of demand are pure', () => {
  const doesIo = ({ path, text }) =>
    ['fleet', 'demand'].includes(partOf(path)) && /\b(async|await)\b|from 'node:(?!crypto)/.test(text);
  expect(sources.filter(doesIo).map(({ path }) => path)).toEqual([]);
});

test('only the codec reads a tag', () => {
  const readsTags = ({ path, text }) => partOf(path) !== 'simulator' && /tags\[TAG\./.test(text);
  expect(sources.filter(readsTags).map(({ path }) => path)).toEqual(['fleet/tags.ts']);
});
