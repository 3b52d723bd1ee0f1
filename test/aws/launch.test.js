import { describe, expect, it } from 'vitest';
import { refusal } from '../support/fake-aws.js';
import { fieldsUnder, overridesIn, REQUEST, setUp } from './connect.js';

async function sent(request) {
  const { aws, instances, within } = await setUp();
  await instances.launch({ ...REQUEST, ...request }, within());
  return aws.calls.at(-1).input;
}

describe('a fleet', () => {
  it('is instant, with an override for each subnet and type, and tags on all that it makes', async () => {
    const input = await sent({ count: 3, subnetIds: ['a', 'b'], instanceTypes: ['m5.large', 'c5.large', 'm5.large'] });
    expect(input).toMatchObject({
      Action: 'CreateFleet',
      Type: 'instant',
      'LaunchTemplateConfigs.1.LaunchTemplateSpecification.LaunchTemplateName': 'runners',
      'LaunchTemplateConfigs.1.LaunchTemplateSpecification.Version': '$Default',
      'TargetCapacitySpecification.TotalTargetCapacity': '3',
      'TargetCapacitySpecification.DefaultTargetCapacityType': 'spot',
    });
    expect(overridesIn(input)).toEqual([
      { SubnetId: 'a', InstanceType: 'm5.large' },
      { SubnetId: 'a', InstanceType: 'c5.large' },
      { SubnetId: 'b', InstanceType: 'm5.large' },
      { SubnetId: 'b', InstanceType: 'c5.large' },
    ]);
    expect([1, 2, 3].map((position) => fieldsUnder(`TagSpecification.${position}.`, input))).toEqual(
      ['instance', 'volume', 'fleet'].map((type) => ({
        ResourceType: type,
        'Tag.1.Key': 'ghr:Owner',
        'Tag.1.Value': 'acme',
      })),
    );
  });

  const RANKED = ['9', '1'];
  const UNRANKED = [undefined, undefined];
  it.each([
    ['spot', 'lowest-price', 'lowest-price', UNRANKED],
    ['spot', 'diversified', 'diversified', UNRANKED],
    ['spot', 'capacity-optimized', 'capacity-optimized', UNRANKED],
    ['spot', 'price-capacity-optimized', 'price-capacity-optimized', UNRANKED],
    ['spot', 'capacity-optimized-prioritized', 'capacity-optimized-prioritized', RANKED],
    ['spot', 'prioritized', 'lowest-price', UNRANKED],
    ['on-demand', 'prioritized', 'prioritized', RANKED],
    ['on-demand', 'lowest-price', 'lowest-price', UNRANKED],
    ['on-demand', 'capacity-optimized-prioritized', 'lowest-price', UNRANKED],
  ])('of %s instances turns %s into %s', async (capacityType, allocationStrategy, strategy, priorities) => {
    const types = { instanceTypes: ['m5.large', 'c5.large'], priorities: { 'm5.large': 9 } };
    const input = await sent({ capacityType, allocationStrategy, ...types });
    const options = capacityType === 'spot' ? 'SpotOptions' : 'OnDemandOptions';
    expect(Object.entries(input).filter(([key]) => key.includes('Options.'))).toEqual([
      [`${options}.AllocationStrategy`, strategy],
    ]);
    expect(overridesIn(input).map(({ Priority }) => Priority)).toEqual(priorities);
  });

  it.each([
    [{ count: 10 }, '0.2'],
    [{ overrides: { MaxPrice: '0.5' } }, '0.5'],
    [{ capacityType: 'on-demand' }, undefined],
  ])('with %j caps the price of each instance at %s, and never the total', async (request, price) => {
    const input = await sent({ maxSpotPrice: '0.2', ...request });
    expect(Object.entries(input).flatMap(([key, value]) => (key.includes('Price') ? [value] : []))[0]).toBe(price);
    expect(overridesIn(input)[0].MaxPrice).toBe(price);
  });

  it.each([
    [{}, 'ami-parameter'],
    [{ ImageId: 'ami-label' }, 'ami-label'],
  ])('with the overrides %j boots %s', async (overrides, ImageId) => {
    expect(overridesIn(await sent({ imageId: 'ami-parameter', overrides }))).toMatchObject([{ ImageId }]);
  });

  it.each([1, 1.1, 1.5, 2, 7.9])('with a weight of %d still gets one instance a job', async (WeightedCapacity) => {
    const { instances, within } = await setUp();
    for (const count of [1, 3, 10]) {
      const { instanceIds } = await instances.launch({ ...REQUEST, count, overrides: { WeightedCapacity } }, within());
      expect(instanceIds).toHaveLength(count);
    }
  });

  it('returns what it got together with why it got no more', async () => {
    const { aws, instances, within } = await setUp();
    aws.capacity = 1;
    expect(await instances.launch({ ...REQUEST, count: 2 }, within())).toEqual({
      instanceIds: [aws.instances[0].id],
      details: { [aws.instances[0].id]: { market: 'spot' } },
      errors: [{ code: 'InsufficientInstanceCapacity', message: 'None left' }],
    });
  });
});

