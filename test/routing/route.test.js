import * as v from 'valibot';
import { describe, expect, it } from 'vitest';
import { choosePools, isAllowed, route } from '../../src/routing/route.js';
import { pools as poolsSchema } from '../../src/settings/pools.js';
import { poolOf } from '../control-plane/deploy.js';

const LOOSE = { exactMatch: false };
const EXACT = { exactMatch: true };
const BOTH_WAYS = { exactMatch: false, bidirectionalLabelMatch: true };

function routeOver(pools, labels) {
  const text = JSON.stringify(Object.entries(pools).map(([key, fields]) => poolOf(key, fields)));
  return route(v.parse(poolsSchema, text), [], { repository: 'acme/api', labels });
}
const keysOf = ({ pools }) => pools.map(({ key }) => key);

it.each([
  [
    ['Self-Hosted', 'LINUX', 'x64'],
    ['loose', 'exact', 'bothWays'],
  ],
  [['gpu'], ['loose', 'exact', 'bothWays']],
  [
    ['linux', 'x64'],
    ['loose', 'exact'],
  ],
  [['linux', 'arm64'], ['loose']],
  [['linux', 'gpu'], ['loose']],
  [['windows'], []],
  [[], ['loose']],
])('matches %j to the pools that are %j', (labels, kinds) => {
  const labelMatchers = [['self-hosted', 'Linux', 'x64'], ['gpu']];
  const matching = Object.entries({ loose: LOOSE, exact: EXACT, bothWays: BOTH_WAYS }).filter(
    ([, kind]) => !routeOver({ only: { ...kind, labelMatchers } }, labels).refusal,
  );
  expect(matching.map(([name]) => name)).toEqual(kinds);
});

it.each([
  ['exact before loose, whatever the priority', { a: { ...LOOSE, priority: 0 }, b: EXACT }, ['b']],
  ['by ascending priority', { a: { priority: 100 }, b: { priority: 20 }, c: {} }, ['b', 'a', 'c']],
  ['then by key', { b: LOOSE, a: LOOSE }, ['a', 'b']],
  ['bidirectional first, with the pools that share its exactMatch', { a: LOOSE, b: BOTH_WAYS, c: EXACT }, ['b', 'a']],
])('orders %s', (_, pools, keys) => {
  expect(keysOf(routeOver(pools, ['self-hosted', 'linux', 'x64']))).toEqual(keys);
});

describe('among pools of one priority', () => {
  const offering = (...lists) => ({ labelMatchers: lists.map((list) => ['self-hosted', ...list.split(' ')]) });
  const pools = { arm64: offering('linux arm64'), gpu: offering('linux x64 gpu'), linux: offering('linux X64') };

  it.each([
    ['linux x64', {}, 'linux'],
    ['linux', {}, 'linux'],
    ['gpu', {}, 'gpu'],
    ['arm64', {}, 'arm64'],
    ['linux', { big: offering('linux big') }, 'linux'],
    ['linux', { linux: offering('linux big') }, 'linux'],
    ['linux', { linux: offering('linux x64 big') }, 'arm64'],
    ['linux x64', { linux: offering('linux x64 big fast', 'linux x64') }, 'linux'],
    ['linux x64', { gpu: offering('gpu', 'linux x64 gpu') }, 'linux'],
    ['linux x64', { gpu: { ...pools.gpu, priority: 1 } }, 'gpu'],
  ])('a job for %s, with the changes %j, goes to %s', (labels, changes, key) => {
    expect(keysOf(routeOver({ ...pools, ...changes }, ['self-hosted', ...labels.split(' ')]))[0]).toBe(key);
  });

  // These are the pools that `random` and `all` choose among, and that take over from one that is paused.
  it.each([
    [{}, ['linux', 'arm64']],
    [{ spare: offering('linux x64') }, ['linux', 'spare', 'arm64']],
    [{ gpu: { ...pools.gpu, priority: 1 } }, ['gpu', 'linux', 'arm64']],
  ])('a plain job, with the changes %j, may go only to %j', (changes, keys) => {
    expect(keysOf(routeOver({ ...pools, ...changes }, ['self-hosted', 'linux']))).toEqual(keys);
  });
});

