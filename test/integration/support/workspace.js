import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bundleLambda } from '../../../esbuild.config.mjs';
import { REPOSITORY, runTool, TOOLS } from './tools.js';

/** A scratch copy of the modules and a fresh zip, laid out as in the npm package. No state lands in the checkout. */
export async function createWorkspace(env = {}) {
  const root = mkdtempSync(join(tmpdir(), 'runner-terraform-'));
  cpSync(join(REPOSITORY, 'terraform'), join(root, 'terraform'), { recursive: true });
  await bundleLambda(join(root, 'dist'));

  // conda-forge files the provider under Terraform's registry, and OpenTofu looks under its own.
  const plugins = join(root, 'plugins');
  const installed = join(TOOLS, 'plugins/registry.terraform.io/hashicorp/aws');
  const [version] = readdirSync(installed);
  const [platform] = readdirSync(join(installed, version));
  const linked = join(plugins, 'registry.opentofu.org/hashicorp/aws', version);
  mkdirSync(linked, { recursive: true });
  symlinkSync(join(installed, version, platform), join(linked, platform));

  /** Resolves to the standard output, and rejects with all of it. */
  async function tofu(directory, command, ...args) {
    const result = await runTool('tofu', [command, '-no-color', ...args], {
      cwd: join(root, directory),
      env: { HOME: root, TF_IN_AUTOMATION: '1', TF_INPUT: '0', ...env },
    });
    if (!result.passed) throw new Error(`tofu ${command} failed in ${directory}:\n${result.output}`);
    return result.stdout;
  }

  return {
    root,
    tofu,
    init: (directory) => tofu(directory, 'init', '-backend=false', `-plugin-dir=${plugins}`),
    remove: () => rmSync(root, { recursive: true, force: true }),
  };
}
