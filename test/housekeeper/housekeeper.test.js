import { expect, test } from 'vitest';
import { HOUR, MINUTE, SimulatedFleet } from '../support/simulated-fleet.js';

function withTokens(hoursByName, settings) {
  const fleet = new SimulatedFleet(settings);
  for (const [name, hours] of Object.entries(hoursByName)) {
    fleet.world.parameters.set(`/simulated/${name}`, { modifiedAt: fleet.now() - hours * HOUR });
  }
  return fleet;
}

test('only direct children that are old enough go', async () => {
  const fleet = withTokens({ 'tokens/old': 25, 'tokens/new': 23, 'tokens/nested/old': 99, 'tokens-2/old': 99 });
  expect((await fleet.keepHouse()).census).toMatchObject({ evaluated: 2, deleted: 1, recent: 1 });
  expect([...fleet.world.parameters.keys()]).toEqual(
    ['tokens/new', 'tokens/nested/old', 'tokens-2/old'].map((name) => `/simulated/${name}`),
  );
});

test.each([{ DRY_RUN: 'true' }, { SSM_CLEANUP_CONFIG: '{"tokenPath":"/simulated/tokens/","dryRun":true}' }])(
  '%j deletes nothing',
  async (settings) => {
    const fleet = withTokens({ 'tokens/old': 25 }, settings);
    expect([(await fleet.keepHouse()).census['would-delete'], fleet.count('DeleteParameter')]).toEqual([1, 0]);
  },
);

test('of 10,000 stale tokens, each run deletes what the quota allows within its deadline', async () => {
  const fleet = withTokens(Object.fromEntries(Array.from({ length: 10_000 }, (_, index) => [`tokens/i-${index}`, 48])));
  for (const run of [1, 2]) {
    const startedAt = fleet.now();
    expect((await fleet.keepHouse()).failure).toBeUndefined();
    expect(fleet.now() - startedAt).toBeLessThanOrEqual(MINUTE);
    expect(10_000 - fleet.world.parameters.size).toBeGreaterThan(160 * run);
  }
});

test.each([
  ['DeleteParameter', 'denied', 1, undefined],
  ['DeleteParameter', 'not-found', 2, undefined],
  ['DeleteParameter', 'denied', 2, 'could not delete any of 2 stale token(s)'],
  ['GetParametersByPath', 'denied', 1, 'could not list /simulated/tokens: GetParametersByPath failed: denied'],
])('%s %s, %i time(s)', async (call, kind, times, failure) => {
  const fleet = withTokens({ 'tokens/a': 25, 'tokens/b': 25 });
  fleet.fail(call, kind, times);
  expect((await fleet.keepHouse()).failure).toBe(failure);
});
