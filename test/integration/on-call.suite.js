// The questions that someone on call asks of `runnerctl`, after a run with a parked job, a removal and a spot reclaim.
import { TerminateInstancesCommand } from '@aws-sdk/client-ec2';
import { DisableRuleCommand, EventBridgeClient } from '@aws-sdk/client-eventbridge';
import {
  CreateEventSourceMappingCommand,
  GetEventSourceMappingCommand,
  UpdateFunctionConfigurationCommand,
} from '@aws-sdk/client-lambda';
import { GetScheduleCommand, SchedulerClient } from '@aws-sdk/client-scheduler';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { runnerctl } from '../cli/runnerctl.js';
import { ACCOUNT } from './support/moto.js';
import { startOnCall } from './support/on-call.js';
import { REPOSITORY_NAME } from './support/stack.js';
import { REGION } from './support/tools.js';

const HOSTILE_NAME = 'test \x1b[2J';

const stops = [];
let stack, ec2Events;
/** Each is `{ job, instanceId, runner }`. The parked job has no instance. */
let reclaimed, removed, working, parked;

const keyOf = ({ job }) => `${REPOSITORY_NAME}#${job.id}`;
const isoNow = () => new Date(stack.clock.now()).toISOString();

/** Runs a command at the handlers' time, which is ahead of this process's. */
async function ask(...argv) {
  const realNow = Date.now;
  const leadSeconds = Math.round((stack.clock.now() - realNow()) / 1000);
  // The stack's clock adds its lead to `Date.now`, so the lead is moved from the one to the other.
  stack.clock.advanceSeconds(-leadSeconds);
  const spy = vi.spyOn(Date, 'now').mockImplementation(() => realNow() + leadSeconds * 1000);
  try {
    return await runnerctl([...argv, '--prefix', 'ci']);
  } finally {
    spy.mockRestore();
    stack.clock.advanceSeconds(leadSeconds);
  }
}

async function queueJob(pool) {
  const fields = { labels: ['self-hosted', pool], workflow_name: 'CI', name: HOSTILE_NAME };
  const job = stack.github.addJob(REPOSITORY_NAME, fields);
  await stack.sendWebhook(job);
  return job;
}

function updateJob({ job }, fields) {
  stack.github.runs.find(({ id }) => id === job.run_id).status = fields.status;
  return stack.sendWebhook(Object.assign(job, fields));
}

function endJob(one, conclusion) {
  one.runner.busy = false;
  return updateJob(one, { status: 'completed', conclusion, completed_at: isoNow() });
}

function sweepAfter(seconds) {
  stack.clock.advanceSeconds(seconds);
  return stack.invoke('ci-small-scale-down');
}

async function setMaximum(FunctionName, count) {
  const { Environment } = stack.functions[FunctionName];
  Environment.Variables.RUNNERS_MAXIMUM_COUNT = String(count);
  await stack.moto.lambda.send(new UpdateFunctionConfigurationCommand({ FunctionName, Environment }));
}

beforeAll(async () => {
  ({ stack, ec2Events } = await startOnCall((stop) => stops.push(stop)));

  // Four jobs meet three slots.
  await setMaximum('ci-small-scale-up', 3);
  const jobs = await Promise.all(Array.from({ length: 4 }, () => queueJob('small')));
  await stack.pollQueue('ci-small-builds');
  const launched = (await stack.instancesOf('ci-small')).map(({ id, tags }) => ({
    job: jobs.find((job) => keyOf({ job }) === tags['ghr:launched_for']),
    instanceId: id,
    runner: stack.github.runners.find(({ name }) => name === id),
  }));
  [reclaimed, removed, working] = launched;
  parked = { job: jobs.find((job) => !launched.some((one) => one.job === job)) };

  stack.clock.advanceSeconds(60);
  await Promise.all(
    launched.map((one) => {
      Object.assign(one.runner, { status: 'online', os: 'linux', busy: true });
      return updateJob(one, { status: 'in_progress', runner_name: one.instanceId, started_at: isoNow() });
    }),
  );

  // Asked now, while the pool is full.
  const { run_id, id } = parked.job;
  parked.explained = await ask('explain', `https://github.com/${REPOSITORY_NAME}/actions/runs/${run_id}/job/${id}`);

  stack.clock.advanceSeconds(600);
  await endJob(removed, 'success');
  ec2Events.ends.set(reclaimed.instanceId, { reason: 'Server.SpotInstanceTermination', time: isoNow() });
  await stack.moto.ec2.send(new TerminateInstancesCommand({ InstanceIds: [reclaimed.instanceId] }));
  reclaimed.runner.status = 'offline';
  await sweepAfter(30);
  stack.clock.advanceSeconds(60);
  await endJob(reclaimed, 'failure');
  await sweepAfter(300);
});

