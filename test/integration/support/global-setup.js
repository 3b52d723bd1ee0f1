import { execFileSync } from 'node:child_process';
import { REPOSITORY } from './tools.js';

export function setup() {
  execFileSync('bash', ['scripts/install-tools.sh'], { cwd: REPOSITORY, stdio: 'inherit' });
}
