import { isDynamic, splitEc2Label } from '../fleet/labels.js';
import type { LaunchOverrides } from '../fleet/ports.js';

interface ValueType {
  expected: string;
  /** Undefined if the text is not of this type. */
  read(text: string): unknown;
}

const matching = (expected: string, pattern: RegExp, convert: (text: string) => unknown): ValueType => ({
  expected,
  read: (text) => (pattern.test(text) ? convert(text) : undefined),
});
const DECIMAL = /^\d{1,9}(\.\d+)?$/;
const items = (text: string) => text.split(';').filter(Boolean);

const text: ValueType = { expected: 'text', read: (value) => value };
const flag: ValueType = { expected: 'true or false', read: (value) => value.toLowerCase() === 'true' };
const list = matching('a list joined by ";"', /[^;]/, items);
const names = matching(list.expected, /[^;]/, String);
const families = matching(list.expected, /[^;]/, (value) => items(value).map((InstanceFamily) => ({ InstanceFamily })));
const integer = matching('a whole number', /^\d{1,9}$/, Number);
const decimal = matching('a number', DECIMAL, Number);
const price = matching('a price', DECIMAL, String);
const inclusion = matching('included, excluded or required', /^(included|excluded|required)$/i, (word) =>
  word.toLowerCase(),
);

type Row = [key: string, field: string, type: ValueType];

const under = (keyPrefix: string, parent: string, rows: Row[]): Row[] =>
  rows.map(([key, field, type]) => [`${keyPrefix}${key}`, `${parent}.${field}`, type]);
const range = (key: string, field: string, type: ValueType): Row[] =>
  under(key, field, [
    ['-min', 'Min', type],
    ['-max', 'Max', type],
  ]);

const ROWS: Row[] = [
  ['instance-type', 'InstanceType', names],
  ['subnet-id', 'SubnetId', names],
  ['image-id', 'ImageId', text],
  ['availability-zone', 'AvailabilityZone', text],
  ['availability-zone-id', 'AvailabilityZoneId', text],
  ['max-price', 'MaxPrice', price],
  ['priority', 'Priority', decimal],
  // Below 1, the smallest target that a fleet takes would already be several instances.
  ['weighted-capacity', 'WeightedCapacity', matching('a number from 1 to 9999', /^[1-9]\d{0,3}(\.\d+)?$/, Number)],
  ...under('placement-', 'Placement', [
    ['group-name', 'GroupName', text],
    ['group-id', 'GroupId', text],
    ['tenancy', 'Tenancy', text],
    ['host-id', 'HostId', text],
    ['affinity', 'Affinity', text],
    ['partition-number', 'PartitionNumber', integer],
    ['availability-zone', 'AvailabilityZone', text],
    ['availability-zone-id', 'AvailabilityZoneId', text],
    ['spread-domain', 'SpreadDomain', text],
    ['host-resource-group-arn', 'HostResourceGroupArn', text],
  ]),
  ...under('block-device-', 'BlockDevice', [
    ['name', 'DeviceName', text],
    ['virtual-name', 'VirtualName', text],
    ['no-device', 'NoDevice', text],
  ]),
  ...under('ebs-', 'BlockDevice.Ebs', [
    ['volume-size', 'VolumeSize', integer],
    ['volume-type', 'VolumeType', text],
    ['iops', 'Iops', integer],
    ['throughput', 'Throughput', integer],
    ['encrypted', 'Encrypted', flag],
    ['kms-key-id', 'KmsKeyId', text],
    ['delete-on-termination', 'DeleteOnTermination', flag],
    ['snapshot-id', 'SnapshotId', text],
  ]),
  ...under('', 'InstanceRequirements', [
    ...range('vcpu-count', 'VCpuCount', integer),
    ...range('memory-mib', 'MemoryMiB', integer),
    ...range('memory-gib-per-vcpu', 'MemoryGiBPerVCpu', decimal),
    ...range('accelerator-count', 'AcceleratorCount', integer),
    ...range('accelerator-total-memory-mib', 'AcceleratorTotalMemoryMiB', integer),
    ...range('network-interface-count', 'NetworkInterfaceCount', integer),
    ...range('network-bandwidth-gbps', 'NetworkBandwidthGbps', decimal),
    ...range('total-local-storage-gb', 'TotalLocalStorageGB', decimal),
    ...range('baseline-ebs-bandwidth-mbps', 'BaselineEbsBandwidthMbps', integer),
    ['cpu-manufacturers', 'CpuManufacturers', list],
    ['instance-generations', 'InstanceGenerations', list],
    ['allowed-instance-types', 'AllowedInstanceTypes', list],
    ['excluded-instance-types', 'ExcludedInstanceTypes', list],
    ['accelerator-types', 'AcceleratorTypes', list],
    ['accelerator-manufacturers', 'AcceleratorManufacturers', list],
    ['accelerator-names', 'AcceleratorNames', list],
    ['local-storage-types', 'LocalStorageTypes', list],
    ['baseline-performance-factors-cpu-reference-families', 'BaselinePerformanceFactors.Cpu.References', families],
    ['burstable-performance', 'BurstablePerformance', inclusion],
    ['bare-metal', 'BareMetal', inclusion],
    ['local-storage', 'LocalStorage', inclusion],
    ['require-hibernate-support', 'RequireHibernateSupport', flag],
    ['require-encryption-in-transit', 'RequireEncryptionInTransit', flag],
    ['spot-max-price-percentage-over-lowest-price', 'SpotMaxPricePercentageOverLowestPrice', integer],
    ['on-demand-max-price-percentage-over-lowest-price', 'OnDemandMaxPricePercentageOverLowestPrice', integer],
    [
      'max-spot-price-as-percentage-of-optimal-on-demand-price',
      'MaxSpotPriceAsPercentageOfOptimalOnDemandPrice',
      integer,
    ],
  ]),
];

