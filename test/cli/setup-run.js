// A deployment that has been applied but has no App yet, and `runnerctl setup` running against it.
import { expect, vi } from 'vitest';
import { run } from '../../src/cli/run.js';
import { Terminal } from '../../src/cli/terminal.js';
import { allowDryRuns, startDeployment } from './deployment.js';
import { applyOurModule } from './modules.js';

export async function startWithoutApp(pools) {
  const world = await startDeployment();
  applyOurModule(world, 'ci', pools);
  for (const key of Object.keys(pools ?? {}))
    world.account.functionNamed(`ci-${key}-scale-up`).variables.RUNNER_LABELS = `self-hosted,${key}`;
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
    aws?.parameters.get('/app/webhook-secret')?.value,
  ];
  expect(secrets.filter((secret) => secret && text.includes(secret))).toEqual([]);
}

const unescape = (text) => text.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));

/** Submits a page's form as a browser would, but does not follow a redirect. */
export async function submit(response) {
  const html = await response.text();
  const action = new URL(unescape(/action="([^"]*)"/.exec(html)[1]), response.url);
  const manifest = /name="manifest" value="([^"]*)"/.exec(html)?.[1];
  const body = new URLSearchParams(manifest && { manifest: unescape(manifest) });
  return fetch(action, { method: 'POST', body, redirect: 'manual' });
}

/** Returns the address that GitHub sends the browser back to. */
export async function createOnGitHub(setup) {
  const draft = await submit(await fetch(await setup.startUrl()));
  return (await submit(draft)).headers.get('location');
}

export async function clickThrough(setup) {
  await submit(await fetch(await createOnGitHub(setup)));
  return setup.finished;
}
