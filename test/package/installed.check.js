// The package as a user gets it. Everything happens in a copy of the working tree, outside the checkout.
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { strFromU8, unzipSync } from 'fflate';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startDeployment } from '../cli/deployment.js';
import { testLibraryPage } from './library-page.js';

const root = join(import.meta.dirname, '../..');
const { name, version, devDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const scratch = mkdtempSync(join(tmpdir(), 'package-check-'));
const clone = join(scratch, 'clone');
const tarball = join(scratch, `${name}-${version}.tgz`);
const NPM_FLAGS = ['--no-audit', '--no-fund'];

const run = (cwd, command, args, env) =>
  promisify(execFile)(command, args, { cwd, env: { ...process.env, NO_COLOR: '1', ...env } }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
const tool = (project, bin) => join(project, 'node_modules/.bin', bin);
const terraformIn = (folder) => readdirSync(join(folder, 'terraform'), { recursive: true, encoding: 'utf8' }).sort();
const zipIn = (folder) => readFileSync(join(folder, 'dist/runners.zip'));

beforeAll(async () => {
  const { stdout } = await run(root, 'git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  const files = stdout.split('\0').filter((file) => file && existsSync(join(root, file)));
  for (const file of files) cpSync(join(root, file), join(clone, file));
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.invalid', '-c', 'commit.gpgsign=false'];
  await run(clone, 'git', ['init']);
  await run(clone, 'git', ['add', '.']);
  await run(clone, 'git', [...identity, 'commit', '--quiet', '--message', 'Snapshot']);
  await run(clone, 'npm', ['ci', '--prefer-offline', ...NPM_FLAGS]);
});

afterAll(() => rmSync(scratch, { recursive: true }));

it('runs the demo straight after npm ci', async () => {
  expect((await run(clone, 'npm', ['start'])).stdout).toMatch(/^lagging-flag .* 1 -> 0/m);
});

it('has an executable runnerctl in the checkout', async () => {
  const { bin } = JSON.parse(readFileSync(join(clone, 'package.json'), 'utf8'));
  expect((await run(clone, join(clone, bin.runnerctl), ['--version'])).stdout).toBe(`${version}\n`);
});

describe('packed', () => {
  const committedTerraform = [];

  beforeAll(async () => {
    committedTerraform.push(...terraformIn(clone));
    // What an apply leaves behind can hold secrets, and must not be published.
    mkdirSync(join(clone, 'terraform/.terraform'));
    for (const file of ['.terraform/provider', 'terraform.tfstate', 'examples/complete/terraform.tfvars']) {
      writeFileSync(join(clone, 'terraform', file), 'private');
    }
    await run(clone, 'npm', ['pack', '--pack-destination', scratch]);
  });

  it('has a changelog that starts with this version', async () => {
    const { stdout } = await run(scratch, 'tar', ['-xOzf', tarball, 'package/CHANGELOG.md']);
    expect(/^## (.*)/m.exec(stdout)[1]).toBe(version);
  });

  it('is clean by publint', async () => {
    expect((await run(clone, tool(clone, 'publint'), ['run', tarball, '--strict'])).stdout).toContain('All good');
  });

  it('is clean by attw', async () => {
    const args = [tarball, '--profile', 'esm-only'];
    expect((await run(clone, tool(clone, 'attw'), args)).stdout).toMatch(/node16 \(from ESM\)\W+🟢/u);
  });

  describe.each([
    ['tarball', tarball],
    ['git-url', `git+${pathToFileURL(clone).href}`],
  ])('and installed from a %s', (kind, source) => {
    const project = join(scratch, kind);
    const installed = join(project, 'node_modules', name);
    const runnerctl = (args, env) => run(project, tool(project, 'runnerctl'), args, env);

    beforeAll(async () => {
      mkdirSync(project);
      writeFileSync(join(project, 'package.json'), '{ "private": true }');
      const forTests = ['@types/node', 'aws-sdk-client-mock'].map((one) => `${one}@${devDependencies[one]}`);
      // With no lock file, a cached list of versions can lack one that a newer dependency asks for.
      await run(project, 'npm', ['install', ...NPM_FLAGS, source, ...forTests]);
    });

    it('imports with its types', async () => {
      cpSync(join(import.meta.dirname, 'consumer.mts'), join(project, 'consumer.mts'));
      await run(project, tool(clone, 'tsc'), ['--strict', '--module', 'nodenext', '--types', 'node', 'consumer.mts']);
      expect((await run(project, process.execPath, ['consumer.mjs'])).stdout).toBe('ENVIRONMENT\n');
    });

    it('compiles a program that was typed against the first release', async () => {
      cpSync(join(import.meta.dirname, 'released.mts'), join(project, 'released.mts'));
      const flags = ['--strict', '--module', 'nodenext', '--types', 'node', '--noEmit'];
      expect((await run(project, tool(clone, 'tsc'), [...flags, 'released.mts'])).stdout).toBe('');
    });

    describe.runIf(kind === 'tarball')('the library page', () => {
      testLibraryPage({ project, run: (...args) => run(project, ...args), tool: (bin) => tool(clone, bin) });
    });

    it('runs runnerctl simulate', async () => {
      expect((await runnerctl(['--version'])).stdout).toBe(`${version}\n`);
      const { runs } = JSON.parse((await runnerctl(['simulate', 'lagging-flag', '--json'])).stdout);
      expect(runs.map(({ jobsKilled }) => jobsKilled)).toEqual([1, 0]);
    });

    it('runs runnerctl status on the dependencies that npm chose', async () => {
      const { addInstance, settings } = await startDeployment();
      const { id, job } = addInstance({ runner: { busy: true }, working: true });
      const { stdout, stderr } = await runnerctl(['status', '--job-lookup'], settings);
      expect(stdout).toMatch(new RegExp(`${id} .* ${job} +keep +busy`));
      expect(stderr).toBe('');
    });

    it('has the same zip as the clone, and packages it', async () => {
      expect(zipIn(installed).equals(zipIn(clone))).toBe(true);
      await runnerctl(['package', '--set', 'SCALE_DOWN_IDLE_CONFIRMATION_SECONDS=300']);
      const { 'settings.env': defaults, ...code } = unzipSync(readFileSync(join(project, 'runners.zip')));
      expect(strFromU8(defaults)).toBe('SCALE_DOWN_IDLE_CONFIRMATION_SECONDS=300\n');
      expect(Object.keys(code)).toEqual(Object.keys(unzipSync(zipIn(clone))));
    });

    it('has every Terraform file, and no state', () => {
      expect(terraformIn(installed)).toContain('main.tf');
      expect(terraformIn(installed)).toEqual(committedTerraform);
    });
  });
});
