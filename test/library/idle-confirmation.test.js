import { CreateTagsCommand, DeleteTagsCommand, DescribeInstancesCommand, EC2Client } from '@aws-sdk/client-ec2';
import { mockClient } from 'aws-sdk-client-mock';
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  checkIdleWindow,
  clearIdleTag,
  confirmIdle,
  IDLE_TAG,
  readIdleTag,
  setIdleTag,
} from '../../src/idle-confirmation.js';
import { startFakeAws } from '../support/fake-aws.js';
import { packagesLoadedBy } from './packages-loaded.js';

const at = (time) => new Date(`2026-03-01T${time}Z`);
const iso = (time) => at(time).toISOString();

describe('the rule', () => {
  const input = { windowSeconds: 300, launchTime: at('11:00:00'), now: at('12:00:00') };

  it.each([
    ['no tag', { tag: undefined }, 'start', '12:00:00'],
    ['a second short of the window', { tag: iso('11:55:01') }, 'open', '11:55:01'],
    ['exactly the window', { tag: iso('11:55:00') }, 'complete', '11:55:00'],
    ['a tag from before the launch', { tag: iso('10:59:59') }, 'start', '12:00:00'],
    ['an old tag and no launch time', { tag: iso('10:59:59'), launchTime: undefined }, 'complete', '10:59:59'],
    ['a tag in the future', { tag: iso('12:00:01') }, 'start', '12:00:00'],
    ['a tag that is not a time', { tag: '1' }, 'start', '12:00:00'],
    ['no window', { tag: undefined, windowSeconds: 0 }, 'complete', '12:00:00'],
    ['times as numbers', { tag: iso('11:58:00'), now: at('12:00:00').getTime(), launchTime: 0 }, 'open', '11:58:00'],
  ])('with %s', (_, changes, state, since) => {
    expect(checkIdleWindow({ ...input, ...changes })).toEqual({ state, since: at(since) });
  });

  it.each([
    ['windowSeconds', undefined],
    ['windowSeconds', NaN],
    ['windowSeconds', -1],
    ['windowSeconds', ''],
    ['now', undefined],
    ['launchTime', new Date('never')],
    ['launchTime', iso('11:00:00')],
  ])('refuses %s = %s', (name, value) => {
    expect(() => checkIdleWindow({ ...input, tag: iso('11:30:00'), [name]: value })).toThrow(`${name} must be`);
  });
});

describe('on EC2', () => {
  async function setUp(tags = {}) {
    const aws = await startFakeAws();
    onTestFinished(() => aws.close());
    const instance = aws.addInstance({ launchedAt: at('11:00:00').getTime(), tags });
    const { ec2 } = aws.clients();
    const sweep = (time, busy) => confirmIdle(ec2, instance.id, { busy, windowSeconds: 300, now: at(time) });
    return { ec2, instance, sweep };
  }

  it('sets, reads and clears the tag, and leaves the others alone', async () => {
    const { ec2, instance } = await setUp({ Name: 'runner' });
    await setIdleTag(ec2, instance.id, at('12:00:00'));
    expect(await readIdleTag(ec2, instance.id)).toEqual({ tag: iso('12:00:00'), launchTime: at('11:00:00') });
    await clearIdleTag(ec2, instance.id);
    expect(instance.tags).toEqual({ Name: 'runner' });
  });

  it('confirms only after a whole window without a busy reading', async () => {
    const { sweep } = await setUp();
    expect(await sweep('12:00:00', false)).toBe(false);
    expect(await sweep('12:04:00', true)).toBe(false);
    expect(await sweep('12:05:00', false)).toBe(false);
    expect(await sweep('12:09:59', false)).toBe(false);
    expect(await sweep('12:10:00', false)).toBe(true);
  });

  it('starts again after the instance was stopped and started', async () => {
    const { instance, sweep } = await setUp({ [IDLE_TAG]: iso('10:00:00') });
    expect(await sweep('12:00:00', false)).toBe(false);
    expect(instance.tags[IDLE_TAG]).toBe(iso('12:00:00'));
  });

  it('confirms nothing for an instance that is gone', async () => {
    const { ec2 } = await setUp();
    for (const busy of [false, true]) {
      expect(await confirmIdle(ec2, 'i-0000000000000dead', { busy, windowSeconds: 0 })).toBe(false);
    }
  });

  it('does not take a missing reading for an idle one', async () => {
    const { sweep } = await setUp({ [IDLE_TAG]: iso('11:30:00') });
    await expect(sweep('12:00:00', undefined)).rejects.toThrow('busy must be true or false');
  });
});

describe('on aws-sdk-client-mock', () => {
  const denied = Object.assign(new Error('not allowed'), { name: 'UnauthorizedOperation' });
  const ec2 = new EC2Client();

  it('reads the instance that was asked for, although the mock ignores the filter', async () => {
    const Tags = [{ Key: IDLE_TAG, Value: iso('11:30:00') }];
    const Instances = [{ InstanceId: 'i-1', Tags }, { InstanceId: 'i-2' }];
    mockClient(ec2)
      .on(DescribeInstancesCommand)
      .resolves({ Reservations: [{ Instances }] });
    expect(await readIdleTag(ec2, 'i-2')).toMatchObject({ tag: undefined });
  });

  it('overwrites a tag that it may not delete, and rejects if it cannot do that either', async () => {
    const mock = mockClient(ec2);
    mock.on(DeleteTagsCommand).rejects(denied);
    await clearIdleTag(ec2, 'i-1');
    const [{ Value: tag }] = mock.commandCalls(CreateTagsCommand)[0].args[0].input.Tags;
    expect(checkIdleWindow({ tag, windowSeconds: 1, now: Date.now() }).state).toBe('start');

    mock.on(CreateTagsCommand).rejects(denied);
    await expect(clearIdleTag(ec2, 'i-1')).rejects.toThrow('UnauthorizedOperation');
  });
});

it('loads neither Octokit nor Powertools', async () => {
  const packages = await packagesLoadedBy('src/idle-confirmation.ts');
  expect(packages).toContain('@aws-sdk/client-ec2');
  expect(packages.filter((name) => /octokit|powertools/.test(name))).toEqual([]);
});