afterAll(() => Promise.all(stops.map(async (stop) => stop())));

it('how is CI?', async () => {
  const reads = () => stack.github.callsTo(/^GET .*\/(actions|repositories)/).map(({ route }) => route);
  const readsBefore = reads().length;
  const { code, json } = await ask('status', '--json');
  expect(json()).toMatchObject({
    ledger: 'read',
    unknown: [],
    quota: [{ account: 'acme' }],
    pools: [
      { pool: 'large', queuedJobs: 0, maximum: 4, pause: null, fleet: { live: 0 } },
      {
        pool: 'small',
        queuedJobs: 1,
        oldestJob: keyOf(parked),
        dispatches: 1,
        maximum: 3,
        fleet: { byPhase: { working: 1 } },
      },
    ],
  });
  expect(code).toBe(0);
  expect(json().pools[1].oldestWaitSeconds).toBeGreaterThan(1000);
  // One listing is the sweep's, and the other shows that the App may still read the runners.
  expect(reads().slice(readsBefore)).toEqual(['GET /orgs/{org}/actions/runners', 'GET /orgs/{org}/actions/runners']);
});

it('why is my job waiting?', () => {
  const { code, stdout } = parked.explained;
  expect(stdout).toMatch(/is parked in small: .*RUNNERS_MAXIMUM_COUNT.*\[at-maximum\]\n.*raise the maximum/);
  expect(stdout).toMatch(/queued .*\n.*routed +to small\n.*parked /);
  expect(stdout).toContain(String.raw`CI / test \u001b[2J`);
  expect(code).toBe(0);
});

it('why does no pool take my job?', async () => {
  const { json } = await ask('explain', keyOf({ job: await queueJob('gpu') }), '--json');
  expect(json()).toMatchObject({ reason: 'no-matching-pool', pool: null, unknown: [] });
});

it('who killed my job?', async () => {
  const { reason, meaning, timeline } = (await ask('explain', keyOf(reclaimed), '--json')).json();
  expect(meaning).toContain(`was killed: its instance ${reclaimed.instanceId} was reclaimed by EC2`);
  expect(reason).toBe('spot-reclaimed');
  expect(timeline.map(({ event }) => event).join()).toBe('queued,routed,launched,started,instance ended,ended');
});

it('why did this instance go, now that EC2 has forgotten it?', async () => {
  ec2Events.forgotten.add(removed.instanceId);
  const { code, json } = await ask('explain', removed.instanceId, '--json');
  expect(json()).toMatchObject({
    pool: 'small',
    reason: 'terminated',
    history: {
      jobs: [{ job: keyOf(removed), name: HOSTILE_NAME, conclusion: 'success' }],
      end: { by: 'scale-down', reason: 'idle', evidence: expect.stringContaining('the job check found no job') },
    },
  });
  expect(code).toBe(4);
});