describe('a block device without a name', () => {
  const request = { ...REQUEST, overrides: { BlockDevice: { Ebs: { VolumeSize: 80 } } } };

  it.each([
    [[{ name: '/dev/sdb' }, { name: '/dev/xvda', ebs: true }], '/dev/xvda'],
    [[{ name: '/dev/sdb' }, { name: '/dev/sdc' }], '/dev/sdb'],
  ])('in a template with %j is %s', async (devices, name) => {
    const { aws, instances, within } = await setUp();
    aws.templateDevices = devices;
    await instances.launch(request, within());
    expect(overridesIn(aws.calls[1].input)[0]['BlockDeviceMapping.1.DeviceName']).toBe(name);
  });

  it('launches nothing if the template has none, and says what to do', async () => {
    const { aws, instances, within } = await setUp();
    aws.templateDevices = [];
    await expect(instances.launch(request, within())).rejects.toThrow('add a ghr-ec2-block-device-name label');
    expect(aws.instances).toEqual([]);
  });
});

it('runs on a dedicated host with the first type and subnet, and only the fields that RunInstances takes', async () => {
  const input = await sent({
    dedicatedHost: true,
    capacityType: 'on-demand',
    count: 2,
    subnetIds: ['a', 'b'],
    instanceTypes: ['mac2.metal', 'mac1.metal'],
    imageId: 'ami-1',
    tags: { k: 'v' },
    overrides: {
      AvailabilityZone: 'eu-west-1a',
      Placement: { HostId: 'h-1' },
      BlockDevice: { Ebs: { VolumeSize: 200 } },
      Priority: 3,
    },
  });
  expect(input).toEqual({
    Action: 'RunInstances',
    Version: '2016-11-15',
    ClientToken: expect.any(String),
    'LaunchTemplate.LaunchTemplateName': 'runners',
    'LaunchTemplate.Version': '$Default',
    MinCount: '1',
    MaxCount: '2',
    InstanceType: 'mac2.metal',
    SubnetId: 'a',
    ImageId: 'ami-1',
    'Placement.AvailabilityZone': 'eu-west-1a',
    'Placement.HostId': 'h-1',
    'BlockDeviceMapping.1.DeviceName': '/dev/xvda',
    'BlockDeviceMapping.1.Ebs.VolumeSize': '200',
    'TagSpecification.1.ResourceType': 'instance',
    'TagSpecification.1.Tag.1.Key': 'k',
    'TagSpecification.1.Tag.1.Value': 'v',
    'TagSpecification.2.ResourceType': 'volume',
    'TagSpecification.2.Tag.1.Key': 'k',
    'TagSpecification.2.Tag.1.Value': 'v',
  });
});

it.each([false, true])(
  'launches once after a lost reply, and anew when asked anew (host: %s)',
  async (dedicatedHost) => {
    const { aws, instances, within } = await setUp();
    aws.fault(/./, { loseReply: true }, 1);
    const first = await instances.launch({ ...REQUEST, dedicatedHost }, within());
    const second = await instances.launch({ ...REQUEST, dedicatedHost }, within());
    expect([...first.instanceIds, ...second.instanceIds]).toEqual(aws.instances.map(({ id }) => id));
    expect([aws.calls.length, aws.instances.length]).toEqual([3, 2]);
  },
);

