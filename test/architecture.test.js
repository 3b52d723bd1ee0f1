import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { expect, test } from 'vitest';

const root = new URL('../src/', import.meta.url);
const sources = readdirSync(root, { recursive: true })
  .filter((path) => path.endsWith('.ts'))
  .map((path) => ({ path: path.replaceAll('\\', '/'), text: readFileSync(new URL(path, root), 'utf8') }));
const partOf = (path) => (path.includes('/') ? path.split('/')[0] : 'wiring');
const importsOf = ({ text }) => [...text.matchAll(/(?:from |import\()'([^']+)'/g)].map(([, name]) => name);

const BASE = ['runtime', 'fleet', 'settings'];
const USE_CASES = {
  'idle-confirmation': [],
  'scale-down': ['idle-confirmation'],
  routing: [],
  launch: ['routing'],
  'scale-up': ['launch', 'routing'],
  pool: ['launch', 'routing'],
  'job-retry': [],
  housekeeper: [],
  'job-events': [],
  webhook: ['job-events', 'routing'],
  reconcile: ['routing'],
};
const CORE = [...BASE, ...Object.keys(USE_CASES)];
const MAY_IMPORT = {
  runtime: [],
  fleet: ['runtime'],
  settings: ['runtime', 'fleet'],
  aws: BASE,
  github: BASE,
  ...Object.fromEntries(Object.entries(USE_CASES).map(([part, others]) => [part, [...BASE, ...others]])),
  wiring: [...CORE, 'aws', 'github'],
  simulator: CORE,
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

test('only the settings touch process.env', () => {
  expect(sources.filter(({ text }) => text.includes('process.env')).map(({ path }) => path)).toEqual([
    'settings/environment.ts',
  ]);
});
