import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { until } from '../agent/host.js';
import { createInstance } from './support/instance.js';

test('under run.sh, an ephemeral runner retires and run.sh ends', async () => {
  const instance = await createInstance();
  await instance.boot({ ephemeral: true, command: ['./run.sh'] });
  expect(await instance.ask()).toBe('retired');
  await instance.listener.closed;
  expect(instance.listener.output.match(/Listening for Jobs/g)).toHaveLength(1);
});

test('as a service, a runner refuses during its job, retires after it, and cannot be started again', async () => {
  const instance = await createInstance();
  await instance.boot({ command: [process.execPath, 'bin/RunnerService.js'] });
  const job = instance.broker.offer();
  await until(() => instance.hasWorker);
  expect(await instance.ask()).toBe('refused');
  await instance.complete(job);

  expect(await instance.ask()).toBe('retired');
  await until(() => /fail to start with error .* EACCES/.test(instance.listener.output));
  expect(instance.listener.output.match(/Listening for Jobs/g)).toHaveLength(1);
});

test('a job that went to another runner does not keep this one', async () => {
  const instance = await createInstance();
  await instance.boot();
  const job = instance.broker.offer({ isTaken: true });
  await until(() => job.reached.has('acquirejob') && instance.broker.isPolled());
  expect(await instance.ask()).toBe('retired');
});

test('a release that writes another marker fails the rehearsal, though the release before it passed', async () => {
  const instance = await createInstance();
  await instance.boot();
  expect(instance.aws.tags).toEqual({ 'ghr:agent': '1' });
  await instance.stopAll();

  const library = join(instance.runner, 'bin/Runner.Listener.dll');
  const bytes = readFileSync(library);
  bytes.write('MessageObserved_', bytes.indexOf(Buffer.from('MessageReceived_', 'utf16le')), 'utf16le');
  writeFileSync(library, bytes);

  await instance.boot();
  expect(instance.agent.output).toContain('failed the rehearsal');
  expect(await instance.ask()).toBe('refused');
  expect(instance.aws.tags).not.toHaveProperty('ghr:agent');
});