it.each([
  [[], true],
  [['ACME/api'], true],
  [['other/api', 'Acme/*'], true],
  [['acme/web'], false],
  [['*/*'], true],
  [['acm/*', 'acme-labs/*', '*/api', '*'], false],
])('with the allow list %j, acme/API is allowed: %s', (allowList, allowed) => {
  expect(isAllowed(allowList, 'acme/API')).toBe(allowed);
});

it.each([
  ['first', 0.9, ['a']],
  ['random', 0, ['a']],
  ['random', 0.99, ['c']],
  ['all', 0.5, ['a', 'b', 'c']],
])('chooses %s at %d', (strategy, random, chosen) => {
  expect(choosePools(['a', 'b', 'c'], strategy, () => random)).toEqual(chosen);
});

describe('dynamic labels', () => {
  const dynamicLabelPolicy = {
    blocked_keys: ['ghr-ec2-Image-Id'],
    restricted_keys: {
      'instance-type': { allowed: ['m5.*', 'c?.large'], denied: ['*.metal'] },
      'ebs-volume-size': { max: 200 },
      'ebs-encrypted': { denied: ['false'] },
    },
  };
  const pools = {
    closed: { priority: 1 },
    guarded: { priority: 2, enableDynamicLabels: true, dynamicLabelPolicy },
    open: { priority: 3, enableDynamicLabels: true },
  };

  it.each([
    ['ghr-team:web', 'guarded'],
    ['ghr-ec2-instance-type:m5.xlarge;c5.large', 'guarded'],
    ['ghr-ec2-ebs-volume-size:200', 'guarded'],
    ['ghr-ec2-ebs-volume-size:201', 'open'],
    ['ghr-ec2-ebs-encrypted:TRUE', 'guarded'],
    ['ghr-ec2-ebs-encrypted:False', 'open'],
    ['ghr-ec2-image-id:ami-1', 'open'],
    ['ghr-ec2-vcpu-count-min:96', 'open'],
    ['ghr-ec2-allowed-instance-types:p5.48xlarge', 'open'],
    ['ghr-ec2-instance-type:m5a.large', 'open'],
    ['ghr-ec2-instance-type:c6i.large', 'open'],
    ['ghr-ec2-instance-type:m5.METAL', 'open'],
    ['ghr-ec2-instance-type:m5.large;p5.48xlarge', 'open'],
  ])('send %s to the %s pool alone', (label, key) => {
    expect(keysOf(routeOver(pools, ['x64', label]))).toEqual([key]);
  });

  it.each([
    ['closed', 'closed: dynamic labels are not enabled'],
    ['guarded', 'guarded: instance-type may not be "p5.48xlarge"'],
  ])('go nowhere when only the %s pool matches', (key, detail) => {
    const labels = ['x64', 'ghr-ec2-instance-type:m5.large', 'ghr-ec2-instance-type:p5.48xlarge'];
    expect(routeOver({ [key]: pools[key] }, labels)).toMatchObject({
      pools: [],
      refusal: { reason: 'dynamic-labels-refused', detail },
    });
  });

  it.each([
    `ghr-${'x'.repeat(125)}`,
    'ghr-a b',
    'ghr-$(id)',
    'ghr-ec2-image-id:ami-1 ',
    ' ghr-ec2-image-id:ami-1',
    'GHR-ec2-image-id:ami-1',
    'ghr-ec2-ebs-volume-size:big',
  ])('are refused by name as %j, which no runner could carry', (label) => {
    expect(routeOver({ open: { ...pools.open, ...LOOSE } }, ['x64', label])).toEqual({
      pools: [],
      refusal: { reason: 'invalid-label', detail: expect.stringContaining(label) },
    });
  });

  it.each([
    ['ghr-ec2-disk:200', 'ghr-ec2-ebs-volume-size:'],
    ['ghr-ec2-volume-type:gp3', 'ghr-ec2-ebs-volume-type:'],
    ['ghr-ec2-instance-typ:m5.large', 'ghr-ec2-instance-type:'],
    ['ghr-ec2-instance-type-m5.large', 'ghr-ec2-instance-type:'],
    ['ghr-EC2-instance_type:m5.large', 'ghr-ec2-instance-type:'],
    ['ghr-ec2-IMAGE-ID:ami-1', 'ghr-ec2-image-id:'],
    ['ghr-ec2:subnet:subnet-1', 'ghr-ec2-subnet-id:'],
    ['ghr-ec2-constructor:x', 'its key is unknown'],
    ['ghr-ec2-image-id:', 'it has no value'],
    ['ghr-ec2-image-id', 'it has no value'],
    ['ghr-ec2-ebs-encrypted:yes', 'expected true or false'],
  ])('are refused as %s, which would not change the instance', (label, advice) => {
    expect(routeOver({ open: pools.open }, ['x64', label]).refusal).toEqual({
      reason: 'invalid-label',
      detail: expect.stringContaining(advice),
    });
  });

  it.each([
    [{ blocked_keys: ['instance-type'] }, 'accelerator-count-min:8', false],
    [{ restricted_keys: { 'vcpu-count-min': { max: 8 } } }, 'instance-type:p5.48xlarge', false],
    [{ restricted_keys: { 'vcpu-count-min': { max: 8 } } }, 'memory-mib-min:4096', true],
    [{ restricted_keys: { 'instance-type': { allowed: ['m5.*'] }, 'vcpu-count-min': {} } }, 'vcpu-count-min:8', true],
    [{ restricted_keys: { 'availability-zone': { denied: ['*a'] } } }, 'placement-availability-zone:us-east-1a', false],
    [{ blocked_keys: ['availability-zone-id'] }, 'subnet-id:subnet-1', false],
    [{ blocked_keys: ['placement-group-name'] }, 'placement-group-id:pg-1', false],
    [{ blocked_keys: ['placement-tenancy'] }, 'placement-host-id:h-1', false],
    [{ blocked_keys: ['subnet-id'] }, 'instance-type:m5.large', true],
  ])('under the policy %j may choose by %s: %s', (policy, label, allowed) => {
    const only = { enableDynamicLabels: true, dynamicLabelPolicy: policy };
    const { refusal } = routeOver({ only }, ['x64', `ghr-ec2-${label}`]);
    expect(refusal?.reason).toBe(allowed ? undefined : 'dynamic-labels-refused');
  });

  it.each([
    [{ blocked_keys: ['imageid'] }, 'imageid; did you mean image-id?'],
    [{ restricted_keys: { instance_type: { allowed: ['m5.*'] } } }, 'instance_type; did you mean instance-type?'],
  ])('change no instance under the misspelt policy %j, which leaves other jobs alone', (policy, advice) => {
    const only = { enableDynamicLabels: true, dynamicLabelPolicy: policy };
    expect(routeOver({ only }, ['x64', 'ghr-ec2-image-id:ami-1', 'ghr-ec2-instance-type:p5.48xlarge']).refusal).toEqual(
      {
        reason: 'dynamic-labels-refused',
        detail: `only: its policy has the unknown key ${advice}`,
      },
    );
    expect(keysOf(routeOver({ only }, ['x64', 'ghr-team:web']))).toEqual(['only']);
  });

  it('that are malformed go to a pool whose runners all have them', () => {
    const cpp = { labelMatchers: [['x64', 'ghr-c++', 'ghr-ec2-large']], enableDynamicLabels: true };
    expect(keysOf(routeOver({ ...pools, cpp }, ['x64', 'ghr-c++', 'ghr-ec2-large']))).toEqual(['cpp']);
  });
});
