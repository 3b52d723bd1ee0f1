// The handlers on a real Octokit with credentials of its own, against the fake GitHub, with no App in the settings.
import { createAppAuth } from '@octokit/auth-app';
import { Octokit } from '@octokit/rest';
import { expect, it } from 'vitest';
import { createControlPlane } from '../../src/index.js';
import { SILENT_LOGGER } from '../../src/runtime/runtime.js';
import { queueEventOf, startWorld } from '../control-plane/deploy.js';

const CONTEXT = { getRemainingTimeInMillis: () => 60_000 };
const minutesAgo = (minutes) => new Date(Date.now() - minutes * 60_000).toISOString();

async function deployWith(credentials) {
  const world = await startWorld(Date);
  const { aws, github, installation } = world;
  const options = { baseUrl: `${github.url}/api/v3`, log: SILENT_LOGGER };
  const privateKey = Buffer.from(github.app.keyBase64, 'base64').toString();
  const auth = { appId: github.app.id, privateKey, installationId: installation.id };
  let octokit = new Octokit({ ...options, authStrategy: createAppAuth, auth });
  if (credentials === 'an installation token') {
    octokit = new Octokit({ ...options, auth: (await octokit.auth({ type: 'installation' })).token });
  }
  const settings = {
    ...world.settings,
    PARAMETER_GITHUB_APP_ID_NAME: undefined,
    PARAMETER_GITHUB_APP_KEY_BASE64_NAME: undefined,
    SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300',
  };
  return { ...world, plane: createControlPlane({ ...aws.clients(), octokit, settings, logger: SILENT_LOGGER }) };
}

it.each([
  ['createAppAuth', 1],
  ['an installation token', 0],
])('with %s, a stranded job gets an instance, and %i webhook is redelivered', async (credentials, redelivered) => {
  const { aws, github, plane } = await deployWith(credentials);
  github.addJob('acme/api', { labels: ['self-hosted', 'linux', 'x64'], created_at: minutesAgo(30) });
  github.addDelivery({ status_code: 502, action: 'in_progress' });

  expect(await plane.reconcileHandler({}, CONTEXT)).toMatchObject({ dispatched: 1 });
  await plane.scaleUpHandler(queueEventOf(aws.messages[0].body), CONTEXT);

  expect(aws.instances).toHaveLength(1);
  expect(github.callsTo(/attempts$/)).toHaveLength(redelivered);
  expect(aws.calls.filter(({ input }) => input.Names?.includes('/app/key'))).toEqual([]);
});

it('with a token that belongs to no installation, the job check still keeps a working runner', async () => {
  const { github, addIdle, plane } = await deployWith('an installation token');
  github.fault('GET /installation/repositories', { status: 403 });
  const [working, idle] = [1, 2].map(() => addIdle('acme', { 'ghr:idle_detected_at': minutesAgo(10) }).instance);
  github.addJob('acme/api', { status: 'in_progress', runner_name: working.id });

  await plane.scaleDownHandler({}, CONTEXT);

  expect([working.state, idle.state]).toEqual(['running', expect.stringMatching(/terminated|shutting-down/)]);
  await expect(plane.reconcileHandler({}, CONTEXT)).rejects.toThrow('must be authenticated as an installation');
});
