// What IAM is asked when a call arrives: one { action, resource, context } for each resource that it touches.
import {
  DescribeImagesCommand,
  DescribeInstancesCommand,
  DescribeLaunchTemplatesCommand,
  DescribeLaunchTemplateVersionsCommand,
  DescribeSnapshotsCommand,
} from '@aws-sdk/client-ec2';
import { ACCOUNT } from './moto.js';
import { REGION } from './tools.js';

const arn = (service, resource) => `arn:aws:${service}:${REGION}:${ACCOUNT}:${resource}`;
/** The parameters that AWS publishes belong to no account. */
const onParameter = (action, name) => ({
  action,
  resource: `arn:aws:ssm:${REGION}:${name.startsWith('/aws/service/') ? '' : ACCOUNT}:parameter${name}`,
});
const onQueue = (action, url) => ({ action, resource: arn('sqs', url.split('/').at(-1)) });

const valuesOf = (form, pattern) => [...form].filter(([key]) => pattern.test(key)).map(([, value]) => value);

function requestTags(form, prefix) {
  const tags = [...form]
    .filter(([field]) => field.startsWith(`${prefix}.`) && field.endsWith('.Key'))
    .map(([field, key]) => [key, form.get(field.replace(/Key$/, 'Value'))]);
  if (tags.length === 0) return {};
  return {
    'aws:TagKeys': tags.map(([key]) => key),
    ...Object.fromEntries(tags.map(([key, value]) => [`aws:RequestTag/${key}`, value])),
  };
}

const resourceTags = (Tags = []) => Object.fromEntries(Tags.map(({ Key, Value }) => [`ec2:ResourceTag/${Key}`, Value]));

/** The tags that a call puts on what it creates, by resource type. */
const tagsByTypeIn = (form) =>
  Object.fromEntries(
    [...form]
      .filter(([field]) => /^TagSpecification\.\d+\.ResourceType$/.test(field))
      .map(([field, type]) => [type, requestTags(form, field.replace(/ResourceType$/, 'Tag'))]),
  );

async function onInstances(action, form, ec2) {
  const InstanceIds = valuesOf(form, /^(ResourceId|InstanceId)(\.\d+)?$/);
  const { Reservations } = await ec2.send(new DescribeInstancesCommand({ InstanceIds }));
  return Reservations.flatMap(({ Instances }) => Instances).map(({ InstanceId, Tags = [] }) => ({
    action,
    resource: arn('ec2', `instance/${InstanceId}`),
    context: {
      ...requestTags(form, 'Tag'),
      ...resourceTags(Tags),
    },
  }));
}

/** An instant fleet runs its instances with the caller's rights, so it needs RunInstances too. */
async function forFleet(_, form, ec2) {
  const [name] = valuesOf(form, /\.LaunchTemplateName$/);
  const { LaunchTemplates } = await ec2.send(new DescribeLaunchTemplatesCommand({ LaunchTemplateNames: [name] }));
  const { LaunchTemplateId } = LaunchTemplates[0];
  const versions = await ec2.send(new DescribeLaunchTemplateVersionsCommand({ LaunchTemplateId }));
  const template = versions.LaunchTemplateVersions[0].LaunchTemplateData;

  const tagsByType = tagsByTypeIn(form);
  const created = (type) => ({ resource: arn('ec2', `${type}/*`), context: tagsByType[type] });
  const images = [template.ImageId ?? [], valuesOf(form, /\.ImageId$/)].flat();
  const used = [
    ...['instance', 'volume', 'network-interface'].map(created),
    { resource: arn('ec2', `launch-template/${LaunchTemplateId}`) },
    ...images.map((id) => ({ resource: `arn:aws:ec2:${REGION}::image/${id}` })),
    ...template.SecurityGroupIds.map((id) => ({ resource: arn('ec2', `security-group/${id}`) })),
    ...valuesOf(form, /\.SubnetId$/).map((id) => ({ resource: arn('ec2', `subnet/${id}`) })),
  ];

  return [
    ...[created('fleet'), ...used].map((target) => ({ action: 'ec2:CreateFleet', ...target })),
    ...used.map((target) => ({ action: 'ec2:RunInstances', ...target })),
    ...Object.entries(tagsByType).map(([type, tags]) => ({
      action: 'ec2:CreateTags',
      resource: created(type).resource,
      context: { ...tags, 'ec2:CreateAction': 'CreateFleet' },
    })),
    {
      action: 'iam:PassRole',
      // The module names each instance profile after its role.
      resource: template.IamInstanceProfile.Arn.replace(':instance-profile/', ':role/'),
      context: { 'iam:PassedToService': 'ec2.amazonaws.com' },
    },
  ];
}

