// What EC2 says of a one-disk, one-interface instance besides the fields that are used. Written from the SDK's model.
const at = '2027-01-13T10:00:00.000Z';
const groupSet = { item: { groupId: 'sg-0123456789abcdef0', groupName: 'ci-runner' } };
const address = { privateIpAddress: '10.0.1.23', privateDnsName: 'ip-10-0-1-23.eu-west-1.compute.internal' };
const place = { subnetId: 'subnet-0123456789abcdef0', vpcId: 'vpc-0123456789abcdef0', sourceDestCheck: true };
const operator = { managed: false };

const DETAILS = {
  ...address,
  ...place,
  imageId: 'ami-0123456789abcdef0',
  instanceType: 'm7g.large',
  instanceLifecycle: 'spot',
  spotInstanceRequestId: 'sir-abcd1234',
  amiLaunchIndex: 0,
  architecture: 'arm64',
  rootDeviceType: 'ebs',
  rootDeviceName: '/dev/xvda',
  virtualizationType: 'hvm',
  hypervisor: 'xen',
  clientToken: 'fleet-01234567-89ab-cdef-0123-456789abcdef-0',
  ebsOptimized: true,
  enaSupport: true,
  bootMode: 'uefi',
  platformDetails: 'Linux/UNIX',
  usageOperation: 'RunInstances',
  usageOperationUpdateTime: at,
  groupSet,
  operator,
  placement: { availabilityZone: 'eu-west-1a', groupName: '', tenancy: 'default' },
  monitoring: { state: 'disabled' },
  blockDeviceMapping: {
    item: {
      deviceName: '/dev/xvda',
      ebs: { volumeId: 'vol-0123456789abcdef0', status: 'attached', attachTime: at, deleteOnTermination: true },
    },
  },
  networkInterfaceSet: {
    item: {
      ...address,
      ...place,
      networkInterfaceId: 'eni-0123456789abcdef0',
      ownerId: '123456789012',
      status: 'in-use',
      macAddress: '02:00:00:00:00:01',
      interfaceType: 'interface',
      groupSet,
      operator,
      attachment: {
        attachmentId: 'eni-attach-0123456789abcdef0',
        deviceIndex: 0,
        status: 'attached',
        attachTime: at,
        deleteOnTermination: true,
      },
      privateIpAddressesSet: { item: { ...address, primary: true } },
    },
  },
  iamInstanceProfile: { arn: 'arn:aws:iam::123456789012:instance-profile/ci-runner', id: 'AIPA0123456789ABCDEFG' },
  cpuOptions: { coreCount: 2, threadsPerCore: 1 },
  capacityReservationSpecification: { capacityReservationPreference: 'open' },
  hibernationOptions: { configured: false },
  enclaveOptions: { enabled: false },
  maintenanceOptions: { autoRecovery: 'default' },
  metadataOptions: {
    state: 'applied',
    httpTokens: 'required',
    httpPutResponseHopLimit: 1,
    httpEndpoint: 'enabled',
    instanceMetadataTags: 'enabled',
  },
  privateDnsNameOptions: {
    hostnameType: 'ip-name',
    enableResourceNameDnsARecord: false,
    enableResourceNameDnsAAAARecord: false,
  },
};

const toXml = (value) =>
  typeof value === 'object'
    ? Object.entries(value)
        .map(([name, inner]) => `<${name}>${toXml(inner)}</${name}>`)
        .join('\n')
    : value;

export const INSTANCE_DETAILS_XML = toXml(DETAILS);