it('what does CI cost?', async () => {
  const { code, json } = await ask('report', '--since', '1d', '--hourly-rate', '0.6', '--json');
  const { instances, total, pools, problems } = json();
  expect({ code, problems, instances, jobs: total.jobs }).toEqual({ code: 0, problems: [], instances: 3, jobs: 3 });
  expect(pools).toMatchObject([{ pool: 'small' }]);

  // Each instance worked for at least ten minutes, and one was then idle for the five minutes of the window.
  const hours = Object.values(total.hours).reduce((sum, part) => sum + part);
  expect(total.hours.working).toBeGreaterThan(0.5);
  expect(total.hours.idle).toBeGreaterThan(5 / 60);
  expect(total.dollars).toBeCloseTo(hours * 0.6, 3);
});

it('how do I roll the image?', async () => {
  const drain = async (...flags) => (await ask('drain', 'small', '--json', ...flags)).json().instances;
  const tagsOfTheOne = async () => (await stack.instancesOf('ci-small'))[0].tags;
  expect(await drain('--dry-run')).toMatchObject([{ instanceId: working.instanceId }]);
  expect(await tagsOfTheOne()).not.toHaveProperty('ghr:drain');

  expect(await drain('--wait-seconds', '1')).toMatchObject([
    { isGone: false, heldBy: expect.stringContaining('[busy]') },
  ]);
  expect((await sweepAfter(60)).log).toContain('"reason":"busy"');
  await endJob(working, 'success');
  await sweepAfter(60);
  expect((await sweepAfter(300)).log).toContain('"reason":"drained"');
  expect(await stack.instancesOf('ci-small')).toEqual([]);
});

it('how do I stop a pool?', async () => {
  const job = await queueJob('large');
  // moto would try to run the function for a message that is sent after this, so the mapping is made only now.
  const { UUID } = await stack.moto.lambda.send(
    new CreateEventSourceMappingCommand({
      FunctionName: 'ci-large-scale-up',
      EventSourceArn: `arn:aws:sqs:${REGION}:${ACCOUNT}:ci-large-builds`,
    }),
  );
  const triggers = async () => [
    (await stack.moto.lambda.send(new GetEventSourceMappingCommand({ UUID }))).State,
    (await new SchedulerClient().send(new GetScheduleCommand({ Name: 'ci-large-warm-pool-0' }))).State,
  ];

  expect(await ask('pause', 'large', '--dry-run')).toMatchObject({ code: 0, stderr: '' });
  expect(await triggers()).toEqual(['Enabled', 'ENABLED']);
  expect(await ask('pause', 'large')).toMatchObject({ code: 0, stderr: '' });
  expect(await triggers()).toEqual(['Disabled', 'DISABLED']);
  expect((await stack.invoke('ci-large-warm-pool', { poolSize: 2 })).log).toContain('"reason":"pool-paused"');
  expect(await stack.instancesOf('ci-large')).toEqual([]);
  expect((await ask('explain', keyOf({ job }), '--json')).json().reason).toBe('pool-paused');

  const pool = 'module.runners.module.pool["large"]';
  const mapping = `${pool}.aws_lambda_event_source_mapping.builds`;
  // A warm pool without a time zone has a rule, of the same kind as this one.
  await new EventBridgeClient().send(new DisableRuleCommand({ Name: 'ci-large-housekeeper-0' }));
  const schedules = [
    `${pool}.module.warm_pool[0].aws_scheduler_schedule.this`,
    `${pool}.module.housekeeper.aws_cloudwatch_event_rule.schedule`,
  ];
  const afterApply = await stack.planAgain([mapping, ...schedules], { import: [{ to: mapping, id: UUID }] });
  expect(afterApply).toMatchObject({
    aws_lambda_event_source_mapping: { enabled: false },
    aws_scheduler_schedule: { state: 'DISABLED' },
    aws_cloudwatch_event_rule: { state: 'DISABLED' },
  });

  expect((await ask('resume', 'large')).code).toBe(0);
  expect(await triggers()).toEqual(['Enabled', 'ENABLED']);
  expect(await stack.pollQueue('ci-large-builds')).toMatchObject({ received: 1, kept: 0 });
  expect(await stack.instancesOf('ci-large')).toMatchObject([{ tags: { 'ghr:launched_for': keyOf({ job }) } }]);
  expect(stack.gate.violations).toEqual([]);
});
