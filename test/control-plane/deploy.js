import { onTestFinished } from 'vitest';
import { createControlPlane } from '../../src/wiring/control-plane.js';
import { defaultClients } from '../../src/wiring/default-clients.js';
import { HOUR_MS } from '../../src/runtime/clock.js';
import { STOCK } from '../settings/stock-environment.js';
import { startFakeAws } from '../support/fake-aws.js';
import { createFakeClock } from '../support/fake-clock.js';
import { startFakeGitHub } from '../support/fake-github.js';

export const WEBHOOK_SECRET = 'webhook-secret';
export const queueUrlOf = (key) => `http://127.0.0.1:9/123456789012/${key}`;

export const poolOf = (key, fields) => ({
  key,
  queueUrl: queueUrlOf(key),
  environment: 'ci',
  organizationRunners: true,
  labelMatchers: [['self-hosted', 'linux', 'x64']],
  ...fields,
});

export const queueEventOf = (...bodies) => ({
  Records: bodies.map((body, index) => ({ messageId: `message-${index}`, body })),
});

export const dispatchOf = (job) =>
  JSON.stringify({ id: job.id, eventType: 'workflow_job', repositoryOwner: 'acme', repositoryName: 'api' });

/** Both fakes, with the App on `acme`, and settings that suit every handler. */
export async function startWorld(clock = createFakeClock()) {
  const [aws, github] = await Promise.all([startFakeAws({ clock }), startFakeGitHub({ clock })]);
  onTestFinished(() => Promise.all([aws.close(), github.close()]));
  const installation = github.install('acme');
  github.addRepository('acme/api');
  aws.addParameter('/app/id', github.app.id);
  aws.addParameter('/app/key', github.app.keyBase64);
  aws.addParameter('/app/secret', WEBHOOK_SECRET);
  const settings = {
    ...Object.assign({}, ...Object.values(STOCK)),
    GHES_URL: github.url,
    ENABLE_ORGANIZATION_RUNNERS: 'true',
    PARAMETER_GITHUB_APP_WEBHOOK_SECRET: '/app/secret',
    RUNNER_POOLS: JSON.stringify([poolOf('x64')]),
  };

  /** An hour-old instance with an idle runner. */
  function addIdle(owner = 'acme', tags = {}) {
    const ownerTags = { 'ghr:Type': owner.includes('/') ? 'Repo' : 'Org', 'ghr:Owner': owner };
    const instance = aws.addInstance({
      launchedAt: clock.now() - HOUR_MS,
      tags: { 'ghr:Application': 'github-action-runner', 'ghr:environment': 'ci', ...ownerTags, ...tags },
    });
    return { instance, runner: github.addRunner(owner, { name: instance.id }) };
  }
  return { clock, aws, github, installation, settings, addIdle };
}

/** A control plane in a new world. `invoke` calls one of its handlers, and `lines` is its log. */
export async function deploy(settings = {}, options = {}) {
  const world = await startWorld();
  const lines = [];
  const writer = (level) => (message, fields) => lines.push({ level, message, ...fields });
  const plane = createControlPlane({
    ...world.aws.clients(),
    octokit: defaultClients().octokit,
    settings: { ...world.settings, ...settings },
    clock: world.clock,
    logger: Object.fromEntries(['debug', 'info', 'warn', 'error'].map((level) => [level, writer(level)])),
    ...options,
  });
  return {
    ...world,
    lines,
    invoke: (handler, event = {}, ms = 60_000) => plane[handler](event, { getRemainingTimeInMillis: () => ms }),
    censuses: () => lines.filter(({ message }) => message.startsWith('evaluated ')),
  };
}
