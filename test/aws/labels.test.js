import { expect, it } from 'vitest';
import { readCustomisation } from '../../src/routing/customisation.js';
import { EC2_LABELS } from '../../src/routing/ec2-labels.js';
import { overridesIn, REQUEST, setUp } from './connect.js';

// Each row is a label's key and value, then the form fields of the EC2 API that it must set.
const one = (key, value, field) => [key, value, { [field]: value }];
const pair = (key, [first, second], field, suffix = '') => [
  key,
  `${first};${second}`,
  { [`${field}.1${suffix}`]: first, [`${field}.2${suffix}`]: second },
];
const range = (key, value, field) => [
  one(`${key}-min`, value, `${field}.Min`),
  one(`${key}-max`, value, `${field}.Max`),
];

const TOP_LEVEL = [
  one('instance-type', 'c7g.large', 'InstanceType'),
  one('subnet-id', 'subnet-z', 'SubnetId'),
  one('image-id', 'resolve:ssm:/images/ci', 'ImageId'),
  one('availability-zone', 'eu-west-1b', 'AvailabilityZone'),
  one('availability-zone-id', 'euw1-az2', 'AvailabilityZoneId'),
  one('max-price', '0.10', 'MaxPrice'),
  one('priority', '2', 'Priority'),
  one('weighted-capacity', '4', 'WeightedCapacity'),
];
const PLACEMENT = [
  one('placement-group-name', 'Builds', 'GroupName'),
  one('placement-group-id', 'pg-1', 'GroupId'),
  one('placement-tenancy', 'dedicated', 'Tenancy'),
  one('placement-host-id', 'h-1', 'HostId'),
  one('placement-affinity', 'host', 'Affinity'),
  one('placement-partition-number', '3', 'PartitionNumber'),
  one('placement-availability-zone', 'eu-west-1b', 'AvailabilityZone'),
  one('placement-availability-zone-id', 'euw1-az2', 'AvailabilityZoneId'),
  one('placement-spread-domain', 'rack', 'SpreadDomain'),
  one('placement-host-resource-group-arn', 'arn:aws:resource-groups:eu-west-1:1:group/g', 'HostResourceGroupArn'),
];
const BLOCK_DEVICE = [
  one('block-device-name', '/dev/sdf', 'DeviceName'),
  one('block-device-virtual-name', 'ephemeral0', 'VirtualName'),
  one('block-device-no-device', 'true', 'NoDevice'),
  one('ebs-volume-size', '80', 'Ebs.VolumeSize'),
  one('ebs-volume-type', 'gp3', 'Ebs.VolumeType'),
  one('ebs-iops', '4000', 'Ebs.Iops'),
  one('ebs-throughput', '250', 'Ebs.Throughput'),
  one('ebs-encrypted', 'true', 'Ebs.Encrypted'),
  one('ebs-kms-key-id', 'alias/ci', 'Ebs.KmsKeyId'),
  one('ebs-delete-on-termination', 'false', 'Ebs.DeleteOnTermination'),
  one('ebs-snapshot-id', 'snap-1', 'Ebs.SnapshotId'),
];
const REQUIREMENTS = [
  ...range('vcpu-count', '4', 'VCpuCount'),
  ...range('memory-mib', '8192', 'MemoryMiB'),
  ...range('memory-gib-per-vcpu', '1.5', 'MemoryGiBPerVCpu'),
  ...range('accelerator-count', '1', 'AcceleratorCount'),
  ...range('accelerator-total-memory-mib', '16384', 'AcceleratorTotalMemoryMiB'),
  ...range('network-interface-count', '2', 'NetworkInterfaceCount'),
  ...range('network-bandwidth-gbps', '12.5', 'NetworkBandwidthGbps'),
  ...range('total-local-storage-gb', '118.5', 'TotalLocalStorageGB'),
  ...range('baseline-ebs-bandwidth-mbps', '4750', 'BaselineEbsBandwidthMbps'),
  pair('cpu-manufacturers', ['intel', 'amd'], 'CpuManufacturer'),
  pair('instance-generations', ['current', 'previous'], 'InstanceGeneration'),
  pair('allowed-instance-types', ['m5.large', 'c5.large'], 'AllowedInstanceType'),
  pair('excluded-instance-types', ['t2.nano', 't3.nano'], 'ExcludedInstanceType'),
  pair('accelerator-types', ['gpu', 'fpga'], 'AcceleratorType'),
  pair('accelerator-manufacturers', ['nvidia', 'amd'], 'AcceleratorManufacturer'),
  pair('accelerator-names', ['t4', 'a100'], 'AcceleratorName'),
  pair('local-storage-types', ['ssd', 'hdd'], 'LocalStorageType'),
  pair(
    'baseline-performance-factors-cpu-reference-families',
    ['c6i', 'm7a'],
    'BaselinePerformanceFactors.Cpu.Reference',
    '.InstanceFamily',
  ),
  one('burstable-performance', 'excluded', 'BurstablePerformance'),
  one('bare-metal', 'included', 'BareMetal'),
  one('local-storage', 'required', 'LocalStorage'),
  one('require-hibernate-support', 'true', 'RequireHibernateSupport'),
  one('require-encryption-in-transit', 'true', 'RequireEncryptionInTransit'),
  one('spot-max-price-percentage-over-lowest-price', '20', 'SpotMaxPricePercentageOverLowestPrice'),
  one('on-demand-max-price-percentage-over-lowest-price', '30', 'OnDemandMaxPricePercentageOverLowestPrice'),
  one(
    'max-spot-price-as-percentage-of-optimal-on-demand-price',
    '75',
    'MaxSpotPriceAsPercentageOfOptimalOnDemandPrice',
  ),
];

