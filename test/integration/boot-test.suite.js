// `doctor --boot` against the applied example, whose functions run from the zip, each with its own role.
import { readFileSync } from 'node:fs';
import { CreateTagsCommand, TerminateInstancesCommand } from '@aws-sdk/client-ec2';
import { DeleteParameterCommand } from '@aws-sdk/client-ssm';
import { expect, it, onTestFinished, vi } from 'vitest';
import { systemClock } from '../../src/runtime/clock.js';
import { runnerctl } from '../cli/runnerctl.js';
import { startServer } from '../support/fake-server.js';
import { awsHeaders } from './support/iam-gate.js';
import { startStack } from './support/stack.js';

/** moto runs no function, its link to a zip leads to the real S3, and its instances never shut themselves down. */
function startFront(stack) {
  const motoUrl = stack.moto.url;
  return startServer(async ({ method, url, headers }, body) => {
    if (url === '/zip') return { status: 200, text: readFileSync(stack.zipPath) };
    const [, invoked] = /\/functions\/([^/]+)\/invocations$/.exec(url) ?? [];
    if (invoked) return { status: 200, text: JSON.stringify((await stack.invoke(invoked, JSON.parse(body))).result) };
    const request = { method, headers: awsHeaders(Object.entries(headers)), body: body || undefined };
    const answer = await fetch(motoUrl + url, request);
    const text = (await answer.text())
      .replaceAll('Client.UserInitiatedShutdown', 'Client.InstanceInitiatedShutdown')
      .replace(/"Location": ?"[^"]*"/, `"Location": "http://${headers.host}/zip"`);
    return { status: answer.status, headers: awsHeaders(answer.headers), text };
  });
}

it('follows one instance from its launch until nothing of it is left', async () => {
  const stack = await startStack(onTestFinished);
  const { moto, github, clock } = stack;
  const front = await startFront(stack);
  vi.stubEnv('AWS_ENDPOINT_URL', front.url);
  onTestFinished(() => {
    vi.restoreAllMocks();
    vi.unstubAllEnvs();
    return front.close();
  });

  const instance = async () => (await stack.instancesOf('ci-small'))[0];
  const sweep = () => stack.invoke('ci-small-scale-down');
  const steps = [
    async ({ id }) => {
      expect(github.runners).toMatchObject([{ name: id, labels: [expect.stringMatching(/^boot-test-/)] }]);
      await moto.ssm.send(new DeleteParameterCommand({ Name: `/ci/small/tokens/${id}` }));
    },
    () => Object.assign(github.runners[0], { status: 'online', os: 'linux' }),
    ({ id }) => moto.ec2.send(new CreateTagsCommand({ Resources: [id], Tags: [{ Key: 'ghr:agent', Value: '1' }] })),
    sweep,
    () => (clock.advanceSeconds(300), sweep()),
    async ({ id, tags }) => {
      expect(tags).toHaveProperty(['ghr:retire']);
      await moto.ec2.send(new TerminateInstancesCommand({ InstanceIds: [id] }));
    },
    sweep,
  ];
  vi.spyOn(systemClock, 'now').mockImplementation(clock.now);
  vi.spyOn(systemClock, 'sleep').mockImplementation(async () => {
    clock.advanceSeconds(20);
    await steps.shift()(await instance());
  });

  const run = await runnerctl(['doctor', '--prefix', 'ci', '--boot', 'small', '--json']);
  expect(run).toMatchObject({ code: 0 });
  expect(run.json().stages.map(({ level }) => level)).toEqual(Array(6).fill('ok'));
  expect(steps).toEqual([]);
  expect([await instance(), github.runners, await stack.tokensUnder('/ci/small/tokens')]).toEqual([undefined, [], {}]);
  expect(stack.gate.violations).toEqual([]);
  expect(stack.gate.allowed).toContainEqual(
    expect.objectContaining({ role: 'ci-small-scale-up', action: 'ec2:CreateFleet' }),
  );
});