/** `ghr-ec2-` key to the path of its field in a fleet override. */
export const EC2_LABELS = new Map(ROWS.map(([key, field, type]) => [key, { path: field.split('.'), type }]));

/** Printable ASCII without space, quotes or comma, each of which would split or end a `config.sh` argument. */
const REGISTRABLE = /^[!#-&(-+\--_a-~]{1,256}$/;
const MOST_DYNAMIC_LABELS = 50;

/** What a job's `ghr-` labels ask for. */
export interface Customisation {
  labels: string[];
  overrides: LaunchOverrides;
}

export const UNCUSTOMISED: Customisation = { labels: [], overrides: {} };

export function readCustomisation(jobLabels: readonly string[]): Customisation | { problem: string } {
  const labels = jobLabels.map((label) => label.trim()).filter(isDynamic);
  if (labels.length > MOST_DYNAMIC_LABELS) {
    return { problem: `${labels.length} dynamic labels; the limit is ${MOST_DYNAMIC_LABELS}` };
  }
  const overrides: LaunchOverrides = {};
  for (const label of labels) {
    const quoted = JSON.stringify(label.slice(0, 300));
    if (!REGISTRABLE.test(label)) {
      return { problem: `label ${quoted} must be at most 256 ASCII characters, with no space, quote or comma` };
    }
    const { key = '', value = '' } = splitEc2Label(label) ?? {};
    const row = EC2_LABELS.get(key);
    if (!row || value === '') continue;
    const parsed = row.type.read(value);
    if (parsed === undefined) return { problem: `label ${quoted}: expected ${row.type.expected}` };
    const parent = row.path.slice(0, -1).reduce((node, field) => (node[field] ??= {}) as LaunchOverrides, overrides);
    parent[row.path.at(-1)!] = parsed;
  }
  return { labels: [...new Set(labels)].sort(), overrides };
}
