// A pool that registers at an enterprise, and one that is a scale set, on moto. Each test starts from what the one before it left.
import { readFileSync } from 'node:fs';
import { PutParameterCommand } from '@aws-sdk/client-ssm';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { removeExamples } from './support/deployment.js';
import { REPOSITORY_NAME, startStack } from './support/stack.js';

const BIG = 'enterprises/big';
const TOKEN = 'ghp_of_the_test';
const labels = ['self-hosted', 'linux'];

let stack;
const stops = [removeExamples];
beforeAll(async () => {
  stack = await startStack((stop) => stops.push(stop), 'owners');
  stack.github.install('beta');
  stack.github.addRepository('beta/web');
  stack.github.addClassicToken(TOKEN);
  await stack.moto.ssm.send(new PutParameterCommand({ Name: '/github-app/token', Value: TOKEN, Type: 'SecureString' }));
});
afterAll(() => Promise.all(stops.map(async (stop) => stop())));

// So every AWS call in this file is allowed by its handler's policy.
afterEach(() => {
  const refusals = stack.gate.violations.splice(0);
  if (refusals.length > 0) throw new Error(refusals.join('\n'));
});

// This comes before the clock is moved, after which a new instance would look overdue.
it("makes the scale set, launches its warm runner and its jobs' runners, and records a job's start", async () => {
  const { github, functions, invoke, pollQueue, instancesOf, tokensUnder } = stack;
  const { scaleSets: service } = github;
  // The listener runs for as long as it is given.
  functions['ci-scale-sets'].Timeout = 12;
  await invoke('ci-set-warm-pool', { poolSize: 1 });
  service.statistics.totalAssignedJobs = 3;
  expect((await invoke('ci-scale-sets')).result).toMatchObject({ listened: 1 });
  expect(await pollQueue('ci-set-builds')).toMatchObject({ received: 1, kept: 0 });
  expect(service.sets).toMatchObject([{ name: 'ci-linux', runnerGroupId: 7 }]);
  expect(new Set(Object.keys(await tokensUnder('/ci-set/tokens')))).toEqual(
    new Set(service.runners.map(({ name }) => name)),
  );
  expect(service.runners).toHaveLength(3);

  const [{ name: runnerName }] = service.runners;
  const job = github.addJob(REPOSITORY_NAME, { labels: ['ci-linux'], status: 'in_progress', runner_name: runnerName });
  const started = { jobId: 'guid', ownerName: 'acme', repositoryName: 'api', workflowRunId: job.run_id, runnerName };
  service.messages.push({ id: 1, items: [{ messageType: 'JobStarted', ...started }] });
  await invoke('ci-scale-sets');
  const { tags } = (await instancesOf('ci-set')).find(({ id }) => id === runnerName);
  expect(tags).toHaveProperty([`ghr:started_job:${job.id}`]);
  expect(service.session).toBeUndefined();
  expect(stack.log()).not.toMatch(/(admin|queue|jit)-secret/);
});

it("registers the runners of the webhook's and the reconciler's jobs, and of the warm pool, at the enterprise", async () => {
  const { github, clock, invoke, pollQueue } = stack;
  await invoke('ci-shared-warm-pool', { poolSize: 1 });
  expect(github.runners).toHaveLength(1);
  Object.assign(github.runners[0], { status: 'online', busy: true });
  github.addJob('beta/web', { labels });
  clock.advanceSeconds(400);
  expect((await invoke('ci-reconciler')).result).toMatchObject({ dispatched: 1 });
  expect(await stack.sendWebhook(github.addJob(REPOSITORY_NAME, { labels }))).toMatchObject({ statusCode: 201 });
  expect(await pollQueue('ci-shared-builds')).toMatchObject({ received: 2, kept: 0 });
  expect(github.runners.map(({ owner }) => owner)).toEqual([BIG, BIG, BIG]);
});

it("removes the idle runners, and keeps one that is running another organisation's job", async () => {
  const { github, clock, invoke } = stack;
  for (const record of [...github.jobs, ...github.runs]) record.status = 'completed';
  for (const runner of github.runners) Object.assign(runner, { status: 'online', os: 'linux', busy: false });
  const { name } = github.runners[0];
  github.addJob('beta/web', { status: 'in_progress', runner_name: name });
  for (const seconds of [3600, 310, 60]) {
    clock.advanceSeconds(seconds);
    await invoke('ci-shared-scale-down');
  }
  expect(await stack.instancesOf('ci-shared')).toMatchObject([{ id: name }]);
});

it('has the token neither in the state nor in the logs', () => {
  expect(readFileSync(stack.statePath, 'utf8') + stack.log()).not.toContain(TOKEN);
});
