import { expect, it } from 'vitest';
import { MINUTE_MS } from '../../src/runtime/clock.js';
import { deploy, queueEventOf } from './deploy.js';

const labels = ['self-hosted', 'x64'];

it('dispatches a stranded job once, in a message that scale-up launches for', async () => {
  const { aws, github, clock, installation, invoke } = await deploy({ ENABLE_EPHEMERAL_RUNNERS: 'true' });
  const { id, run_id } = github.addJob('acme/api', { labels });
  github.addJob('acme/api', { labels, run_id, status: 'completed' });
  github.addJob('acme/api', { labels: ['ubuntu-latest'] });
  clock.advance(6 * MINUTE_MS);

  expect(await invoke('reconcileHandler')).toMatchObject({ evaluated: 1, dispatched: 1 });
  expect(await invoke('reconcileHandler')).toMatchObject({ evaluated: 1, covered: 1 });
  const { body } = aws.messages.pop();
  expect(JSON.parse(body)).toMatchObject({ id, installationId: installation.id, reconcileAttempt: 1 });
  await invoke('scaleUpHandler', queueEventOf(body));
  expect(await invoke('reconcileHandler')).toMatchObject({ evaluated: 1, covered: 1 });
  expect([aws.instances.length, aws.messages]).toEqual([1, []]);
});

it('has a failed delivery sent again, once', async () => {
  const { github, invoke } = await deploy();
  github.addDelivery({ id: 2n ** 62n + 1n, status_code: 503 });
  github.addDelivery({ status_code: 201 });
  await invoke('reconcileHandler');
  await invoke('reconcileHandler');
  expect(github.callsTo(/attempts/).map(({ path }) => path.delivery_id)).toEqual(['4611686018427387905']);
});

it('serves one account while another fails, and without the deliveries', async () => {
  const { github, clock, invoke } = await deploy();
  const other = github.install('other');
  github.fault(({ installation, route }) => installation === other || route.includes('deliveries'), { status: 500 });
  github.addJob('acme/api', { labels });
  clock.advance(6 * MINUTE_MS);
  expect(await invoke('reconcileHandler')).toMatchObject({ dispatched: 1 });
});

it('gives a census and fails when the installations cannot be listed', async () => {
  const { github, invoke, censuses } = await deploy();
  github.fault('GET /app/installations', { status: 500 });
  await expect(invoke('reconcileHandler')).rejects.toThrow('could not look for queued jobs');
  expect(censuses()).toMatchObject([{ evaluated: 0 }]);
});
