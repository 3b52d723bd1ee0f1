import { expect, it } from 'vitest';
import { MINUTE_MS } from '../../src/runtime/clock.js';
import { deploy } from '../control-plane/deploy.js';
import { deliveryOf, payloadOf } from './deliveries.js';

/** Stores each piece as a parameter, as the Terraform module does. An undefined piece is named but not stored. */
async function setUp(pieces, settings) {
  const names = pieces.map((_, index) => `/ci/allow-list/${index}`);
  const world = await deploy({ PARAMETER_REPOSITORY_ALLOW_LIST_NAMES: names.join(','), ...settings });
  for (const [index, piece] of pieces.entries()) if (piece) world.aws.addParameter(names[index], piece);
  const reasonFor = async (repository) =>
    JSON.parse((await world.invoke('webhookHandler', deliveryOf(payloadOf('queued', {}, repository)))).body).reason;
  return { ...world, reasonFor };
}

it('serves 600 repositories from twelve parameters, and those of the environment too', async () => {
  const pieces = Array.from({ length: 12 }, (_, piece) =>
    JSON.stringify(Array.from({ length: 50 }, (_, index) => `acme/service-${piece * 50 + index}`)),
  );
  const { reasonFor } = await setUp(pieces, { REPOSITORY_ALLOW_LIST: 'acme/site' });
  expect(await reasonFor('acme/service-0')).toBe('dispatched');
  expect(await reasonFor('acme/service-599')).toBe('dispatched');
  expect(await reasonFor('acme/site')).toBe('dispatched');
  expect(await reasonFor('acme/service-600')).toBe('repository-not-allowed');
});

it.each([undefined, '[]', '["acme/api"'])(
  'fails, and does not allow everything, if a parameter is %s',
  async (piece) => {
    const { reasonFor, lines, aws } = await setUp([piece]);
    const outcome = await reasonFor('acme/api').catch((error) => error.message);
    expect(outcome + JSON.stringify(lines)).toContain('/ci/allow-list/0');
    expect(aws.messages).toEqual([]);
  },
);

it.each([
  ['acme/api', 1],
  ['acme/web', 0],
])('lets the reconciler, with %s stored, dispatch %i job of acme/api', async (piece, dispatches) => {
  const { github, clock, invoke, aws } = await setUp([piece]);
  github.addJob('acme/api', { labels: ['self-hosted'] });
  clock.advance(10 * MINUTE_MS);
  await invoke('reconcileHandler');
  expect(aws.messages).toHaveLength(dispatches);
});