/** The ARN of an image or a snapshot names no account. */
const withoutAccount = (resource) => `arn:aws:ec2:${REGION}::${resource}`;

async function forImage(action, form, ec2) {
  const tagsByType = tagsByTypeIn(form);
  const created = ['image', 'snapshot'].flatMap((type) => {
    const target = {
      resource: withoutAccount(`${type}/*`),
      context: { ...tagsByType[type], 'ec2:CreateAction': 'CreateImage' },
    };
    return [action, 'ec2:CreateTags'].map((each) => ({ action: each, ...target }));
  });
  return [...(await onInstances(action, form, ec2)), ...created];
}

async function onImage(action, form, ec2) {
  const [{ ImageId, Tags }] = (await ec2.send(new DescribeImagesCommand({ ImageIds: [form.get('ImageId')] }))).Images;
  return [{ action, resource: withoutAccount(`image/${ImageId}`), context: resourceTags(Tags) }];
}

async function onSnapshot(action, form, ec2) {
  const { Snapshots } = await ec2.send(new DescribeSnapshotsCommand({ SnapshotIds: [form.get('SnapshotId')] }));
  const [{ SnapshotId, Tags }] = Snapshots;
  return [{ action, resource: withoutAccount(`snapshot/${SnapshotId}`), context: resourceTags(Tags) }];
}

const onTable = (action, { TableName }) => [{ action, resource: arn('dynamodb', `table/${TableName}`) }];

const RULES = {
  'dynamodb:BatchGetItem': (action, { RequestItems }) =>
    Object.keys(RequestItems).flatMap((TableName) => onTable(action, { TableName })),
  'dynamodb:DeleteItem': onTable,
  'dynamodb:PutItem': onTable,
  'dynamodb:Query': onTable,
  'ec2:DescribeInstances': (action) => [{ action, resource: '*' }],
  'ec2:DescribeLaunchTemplateVersions': (action) => [{ action, resource: '*' }],
  'ec2:DescribeImages': (action) => [{ action, resource: '*' }],
  'ec2:DescribeSnapshots': (action) => [{ action, resource: '*' }],
  'ec2:CreateImage': forImage,
  'ec2:DeregisterImage': onImage,
  'ec2:DeleteSnapshot': onSnapshot,
  'ec2:CreateFleet': forFleet,
  'ec2:StartInstances': onInstances,
  'ec2:CreateTags': onInstances,
  'ec2:DeleteTags': onInstances,
  'ec2:TerminateInstances': onInstances,
  'ssm:GetParameters': (action, { Names }) => Names.map((name) => onParameter(action, name)),
  'ssm:GetParametersByPath': (action, { Path }) => [onParameter(action, Path)],
  'ssm:GetParameterHistory': (action, { Name }) => [onParameter(action, Name)],
  'ssm:DeleteParameter': (action, { Name }) => [onParameter(action, Name)],
  'ssm:PutParameter': (action, { Name, Tags }) =>
    [action, ...(Tags ? ['ssm:AddTagsToResource'] : [])].map((each) => onParameter(each, Name)),
  'sqs:SendMessage': (action, { QueueUrl }) => [onQueue(action, QueueUrl)],
  // IAM has no action of its own for the batch.
  'sqs:ChangeMessageVisibilityBatch': (_, { QueueUrl }) => [onQueue('sqs:ChangeMessageVisibility', QueueUrl)],
  'sqs:GetQueueAttributes': (action, { QueueUrl }) => [onQueue(action, QueueUrl)],
};

/** Call it before the request takes effect: conditions see the tags that a resource had until then. */
export async function requiredRights({ service, target, body }, ec2) {
  const input = target ? JSON.parse(body) : new URLSearchParams(body);
  const action = `${service}:${target ? target.split('.')[1] : input.get('Action')}`;
  if (!RULES[action]) throw new Error(`The rights that ${action} needs are not modelled`);
  return RULES[action](action, input, ec2);
}
