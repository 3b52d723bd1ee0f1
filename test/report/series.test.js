import { expect, it } from 'vitest';
import { billedSeries } from '../../src/report/series.js';

const OWN = { Environment: 'ci-linux' };
const POOL = { service: 'pool', Environment: 'ci-linux' };
const DEPLOYMENT = { service: 'deployment', Environment: 'ci' };

it.each([
  [{ ScaleDownEvaluated: 0, ScaleDownBusy: 0, JobsSaved: 2 }, [[{ ScaleDownEvaluated: 0, JobsSaved: 2 }, OWN]]],
  [{ JobWaitSeconds: 0, StandbysReady: 0 }, [[{ JobWaitSeconds: 0, StandbysReady: 0 }, OWN]]],
  [{ RunnerReleaseConfirmed: 0, RunnerReleaseSuperseded: 0 }, [[{ RunnerReleaseConfirmed: 0 }, OWN]]],
  [{ SpotInterruptions: 0, InstancesNeverOnline: 0 }, []],
  [{ InstancesNeverOnline: 2 }, [OWN, POOL].map((dimensions) => [{ InstancesNeverOnline: 2 }, dimensions])],
  [{ LedgerUnavailable: 1 }, [OWN, DEPLOYMENT].map((dimensions) => [{ LedgerUnavailable: 1 }, dimensions])],
  [{ GitHubQuotaRemaining: 0 }, [[{ GitHubQuotaRemaining: 0 }, DEPLOYMENT]]],
])('publishes %j as %j', (values, expected) => {
  expect(billedSeries({ values, dimensions: OWN }, 'ci').map((one) => [one.values, one.dimensions])).toEqual(expected);
});

it('takes a pool that names no deployment for one', () => {
  const [{ dimensions }] = billedSeries({ values: { GitHubQuotaRemaining: 9 }, dimensions: OWN }, undefined);
  expect(dimensions).toEqual({ service: 'deployment', Environment: 'ci-linux' });
});
