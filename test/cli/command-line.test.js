import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { build } from 'esbuild';
import { describe, expect, it } from 'vitest';
import { EXIT } from '../../src/cli/exit.js';
import { formatDuration } from '../../src/cli/format.js';
import { createProgram } from '../../src/cli/program.js';
import { runnerctl, scratch } from './runnerctl.js';

const root = join(import.meta.dirname, '../..');
const ESCAPE = '\x1b[';

it.each(['', 'status', 'explain', 'doctor', 'report', 'package', 'simulate'])(
  'has examples in "%s --help"',
  async (command) => {
    const { code, stdout } = await runnerctl([command, '--help'].filter(Boolean));
    expect(code).toBe(0);
    expect(stdout).toMatch(new RegExp(`Examples?:\n +runnerctl ${command}`));
  },
);

it('has every flag and exit code in the manual', () => {
  const manual = ['runnerctl.md', 'setup.md', 'simulate.md']
    .map((page) => readFileSync(join(root, 'docs', page), 'utf8'))
    .join('');
  const flags = createProgram().commands.flatMap(({ options }) => options.map(({ long }) => `\`${long}`));
  const codes = Object.values(EXIT).map((code) => `| ${code} `);
  expect([...flags, ...codes].filter((name) => !manual.includes(name))).toEqual([]);
});

it.each([
  ['', 'Usage: runnerctl'],
  ['staus', 'Did you mean status?'],
  ['status', 'Pass --prefix NAME, --function NAME or --env-file FILE'],
  ['status --function a --env-file b', 'cannot be used with'],
  ['status --env-file no-such.env', 'cannot read no-such.env: no such file'],
  ['explain', "missing required argument 'job-or-instance'"],
  ['explain web-1', 'not an instance id'],
  ['doctor --owner a/b/c', 'not an organisation, owner/repo or enterprises/slug'],
  ['simulate busyday', 'Did you mean busy-day?'],
  ['simulate constructor', 'there is no scenario'],
  ['simulate --seed 1.5', 'Expected a whole number'],
  ['simulate --set DRYRUN=1', 'Did you mean DRY_RUN?'],
  ['simulate --compare RUNNERS_MAXIMUM_COUNT=5,many', 'got "many"'],
  ['simulate --compare RUNNERS_MAXIMUM_COUNT=5', 'two values or more'],
  ['simulate --compare DRY_RUN=0,1 --set DRY_RUN=1', 'in both'],
  ['simulate --set USE_DEDICATED_HOST=true', 'needs INSTANCE_TARGET_CAPACITY_TYPE=on-demand'],
  ['simulate --jobs no-such.json', 'cannot read no-such.json: no such file'],
  ['simulate --jobs .', 'it is a directory'],
  ['simulate busy-day --jobs x', 'takes the place of a scenario'],
  ['simulate --html no-such/page.html', 'cannot write no-such/page.html'],
])('answers "%s" with exit code 2 and no stack', async (line, message) => {
  const { code, stdout, stderr } = await runnerctl(line.split(' ').filter(Boolean));
  expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
  expect(stderr).toContain(message);
  expect(stderr).not.toMatch(/^\s+at /m);
});

it('shows colour and progress on a terminal only, and obeys NO_COLOR', async () => {
  const on = (options) => runnerctl(['simulate', 'lagging-flag'], options);
  const terminal = await on({ isTTY: true });
  expect(terminal.stdout).toContain(ESCAPE);
  expect(terminal.stderr).toMatch(/Simulating .*%/);
  expect(terminal.stderr.endsWith(`\r${ESCAPE}K`)).toBe(true);

  const piped = await on({});
  expect(piped.stdout).not.toContain(ESCAPE);
  expect(piped.stderr).toBe('');
  expect((await on({ isTTY: true, environment: { NO_COLOR: '1' } })).stdout).toBe(piped.stdout);
});

it.each([
  [0, '0s'],
  [59_600, '1m'],
  [90_000, '1m30s'],
  [3_601_000, '1h'],
  [90_000_000, '1d1h'],
])('writes %i ms as %s', (ms, expected) => {
  expect(formatDuration(ms)).toBe(expected);
});

describe('as a process', () => {
  /** Built where neither the AWS SDK nor Octokit can be found, so that loading one is an error. */
  async function buildWithoutSdks() {
    const folder = dirname(scratch('package.json'));
    cpSync(join(root, 'package.json'), join(folder, 'package.json'));
    await build({
      entryPoints: [join(root, 'src/cli/bin.ts')],
      outdir: folder,
      external: ['@aws-sdk/*', '@octokit/rest', '@octokit/auth-app'],
      bundle: true,
      splitting: true,
      platform: 'node',
      format: 'esm',
      banner: { js: "import { createRequire as make } from 'node:module'; var require = make(import.meta.url);" },
    });
    return join(folder, 'bin.js');
  }

  it('needs no SDK for help, or to simulate jobs from standard input', async () => {
    const bin = await buildWithoutSdks();
    const run = (argv, input) => execFileSync(process.execPath, [bin, ...argv], { input, encoding: 'utf8' });
    const job = { started_at: '2026-03-18T09:00:00Z', completed_at: '2026-03-18T09:05:00Z' };
    expect(run(['--help'])).toContain('Usage: runnerctl');
    expect(JSON.parse(run(['simulate', '--jobs', '-', '--json'], JSON.stringify(job))).jobsSucceeded).toBe(1);
  });

  it('ends quietly when its reader has gone', async () => {
    const child = spawn(process.execPath, [await buildWithoutSdks(), 'simulate', 'lagging-flag']);
    child.stdout.destroy();
    const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, 'close')]);
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  });
});
