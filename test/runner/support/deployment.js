import { readFileSync } from 'node:fs';
import { PutParameterCommand } from '@aws-sdk/client-ssm';
import { expect, vi } from 'vitest';
import { runnerctl } from '../../cli/runnerctl.js';
import { removeExamples } from '../../integration/support/deployment.js';
import { instancesOfPool } from '../../integration/support/own-configuration.js';
import { REPOSITORY_NAME, startStack } from '../../integration/support/stack.js';
import { jitConfig, startBroker } from './broker.js';
import { startGateway } from './moto-gateway.js';
import { packRunner } from './release.js';

export const POOL = 'ci-ubuntu';

/**
 * The module and the built zip on moto, with a fake GitHub whose tokens start a real runner. `addresses` has the URLs
 * by which an instance knows the `gateway` and the `broker`, if those are not their own.
 */
export async function deploy(onStop, { addresses = {}, withNode = false } = {}) {
  onStop(removeExamples);
  const stack = await startStack(onStop, 'ubuntu');
  const { moto, github, clock } = stack;

  const { archive, version, sha256 } = packRunner({ withNode });
  const gateway = await startGateway(moto, POOL, archive);
  onStop(() => gateway.close());
  const archives = { 'linux-x64': { url: `${addresses.gateway ?? gateway.url}/download`, sha256 } };
  const Value = JSON.stringify({ version, archives });
  await moto.ssm.send(new PutParameterCommand({ Name: '/ci/runner-release', Value, Type: 'String', Overwrite: true }));

  const broker = await startBroker();
  onStop(broker.close);
  github.jitConfigOf = (runner) => jitConfig(addresses.broker ?? broker.url, runner);

  const now = () => new Date(clock.now()).toISOString();

  /** Changes a job on GitHub, which sends a webhook. */
  async function updateJob(job, fields) {
    github.runs.find(({ id }) => id === job.run_id).status = fields.status;
    expect((await stack.sendWebhook(Object.assign(job, fields))).statusCode).toBeLessThan(300);
  }

  const endJob = (job, conclusion) => updateJob(job, { status: 'completed', conclusion, completed_at: now() });

  /** Sends a job's signed webhook and runs scale-up. The runner that it registers is named after its instance. */
  async function queueJob() {
    const fields = { labels: ['self-hosted', 'ubuntu'], workflow_name: 'CI', name: 'build' };
    const job = github.addJob(REPOSITORY_NAME, fields);
    expect(await stack.sendWebhook(job)).toMatchObject({ statusCode: 201 });
    expect(await stack.pollQueue(`${POOL}-builds`)).toMatchObject({ received: 1, kept: 0 });
    return { job, runner: github.runners.at(-1) };
  }

  /** Does GitHub's part of a job: the webhooks follow what the real runner tells the broker. `until` waits for that. */
  async function runJob({ job, runner }, script, until) {
    await until(() => broker.hasSessionOf(runner.name));
    const run = broker.offer({ script });
    await until(() => run.reached.has('acquirejob'));
    Object.assign(runner, { status: 'online', os: 'linux', busy: true });
    await updateJob(job, { status: 'in_progress', runner_name: runner.name, started_at: now() });
    await until(() => run.conclusion);
    github.runners.splice(github.runners.indexOf(runner), 1);
    await endJob(job, run.conclusion === 'succeeded' ? 'success' : 'failure');
    return run;
  }

  async function explain(job, ...flags) {
    vi.stubEnv('AWS_ENDPOINT_URL', moto.url);
    const realFetch = fetch;
    // moto's link to a function's zip leads to the real S3, which a test must not call.
    const spy = vi
      .spyOn(globalThis, 'fetch')
      .mockImplementation(async (url, options) =>
        new URL(url).hostname === '127.0.0.1' ? realFetch(url, options) : new Response(readFileSync(stack.zipPath)),
      );
    try {
      return await runnerctl(['explain', `${REPOSITORY_NAME}#${job.id}`, '--prefix', 'ci', ...flags]);
    } finally {
      spy.mockRestore();
      vi.unstubAllEnvs();
    }
  }

  const pool = await instancesOfPool(moto, 'ci', 'ubuntu');
  return { ...stack, pool, gateway, broker, queueJob, runJob, endJob, explain };
}
