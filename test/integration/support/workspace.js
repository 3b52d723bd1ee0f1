import { cpSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inject } from 'vitest';
import { REPOSITORY, runTool, TOOLS } from './tools.js';

function providerDirectory() {
  const versions = join(TOOLS, 'plugins/registry.terraform.io/hashicorp/aws');
  const platforms = join(versions, readdirSync(versions)[0]);
  return join(platforms, readdirSync(platforms)[0]);
}

/** A scratch copy of the modules and a fresh zip, laid out as in the npm package. No state lands in the checkout. */
export function createWorkspace(env = {}) {
  const root = mkdtempSync(join(tmpdir(), 'runner-terraform-'));
  cpSync(join(REPOSITORY, 'terraform'), join(root, 'terraform'), { recursive: true });
  cpSync(inject('zipPath'), join(root, 'dist/runners.zip'));

  // The provider is 1.3 GB. If `tofu init` installed it, every command would start by hashing it.
  writeFileSync(
    join(root, '.tofurc'),
    `provider_installation {\n  dev_overrides { "hashicorp/aws" = ${JSON.stringify(providerDirectory())} }\n}\n`,
  );

  /** Resolves to the standard output, and rejects with all of it. */
  async function tofu(directory, command, ...args) {
    const result = await runTool('tofu', [command, '-no-color', ...args], {
      cwd: join(root, directory),
      // The provider spends much of its short life collecting garbage unless it is told to wait.
      env: { HOME: root, TF_IN_AUTOMATION: '1', TF_INPUT: '0', GOGC: '400', ...env },
    });
    if (!result.passed) throw new Error(`tofu ${command} failed in ${directory}:\n${result.output}`);
    return result.stdout;
  }

  return {
    root,
    tofu,
    init: (directory) => tofu(directory, 'get'),
    remove: () => rmSync(root, { recursive: true, force: true }),
  };
}
