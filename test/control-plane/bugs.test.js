import { expect, it } from 'vitest';
import { SCENARIOS, simulate } from '../../src/simulator/index.js';
import { defaultClients } from '../../src/wiring/default-clients.js';
import { deploy, dispatchOf, queueEventOf } from './deploy.js';

const bug = new TypeError('cannot read properties of undefined');

it('a bug under a request to GitHub fails the invocation with its stack, and boots nothing', async () => {
  const { octokit } = defaultClients();
  octokit.hook.before('request', ({ url }) => {
    if (url.includes('/actions/jobs/')) throw bug;
  });
  const { aws, github, invoke, lines } = await deploy({ ENABLE_JOB_QUEUED_CHECK: 'true' }, { octokit });
  await expect(invoke('scaleUpHandler', queueEventOf(dispatchOf(github.addJob('acme/api'))))).rejects.toBe(bug);
  expect(lines.at(-1)).toMatchObject({ level: 'error', stack: bug.stack });
  expect(aws.callsTo('CreateFleet')).toEqual([]);
});

it('a bug under a request to AWS is not retried as an outage', async () => {
  let calls = 0;
  const ec2 = { send: () => ((calls += 1), Promise.reject(bug)) };
  const { invoke } = await deploy({}, { ec2 });
  await expect(invoke('scaleUpHandler', queueEventOf(dispatchOf({ id: 1 })))).rejects.toBe(bug);
  expect(calls).toBe(1);
});

it('a bug under a port fails the simulator', async () => {
  const scenario = SCENARIOS['stolen-runner'];
  const build = (random) => {
    const setup = scenario.build(random);
    // The jobs API of the simulated GitHub reads a job's repository, which stands in for a fault of ours here.
    const breakable = (job) => ({
      ...job,
      get repository() {
        if (new Error().stack.includes('github-ports')) throw bug;
        return job.repository;
      },
    });
    return { ...setup, jobs: setup.jobs.map(breakable) };
  };
  await expect(simulate({ ...scenario, build })).rejects.toBe(bug);
});