describe('with two subnets in one zone', () => {
  const request = { ...REQUEST, count: 3, subnetIds: ['a', 'b', 'c'] };
  const subnetsIn = ({ input }) =>
    overridesIn(input)
      .map(({ SubnetId }) => SubnetId)
      .join('');

  it('asks one subnet after another for the rest, and starts with another the next time', async () => {
    const { aws, instances, within } = await setUp();
    aws.capacity = 2;
    for (let launch = 0; launch < 2; launch++) {
      aws.fault(/CreateFleet/, refusal('InvalidFleetConfig'), 1);
      expect((await instances.launch(request, within())).instanceIds).toHaveLength(3);
    }
    expect(aws.calls.map(subnetsIn)).toEqual(['abc', 'a', 'b', 'abc', 'b', 'c']);
  });

  it('reports a fleet that is invalid in every subnet', async () => {
    const { aws, instances, within } = await setUp();
    aws.fault(/CreateFleet/, refusal('InvalidFleetConfig'), 4);
    const { errors } = await instances.launch(request, within());
    expect(errors.map(({ code }) => code)).toEqual(Array(3).fill('InvalidFleetConfig'));
  });
});

describe('dedicated hosts', () => {
  const request = { ...REQUEST, dedicatedHost: true, count: 2, subnetIds: ['a', 'b'], instanceTypes: ['x', 'y'] };

  it('are tried for every type and subnet until there are enough instances', async () => {
    const { aws, instances, within } = await setUp();
    aws.capacity = 1;
    aws.fault(/RunInstances/, refusal('InsufficientHostCapacity', 'None left', 500), 2);
    expect((await instances.launch(request, within())).instanceIds).toHaveLength(2);
    const tried = aws.calls.map(({ input }) => `${input.InstanceType} ${input.SubnetId} ${input.MaxCount}`);
    expect(tried).toEqual(['x a 2', 'x b 2', 'y a 2', 'y b 1']);
  });

  it('are tried no further after a request that went unanswered', async () => {
    const { aws, instances, within } = await setUp();
    aws.fault(/RunInstances/, { loseReply: true }, 1);
    aws.fault(/RunInstances/, refusal('InsufficientHostCapacity', 'None left', 500), 1);
    expect(await instances.launch(request, within())).toMatchObject({ instanceIds: [], inDoubt: true });
    expect(aws.calls.map(({ input }) => input.SubnetId)).toEqual(['a', 'a']);
  });
});

it.each([
  ['RequestLimitExceeded', 503, 'rate-limited'],
  ['UnauthorizedOperation', 403, 'denied'],
  ['InvalidFleetConfig', 400, 'rejected'],
  ['IdempotentCallInProgress', 400, 'unavailable'],
])('keeps an unanswered fleet in doubt when later attempts say %s', async (code, status, kindAlone) => {
  const { aws, instances, within } = await setUp();
  aws.fault(/CreateFleet/, { loseReply: true }, 1);
  aws.fault(/CreateFleet/, refusal(code, 'No', status), 20);
  await expect(instances.launch(REQUEST, within())).rejects.toMatchObject({ inDoubt: true, code });
  await expect(instances.launch(REQUEST, within())).rejects.toMatchObject({ kind: kindAlone, code });
});

it('waits for the answer to a launch that is still in progress', async () => {
  const { aws, instances, within } = await setUp();
  aws.fault(/CreateFleet/, { loseReply: true }, 1);
  aws.fault(/CreateFleet/, refusal('IdempotentCallInProgress'), 2);
  const grant = await instances.launch(REQUEST, within());
  const [{ id }] = aws.instances;
  expect(grant).toEqual({ instanceIds: [id], details: { [id]: { market: 'spot' } }, errors: [] });
  expect(aws.instances).toHaveLength(1);
});

it('tells the type and the zone that a fleet chose', async () => {
  const { aws, instances, within } = await setUp();
  const chosen =
    '<launchTemplateAndOverrides><overrides><availabilityZone>eu-west-1b</availabilityZone></overrides></launchTemplateAndOverrides>';
  const group = `<instanceIds><item>i-1</item></instanceIds><instanceType>c5.large</instanceType>${chosen}`;
  aws.fault(/CreateFleet/, { xml: `<fleetInstanceSet><item>${group}</item></fleetInstanceSet>` }, 1);
  const { details } = await instances.launch({ ...REQUEST, capacityType: 'on-demand' }, within());
  expect(details).toEqual({ 'i-1': { type: 'c5.large', market: 'on-demand', zone: 'eu-west-1b' } });
});
