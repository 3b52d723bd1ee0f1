import { existsSync, readFileSync } from 'node:fs';
import fc from 'fast-check';
import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate';
import { afterEach, expect, it, vi } from 'vitest';
import { readEnvFile } from '../../src/settings/environment.js';
import { runnerctl, scratch } from './runnerctl.js';

const WINDOW = 'SCALE_DOWN_IDLE_CONFIRMATION_SECONDS';
const builtZip = (files) => scratch('built.zip', zipSync({ 'index.js': strToU8('export {};'), ...files }));

async function pack(assignments, from = builtZip()) {
  const output = scratch('runners.zip');
  const sets = assignments.flatMap((assignment) => ['--set', assignment]);
  const result = await runnerctl(['package', '--from', from, '--output', output, ...sets]);
  const bytes = existsSync(output) ? readFileSync(output) : undefined;
  return { ...result, bytes, defaults: () => readEnvFile(scratch('settings.env', unzipSync(bytes)['settings.env'])) };
}

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

it('adds the defaults and keeps the code', async () => {
  const { code, stderr, bytes, defaults } = await pack([`${WINDOW}=300`, 'SCALE_DOWN_MAX_TERMINATIONS=10%']);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(defaults()).toEqual({ [WINDOW]: '300', SCALE_DOWN_MAX_TERMINATIONS: '10%' });
  expect(strFromU8(unzipSync(bytes)['index.js'])).toBe('export {};');
});

it('gives the same bytes in any order, on any day and in any zone', async () => {
  const first = await pack([`${WINDOW}=300`, 'ENABLE_METRICS=true']);
  vi.setSystemTime('2031-07-01');
  vi.stubEnv('TZ', 'Pacific/Auckland');
  const second = await pack(['ENABLE_METRICS=true', `${WINDOW}=300`]);
  expect(second.bytes.equals(first.bytes)).toBe(true);
});

it('writes JSON with quotes, hashes and line breaks as it is', async () => {
  const value = '[\n  {"Key": "team", "Value": "a#b\\n it\'s $HOME"}\n]';
  expect((await pack([`SSM_PARAMETER_STORE_TAGS=${value}`])).defaults()).toEqual({ SSM_PARAMETER_STORE_TAGS: value });
});

it('refuses any value that would not read back unchanged', async () => {
  const from = builtZip();
  const text = fc.string({ unit: fc.constantFrom(...'an =#\\\n\r\'"`$é'.split('')), maxLength: 8 });
  const readsBack = fc.asyncProperty(text, async (inner) => {
    const { code, defaults } = await pack([`RUNNER_GROUP_NAME=x${inner}x`, 'USER_AGENT=after'], from);
    fc.pre(code === 0);
    expect(defaults()).toEqual({ RUNNER_GROUP_NAME: `x${inner}x`, USER_AGENT: 'after' });
  });
  await fc.assert(readsBack, { seed: 1, numRuns: 200 });
});

it.each([
  ['SCALE_DOWN_IDLE_CONFIRMATION_SECOND=300', `Did you mean ${WINDOW}?`],
  ['idle_confirmation_seconds=300', `Did you mean ${WINDOW}?`],
  [`${WINDOW}=-1`, `${WINDOW}: expected a number of 0 or more`],
  [`${WINDOW}=`, 'has no value'],
  [WINDOW, 'takes NAME=VALUE'],
  ['USER_AGENT=\'"`x', 'cannot be written'],
])('refuses %s and writes nothing', async (assignment, text) => {
  expect(await pack([assignment])).toMatchObject({ code: 2, stderr: expect.stringContaining(text), bytes: undefined });
});

it.each([
  ['PARAMETER_GITHUB_APP_KEY_BASE64_NAME', btoa('-----BEGIN RSA PRIVATE KEY-----')],
  ['PARAMETER_GITHUB_APP_WEBHOOK_SECRET', '5f2b'.repeat(10)],
  ['GHES_URL', 'https://admin:hunter2@ghes.example'],
  ['DRY_RUN', `ghp_${'x'.repeat(36)}`],
  ['AWS_SECRET_ACCESS_KEY', 'hunter2'],
])('refuses a secret in %s without showing it', async (name, value) => {
  const { code, stderr, bytes } = await pack([`${name}=${value}`]);
  expect({ code, bytes }).toEqual({ code: 2, bytes: undefined });
  expect(stderr).toContain(name);
  expect(stderr).not.toContain(value);
});

it("warns of a default that the stock module's environment would override", async () => {
  const { code, stderr } = await pack(['MINIMUM_RUNNING_TIME_IN_MINUTES=10']);
  expect(code).toBe(0);
  expect(stderr).toContain('terraform-aws-github-runner sets MINIMUM_RUNNING_TIME_IN_MINUTES');
});

it('does not inherit the defaults of an earlier package', async () => {
  const { defaults, stderr } = await pack([`${WINDOW}=300`], builtZip({ 'settings.env': strToU8('DRY_RUN=true') }));
  expect(defaults()).toEqual({ [WINDOW]: '300' });
  expect(stderr).toContain('is not carried over');
});

it('refuses a source that is no zip, or is the output', async () => {
  expect((await pack([], scratch('a.zip', 'text'))).stderr).toContain('is not a zip file');
  const zip = builtZip();
  expect((await runnerctl(['package', '--from', zip, '-o', zip])).stderr).toContain('is the zip to start from');
});
