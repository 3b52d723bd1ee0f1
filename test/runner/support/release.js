import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

const RUNNER = join(import.meta.dirname, '../../../.tools/runner/lib/actions-runner');

/** GitHub's runner, packed as it is released. conda-forge's lacks the Node that the agent uses, so `withNode` adds ours. */
export function packRunner({ withNode }) {
  const node = [
    `--directory=${dirname(process.execPath)}`,
    `--transform=s|^${basename(process.execPath)}$|./externals/node20/bin/node|`,
    basename(process.execPath),
  ];
  const options = ['--create', '--dereference', '--use-compress-program=gzip -1', '--exclude=node16'];
  const archive = execFileSync('tar', [...options, `--directory=${RUNNER}`, '.', ...(withNode ? node : [])], {
    maxBuffer: Infinity,
  });
  const { libraries } = JSON.parse(readFileSync(join(RUNNER, 'bin/Runner.Listener.deps.json'), 'utf8'));
  const [, version] = Object.keys(libraries)
    .find((name) => name.startsWith('Runner.Listener/'))
    .split('/');
  return { archive, version, sha256: createHash('sha256').update(archive).digest('hex') };
}
