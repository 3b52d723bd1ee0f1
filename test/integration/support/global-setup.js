import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bundleLambda } from '../../../esbuild.config.mjs';
import { REPOSITORY } from './tools.js';

export async function setup(project) {
  execFileSync('bash', ['scripts/install-tools.sh'], { cwd: REPOSITORY, stdio: 'inherit' });
  const dist = mkdtempSync(join(tmpdir(), 'runner-dist-'));
  await bundleLambda(dist);
  project.provide('zipPath', join(dist, 'runners.zip'));
  return () => rmSync(dist, { recursive: true });
}
