import { DescribeInstancesCommand } from '@aws-sdk/client-ec2';
import { expect, it } from 'vitest';
import { slimListing, withoutUnusedElements } from '../../src/aws/slim-listing.js';
import { setUp } from './connect.js';

it('gives the used fields exactly as the SDK alone does, and no others', async () => {
  const { aws } = await setUp();
  aws.addInstance({ tags: { 'ghr:Owner': 'acme', 'ghr:runner_labels': '<placement>é</placement>', 'ghr:empty': '' } });
  const first = async (command) => (await aws.clients().ec2.send(command)).Reservations[0].Instances[0];
  const full = await first(new DescribeInstancesCommand({}));
  const { InstanceId, InstanceLifecycle, InstanceType, Placement, State, LaunchTime, Tags } = full;
  expect(full.NetworkInterfaces).toHaveLength(1);
  const used = { InstanceId, InstanceLifecycle, InstanceType, State, LaunchTime, Tags };
  expect(await first(slimListing({}))).toEqual({
    ...used,
    Placement: { AvailabilityZone: Placement.AvailabilityZone },
  });
});

it.each([
  ['<item><a>1</a><name>x</name><b><item><name>y</name></item></b></item>', '<item><name>x</name></item>'],
  ['<a><a>1</a><b>2</b></a><key>k</key>', '<a></a><key>k</key>'],
  ['<a/><key>k</key><a>1</a>', '<a/><key>k</key>'],
  ['<keyName>k</keyName><names>n</names>', ''],
  ['<item><a>cut off', '<item><a>cut off'],
])('turns %s into %s', (xml, slim) => {
  expect(withoutUnusedElements(xml)).toBe(slim);
});
