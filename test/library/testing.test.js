import { expect, it, onTestFinished, vi } from 'vitest';
import { SettingsError } from '../../src/index.js';
import { createTestFleet } from '../../src/testing/index.js';
import { packagesLoadedBy } from './packages-loaded.js';

const MINUTE = 60_000;
const WINDOW = { SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300' };

async function queueAndLaunch(fleet, options) {
  const job = fleet.queueJob(options);
  await fleet.clock.advance(10_000);
  await fleet.handlers.scaleUpHandler(fleet.receiveDispatches());
  return job;
}

it.each([
  {},
  { ENABLE_EPHEMERAL_RUNNERS: 'true' },
  { ENABLE_ORGANIZATION_RUNNERS: 'false' },
  { ENVIRONMENT: 'ci', RUNNER_LABELS: 'gpu, arm64', RUNNER_NAME_PREFIX: 'ci-', RUNNER_GROUP_NAME: 'builds' },
])('takes a job from its webhook to its end, and the fleet back to nothing, with %j', async (settings) => {
  const fleet = createTestFleet({ settings });
  const job = await queueAndLaunch(fleet, { labels: settings.RUNNER_LABELS && ['gpu'] });
  await fleet.clock.advance(2 * MINUTE);
  const [instance] = fleet.instances;
  expect([job.status, job.instanceId, instance.runner]).toEqual(['in_progress', instance.id, 'busy']);

  for (const minutes of [30, 5]) {
    await fleet.clock.advance(minutes * MINUTE);
    await fleet.handlers.scaleDownHandler({});
  }
  expect([job.status, fleet.instances.map(({ state }) => state)]).toEqual(['success', ['terminated']]);
  expect(fleet.receiveDispatches().Records).toEqual([]);
});

it('holds an added instance for the window, and shows its tags and decisions', async () => {
  const fleet = createTestFleet({ settings: WINDOW, startAt: new Date('2030-01-01T00:00:00Z') });
  const instance = fleet.addInstance();
  await fleet.handlers.scaleDownHandler({});
  expect(instance.tags['ghr:idle_detected_at']).toMatch(/^2030-01-01T00:00:0/);

  await fleet.clock.advance(5 * MINUTE);
  expect(await fleet.handlers.scaleDownHandler({})).toMatchObject({ evaluated: 1, terminated: 1 });
  expect(instance).toMatchObject({ state: 'terminated', runner: 'none' });
  expect(fleet.decisions).toMatchObject(
    ['window-started', 'idle'].map((reason) => ({ handler: 'scaleDownHandler', instanceId: instance.id, reason })),
  );
});

it.each([
  [{ SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '0', SCALE_DOWN_JOB_CHECK: 'false' }, 'killed'],
  [{}, 'success'],
])('with %j, a job whose runner GitHub reports as idle ends as %s', async (settings, status) => {
  const fleet = createTestFleet({ settings });
  fleet.addInstance();
  const job = fleet.queueJob({ reportedIdleMs: 2 * MINUTE });
  await fleet.clock.advance(10_000);
  await fleet.handlers.scaleDownHandler({});
  await fleet.clock.advance(10 * MINUTE);
  expect(job.status).toBe(status);
});

it('launches nothing for a cancelled job', async () => {
  const fleet = createTestFleet({ settings: { ENABLE_JOB_QUEUED_CHECK: 'true' } });
  const job = fleet.queueJob();
  await fleet.clock.advance(10_000);
  job.cancel();
  const batch = fleet.receiveDispatches();
  await fleet.handlers.scaleUpHandler(batch);
  expect([batch.Records.length, job.status, fleet.instances]).toEqual([1, 'cancelled', []]);
});

it('runs the other handlers too, side by side', async () => {
  const retry = { enable: true, maxAttempts: 2, delayInSeconds: 1, queueUrl: 'https://sqs.invalid/mine' };
  const fleet = createTestFleet({ settings: { JOB_RETRY_CONFIG: JSON.stringify(retry) } });
  await queueAndLaunch(fleet);
  await fleet.clock.advance(5000);
  const { handlers } = fleet;
  const censuses = await Promise.all([
    handlers.jobRetryCheck(fleet.receiveRetries()),
    handlers.reconcileHandler({}),
    handlers.ssmHousekeeper({}),
    handlers.adjustPool({ poolSize: 3 }),
  ]);
  expect(censuses.slice(0, 3)).toMatchObject([{ evaluated: 1 }, { evaluated: 1 }, { evaluated: expect.any(Number) }]);
  expect(fleet.instances.length).toBeGreaterThan(1);
});

it("gives the same results on every run, even under a test framework's fake timers", async () => {
  async function run() {
    const fleet = createTestFleet();
    await queueAndLaunch(fleet);
    return [fleet.clock.now(), fleet.decisions.map(({ message }) => message)];
  }
  const first = await run();
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  expect(await run()).toEqual(first);
});

it('names what is wrong with its input', async () => {
  expect(() => createTestFleet({ settings: { DRY_RUN: 'perhaps' } })).toThrow(SettingsError);
  expect(() => createTestFleet().addInstance({ ageMs: -1 })).toThrow('ageMs must be');
  await expect(createTestFleet().clock.advance('5m')).rejects.toThrow('ms must be');
});

it('imports no test framework', async () => {
  const packages = await packagesLoadedBy('src/testing/index.ts');
  expect(packages).toContain('valibot');
  expect(packages.filter((name) => /vitest|jest|node:test|client-mock/.test(name))).toEqual([]);
});
