// The keys of `ghr-ec2-<key>:<value>` labels, with the type of each value and the field that it sets.

interface ValueType {
  expected: string;
  /** Undefined if the text is not of this type. */
  read(text: string): unknown;
  /** Where `read` takes any text: the texts that are read as their author intends. */
  intended?: RegExp;
  /** For a policy: the values that the text stands for, if that is not simply the text. */
  items?(text: string): string[];
  /** A way to write the value that we read and terraform-aws-github-runner does not, so its policy cannot judge it. */
  extension?: { name: string; pattern: RegExp };
}

const matching = (expected: string, pattern: RegExp, convert: (text: string) => unknown): ValueType => ({
  expected,
  read: (text) => (pattern.test(text) ? convert(text) : undefined),
});
const DECIMAL = /^\d{1,9}(\.\d+)?$/;
const items = (text: string) => text.split(';').filter(Boolean);
const listOf = (convert: (text: string) => unknown): ValueType => ({
  ...matching('a list joined by ";"', /[^;]/, convert),
  items,
});
const isTrue = (text: string) => text.toLowerCase() === 'true';

const text: ValueType = { expected: 'text', read: (value) => value };
const flag: ValueType = {
  expected: 'true or false',
  read: isTrue,
  intended: /^(true|false)$/i,
  items: (value) => [String(isTrue(value))],
};
const list = listOf(items);
/** The field holds one name, so the list stays joined here. The launch makes an override for each item. */
const names: ValueType = { ...listOf(String), extension: { name: 'a list', pattern: /;/ } };
const families = listOf((value) => items(value).map((InstanceFamily) => ({ InstanceFamily })));
const integer = matching('a whole number', /^\d{1,9}$/, Number);
const decimal = matching('a number', DECIMAL, Number);
const price = matching('a price', DECIMAL, String);
const inclusion: ValueType = {
  ...matching('included, excluded or required', /^(included|excluded|required)$/i, (word) => word.toLowerCase()),
  extension: { name: 'a capital letter', pattern: /[A-Z]/ },
};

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
