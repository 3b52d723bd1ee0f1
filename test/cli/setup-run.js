// A deployment that has been applied but has no App yet, and `runnerctl setup` running against it.
import { expect, vi } from 'vitest';
import { run } from '../../src/cli/run.js';
import { Terminal } from '../../src/cli/terminal.js';
import { allowDryRuns, startDeployment } from './deployment.js';
import { applyOurModule } from './modules.js';

export async function startWithoutApp(pools) {
  const world = await startDeployment();
  applyOurModule(world, 'ci', pools);
  allowDryRuns(world.aws);
  for (const name of ['/app/id', '/app/key', '/app/webhook-secret']) world.aws.parameters.delete(name);
  return { ...world, stored: (name) => world.aws.parameters.get(`/app/${name}`)?.value };
}

/** `finished` resolves with the exit code and all that was printed. */
export function startSetup(...flags) {
  const output = { stdout: '', stderr: '' };
  const stream = (name) => ({ write: (text) => (output[name] += text) });
  const argv = ['setup', '--prefix', 'ci', '--org', 'acme', ...flags];
  const finished = run(argv, new Terminal(stream('stdout'), stream('stderr'), {})).then((code) => ({
    code,
    ...output,
  }));
  const startUrl = () =>
    vi.waitFor(
      () => {
        expect(output.stderr).toMatch(/\?state=/);
        return /http:\S+\?state=\w+/.exec(output.stderr)[0];
      },
      { timeout: 30_000 },
    );
  return { finished, startUrl };
}

export function expectNoSecretIn(text, { aws, github }) {
  const secrets = [
    ...github.apps.flatMap(({ pem, keyBase64, hook }) => [pem.slice(40, 80), keyBase64.slice(60, 100), hook?.secret]),
    aws.parameters.get('/app/webhook-secret')?.value,
  ];
  expect(secrets.filter((secret) => secret && text.includes(secret))).toEqual([]);
}
