import { expect, it, vi } from 'vitest';
import { causeOf } from '../../src/cli/explain/job-cause.js';
import { toInstance } from '../../src/fleet/instance.js';
import { parseUsage, usageOfJob } from '../../src/fleet/usage.js';
import { withInstance } from '../../src/ledger/instance-record.js';
import { minutesAgo } from './deployment.js';
import { startOnCall } from './on-call.js';

vi.setConfig({ testTimeout: 60_000 });

const entry = (from, { seconds = 60, memory = 1000, disk = 10, kills = 0 } = {}) =>
  `${from},${seconds},4,50,90,8192,${memory},1000,${disk},${kills}`;

it('says that a job ran out of memory, after EC2 has forgotten its instance', async () => {
  const { aws, addToPool, queueJob, updateJob, invoke, ctl } = await startOnCall();
  const { id } = addToPool('linux', { runner: { busy: true } });
  const job = await queueJob();
  const startedAt = minutesAgo(3);
  await updateJob(job, { status: 'in_progress', runner_name: id, started_at: new Date(startedAt).toISOString() });
  const completed_at = new Date(minutesAgo(1)).toISOString();
  await updateJob(job, { status: 'completed', conclusion: 'failure', completed_at });
  aws.instances[0].tags['ghr:usage'] = entry(Math.round(startedAt / 1000) + 2, { memory: 8000, kills: 1 });
  Object.assign(aws.instances[0], { state: 'terminated', stateReason: 'Client.InstanceInitiatedShutdown' });
  await invoke('linux-scale-down');
  aws.instances.length = 0;

  const { stdout } = await ctl('explain', `acme/api#${job.id}`);
  expect(stdout).toContain(`lack of memory: ${id} reported 1 out-of-memory kill and a peak of 7.8 GB of 8.0 GB.`);
  expect(stdout).toMatch(/had used +50% of 4 CPUs \(peak 90%\)/);
});

const spot = { by: 'ec2', reason: 'Server.SpotInstanceTermination', at: 150_000 };
it.each([
  ['failure', { memory: 8000 }, undefined, 'out-of-memory'],
  ['failure', { disk: 1000, memory: 8000 }, undefined, 'out-of-disk'],
  ['failure', {}, undefined, 'finished'],
  ['success', { kills: 1 }, undefined, 'finished'],
  ['cancelled', { memory: 8000 }, undefined, 'finished'],
  ['cancelled', { kills: 1 }, undefined, 'out-of-memory'],
  ['failure', { kills: 1 }, { by: 'itself', at: 150_000 }, 'out-of-memory'],
  ['failure', { kills: 1 }, spot, 'spot-reclaimed'],
])('explains a %s with %j and the end %j as %s', (conclusion, used, end, reason) => {
  const job = { status: 'completed', conclusion, runnerName: 'i-1', startedAt: 100_000, completedAt: 170_000 };
  const ranOn = { id: 'i-1', launchedAt: 0, usage: parseUsage(entry(101, used)), end };
  expect(causeOf({ job, ranOn }, 200_000).reason).toBe(reason);
});

it.each(['', '<script>', '1,2,3', entry(-1), entry('1e3'), entry(1, { memory: 9000 }), '1,1,0,0,0,0,0,0,0,0'])(
  'leaves out the entry %j',
  (text) => expect(parseUsage(`${text} ${entry(7)}`)).toMatchObject([{ from: 7000 }]),
);

it('keeps the fullest report of each job, and only so many', () => {
  const seen = (record, tag) => withInstance(record, toInstance({ id: 'i-1', tags: { 'ghr:usage': tag } }));
  const merged = [entry(5, { seconds: 9 }), entry(5, { seconds: 30 }), entry(5, { seconds: 9 })].reduce(
    seen,
    undefined,
  );
  expect(merged.usage).toMatchObject([{ from: 5000, to: 35_000 }]);
  expect(Array.from({ length: 100 }, (_, from) => entry(from)).reduce(seen, undefined).usage).toHaveLength(20);
});

it("does not give a job that was too short to measure the next job's figures", () => {
  const usage = parseUsage(`${entry(110)} ${entry(20)}`);
  expect(usageOfJob(usage, { startedAt: 100_000, completedAt: 101_000 })).toBeUndefined();
  expect(usageOfJob(usage, { startedAt: 108_000 })).toBe(usage[0]);
});