const inside = (prefix, rows, base) =>
  rows.map(([key, value, fields]) => {
    const prefixed = Object.entries(fields).map(([field, text]) => [`${prefix}${field}`, text]);
    return [key, value, { ...base, ...Object.fromEntries(prefixed) }];
  });
const PLAIN = { SubnetId: 'subnet-a', InstanceType: 'm5.large' };
const LABELS = [
  ...inside('', TOP_LEVEL, PLAIN),
  ...inside('Placement.', PLACEMENT, PLAIN),
  ...inside('BlockDeviceMapping.1.', BLOCK_DEVICE, { ...PLAIN, 'BlockDeviceMapping.1.DeviceName': '/dev/xvda' }),
  // EC2 refuses a type beside requirements, and wants these two minimums.
  ...inside('InstanceRequirements.', REQUIREMENTS, {
    SubnetId: 'subnet-a',
    'InstanceRequirements.VCpuCount.Min': '0',
    'InstanceRequirements.MemoryMiB.Min': '0',
  }),
];

const read = (labels, context) => readCustomisation(labels, { checkedByItem: true, fixedLabels: [], ...context });

async function overridesFor(...labels) {
  const { aws, instances, within } = await setUp();
  await instances.launch({ ...REQUEST, overrides: read(labels).overrides }, within());
  return overridesIn(aws.calls.at(-1).input);
}

it('has a row here for every label, and no other', () => {
  expect(new Set(EC2_LABELS.keys())).toEqual(new Set(LABELS.map(([key]) => key)));
});

it.each(LABELS)('sends ghr-ec2-%s:%s', async (key, value, fields) => {
  expect(await overridesFor(`ghr-ec2-${key}:${value}`)).toEqual([fields]);
});

it('replaces the configured lists with those of a label', async () => {
  expect(
    await overridesFor('ghr-ec2-instance-type:c5.large;c6i.large;c5.large;', 'ghr-ec2-subnet-id:subnet-z;subnet-z'),
  ).toEqual([
    { SubnetId: 'subnet-z', InstanceType: 'c5.large' },
    { SubnetId: 'subnet-z', InstanceType: 'c6i.large' },
  ]);
});

it.each([
  [['ghr-ec2-instance-type:', 'ghr-ec2-colour:red', 'ghr-ec2-constructor:x', 'ghr-team:web', 'linux'], {}],
  [['ghr-ec2-vcpu-count-most:4'], {}],
  [['ghr-ec2-priority:2', 'ghr-ec2-priority:1'], { Priority: 1 }],
  [['ghr-EC2-image-id:ami-1', 'ghr-ec2-Image-Id:ami-1'], {}],
  [['ghr-ec2-ebs-encrypted:TRUE'], { BlockDevice: { Ebs: { Encrypted: true } } }],
  [['ghr-ec2-ebs-encrypted:yes'], { BlockDevice: { Ebs: { Encrypted: false } } }],
])('reads %j as %j', (labels, overrides) => {
  expect(read(labels).overrides).toEqual(overrides);
});

it('registers every dynamic label once, in an order that does not depend on the workflow', () => {
  expect(read(['ghr-b', 'linux', 'ghr-a', 'ghr-b']).labels).toEqual(['ghr-a', 'ghr-b']);
});

it.each([
  ['ghr-ec2-ebs-volume-size:big', 'a whole number'],
  ['ghr-ec2-vcpu-count-min:-1', 'a whole number'],
  ['ghr-ec2-max-price:1usd', 'a price'],
  ['GHR-ec2-image-id:ami-1', 'in lower case'],
  [' ghr-ec2-image-id:ami-1', 'no space'],
  ['ghr-ec2-allowed-instance-types:p4*', 'only letters, digits'],
  [`ghr-${'x'.repeat(125)}`, 'longer than 128'],
  ['ghr-ec2-bare-metal:true', 'included, excluded or required'],
  ['ghr-ec2-instance-type:;', 'a list'],
  ['ghr-ec2-subnet-id:;', 'a list'],
  ['ghr-ec2-weighted-capacity:0.001', 'a number from 1'],
  ['ghr-a --ephemeral', 'no space, quote or comma'],
  ['ghr-a,b', 'no space, quote or comma'],
])('refuses %s', (label, expected) => {
  const { problem } = read([label]);
  expect(problem).toContain(label);
  expect(problem).toContain(expected);
});

it.each([
  ['ghr-ec2-instance-type:m5.large;p4d.24xlarge', false],
  ['ghr-ec2-instance-type:p4d.24xlarge;', false],
  ['ghr-ec2-subnet-id:subnet-a;subnet-z', false],
  ['ghr-ec2-bare-metal:REQUIRED', false],
  ['ghr-ec2-instance-type:m5.large', true],
  ['ghr-ec2-cpu-manufacturers:intel;amd', true],
])('reads %s behind a webhook that checks each value as it is written: %s', (label, isRead) => {
  expect(read([label]).labels).toEqual([label]);
  const refused = { problem: expect.stringContaining("needs this project's webhook") };
  expect(read([label], { checkedByItem: false })).toEqual(isRead ? read([label]) : refused);
});

it('lets a job ask for a malformed label that every runner has, and reads nothing into it', () => {
  const fixedLabels = ['ghr-ec2-image-id:ami-1'];
  expect(read(['GHR-ec2-image-id:ami-1'], { fixedLabels })).toEqual({ labels: [], overrides: {} });
});
