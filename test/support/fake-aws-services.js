// What the fake AWS answers, by action. Inputs are as sent: form fields for EC2, JSON for SSM and SQS.
import { createHash, randomUUID } from 'node:crypto';
import { INSTANCE_DETAILS_XML } from './instance-details.js';

export const refusal = (code, message = 'Injected fault', status = 400) => ({ code, message, status });

export const escapeXml = (text) => String(text).replaceAll('&', '&amp;').replaceAll('<', '&lt;');
const element = (name, content) => `<${name}>${content}</${name}>`;
const set = (name, items) => element(name, items.map((item) => element('item', item)).join(''));

/** The values of `Name.1`, `Name.2` and so on, or of their `field`. */
function numbered(input, name, field) {
  const values = [];
  for (let key; (key = `${name}.${values.length + 1}${field ? `.${field}` : ''}`) in input;) values.push(input[key]);
  return values;
}

const tagsIn = (input, name) =>
  Object.fromEntries(numbered(input, name, 'Key').map((key, index) => [key, input[`${name}.${index + 1}.Value`]]));

function filterPattern(value) {
  const literal = (character) => character.replace(/\W/, '\\$&');
  const source = value.replace(/\\(.)|./g, (one, escaped) => ({ '*': '.*', '?': '.' })[one] ?? literal(escaped ?? one));
  return new RegExp(`^${source}$`);
}

function filtered(instances, input) {
  return numbered(input, 'Filter', 'Name').reduce((left, name, index) => {
    const patterns = numbered(input, `Filter.${index + 1}.Value`).map(filterPattern);
    const valueOf = ({ id, state, tags }) =>
      ({ 'instance-id': id, 'instance-state-name': state })[name] ?? tags[name.replace(/^tag:/, '')];
    return left.filter((one) => valueOf(one) !== undefined && patterns.some((pattern) => pattern.test(valueOf(one))));
  }, instances);
}

const showInstance = ({ id, state, stateReason, launchedAt, tags }) =>
  element('instanceId', id) +
  (stateReason ? element('stateReason', element('code', stateReason)) : '') +
  element('instanceState', element('name', state)) +
  INSTANCE_DETAILS_XML +
  element('launchTime', new Date(launchedAt).toISOString()) +
  set(
    'tagSet',
    Object.entries(tags).map(([key, value]) => element('key', escapeXml(key)) + element('value', escapeXml(value))),
  );

/** One unknown id fails the whole call. */
function change(aws, ids, apply) {
  const instances = ids.map((id) => aws.instances.find((instance) => instance.id === id));
  if (instances.includes(undefined)) return refusal('InvalidInstanceID.NotFound', 'No such instance');
  instances.forEach(apply);
  return { xml: '' };
}

/** A repeated client token gets the instances of its first use. */
function launch(aws, input, wanted) {
  const earlier = aws.instances.filter(({ clientToken }) => clientToken === input.ClientToken);
  if (earlier.length > 0) return earlier.map(({ id }) => id);
  return Array.from({ length: Math.min(wanted, aws.capacity) }, () => {
    const tags = tagsIn(input, 'TagSpecification.1.Tag');
    return aws.addInstance({ state: 'pending', tags, clientToken: input.ClientToken }).id;
  });
}

export const ACTIONS = {
  DescribeInstances(aws, input) {
    const matching = filtered(aws.instances, input);
    const start = Number(input.NextToken ?? 0);
    const end = start + Math.min(aws.pageSize, Number(input.MaxResults ?? Infinity));
    const page = matching.slice(start, end).map((instance) => set('instancesSet', [showInstance(instance)]));
    return { xml: set('reservationSet', page) + (end < matching.length ? element('nextToken', end) : '') };
  },

  DescribeLaunchTemplateVersions(aws) {
    const devices = aws.templateDevices.map(
      ({ name, ebs }) => element('deviceName', name) + (ebs ? element('ebs', element('volumeSize', 30)) : ''),
    );
    const image = aws.templateImage ? element('imageId', aws.templateImage) : '';
    const profile = element('iamInstanceProfile', element('name', 'runner'));
    const version = element('launchTemplateData', set('blockDeviceMappingSet', devices) + image + profile);
    return { xml: set('launchTemplateVersionSet', [version]) };
  },

  DescribeImages(aws, { 'ImageId.1': id }) {
    const state = aws.images.get(id);
    return state ? { xml: set('imagesSet', [element('imageState', state)]) } : refusal('InvalidAMIID.NotFound');
  },

  DescribeSpotPriceHistory(aws, input) {
    const changes = aws.spotPrices
      .filter(({ type, product }) => type === input['InstanceType.1'] && product === input['ProductDescription.1'])
      .map(
        ({ zone, at, price }) =>
          element('availabilityZone', zone) +
          element('timestamp', new Date(at).toISOString()) +
          element('spotPrice', price),
      );
    return { xml: set('spotPriceHistorySet', changes) + element('nextToken', '') };
  },

  CreateFleet(aws, input) {
    const weight = input['LaunchTemplateConfigs.1.Overrides.1.WeightedCapacity'] ?? 1;
    const wanted = Math.ceil(input['TargetCapacitySpecification.TotalTargetCapacity'] / weight);
    const ids = launch(aws, input, wanted);
    const shortage = element('errorCode', 'InsufficientInstanceCapacity') + element('errorMessage', 'None left');
    return {
      xml: set('fleetInstanceSet', [set('instanceIds', ids)]) + set('errorSet', ids.length < wanted ? [shortage] : []),
    };
  },

  RunInstances(aws, input) {
    const instances = launch(aws, input, input.MaxCount).map((id) => element('instanceId', id));
    return { xml: set('instancesSet', instances) };
  },

  CreateTags: (aws, input) =>
    change(aws, numbered(input, 'ResourceId'), ({ tags }) => Object.assign(tags, tagsIn(input, 'Tag'))),

  DeleteTags: (aws, input) =>
    change(aws, numbered(input, 'ResourceId'), ({ tags }) => {
      const keys = numbered(input, 'Tag', 'Key');
      for (const key of keys.length > 0 ? keys : Object.keys(tags)) delete tags[key];
    }),

  StartInstances: (aws, input) =>
    change(aws, numbered(input, 'InstanceId'), (instance) => (instance.state = 'pending')),

  TerminateInstances: (aws, input) =>
    change(aws, numbered(input, 'InstanceId'), (instance) => (instance.state = 'terminated')),

  GetParameters(aws, { Names }) {
    if (Names.length > 10) return refusal('ValidationException', 'Ten names at most');
    const arnOf = (name) => `arn:aws:ssm:eu-west-1:123456789012:parameter${name}`;
    const Parameters = [...aws.parameters]
      .map(([Name, { value }]) => ({ Name, ARN: arnOf(Name), Value: value }))
      .filter(({ Name, ARN }) => Names.includes(Name) || Names.includes(ARN));
    return { json: { Parameters } };
  },

  GetParameterHistory(aws, { Name, MaxResults, NextToken = 0 }) {
    if (!aws.parameters.has(Name)) return refusal('ParameterNotFound');
    const versions = aws.parameterVersions
      .filter(({ name }) => name === Name)
      .map(({ value, modifiedAt }, at) => ({
        Name,
        Version: at + 1,
        Value: value,
        LastModifiedDate: modifiedAt / 1000,
      }));
    const end = Number(NextToken) + MaxResults;
    const Parameters = versions.slice(Number(NextToken), end);
    return { json: { Parameters, NextToken: end < versions.length ? String(end) : undefined } };
  },

  PutParameter(aws, { Name, Value, Overwrite, Description }) {
    if (aws.parameters.has(Name) && !Overwrite) return refusal('ParameterAlreadyExists', 'The name is taken');
    aws.addParameter(Name, Value);
    if (Description) aws.parameters.get(Name).description = Description;
    return { json: { Version: 1 } };
  },

  DescribeParameters(aws, { ParameterFilters: [{ Values }] }) {
    const names = Values.filter((name) => aws.parameters.has(name));
    return { json: { Parameters: names.map((Name) => ({ Name, Description: aws.parameters.get(Name).description })) } };
  },

  GetParametersByPath(aws, { Path, MaxResults, NextToken = '' }) {
    const names = [...aws.parameters.keys()]
      .filter((name) => name.startsWith(`${Path}/`) && name > NextToken)
      .sort((a, b) => (a < b ? -1 : 1));
    const Parameters = names
      .slice(0, MaxResults)
      .map((Name) => ({ Name, LastModifiedDate: aws.parameters.get(Name).modifiedAt / 1000 }));
    return { json: { Parameters, NextToken: names.length > MaxResults ? names[MaxResults - 1] : undefined } };
  },

  DeleteParameter: (aws, { Name }) => (aws.parameters.delete(Name) ? { json: {} } : refusal('ParameterNotFound')),

  SendMessage(aws, { QueueUrl, MessageBody, DelaySeconds }) {
    aws.messages.push({ queueUrl: QueueUrl, body: MessageBody, delaySeconds: DelaySeconds });
    const MD5OfMessageBody = createHash('md5').update(MessageBody).digest('hex');
    return { json: { MessageId: randomUUID(), MD5OfMessageBody } };
  },

  ChangeMessageVisibilityBatch: (_, { Entries }) => ({
    json: { Successful: Entries.map(({ Id }) => ({ Id })), Failed: [] },
  }),

  GetQueueAttributes(aws, { QueueUrl }) {
    const waiting = aws.messages.filter(({ queueUrl }) => queueUrl === QueueUrl);
    const deadLetterTargetArn = aws.deadLetterArns.get(QueueUrl.split('/').at(-1));
    const RedrivePolicy = deadLetterTargetArn && JSON.stringify({ deadLetterTargetArn });
    const MessageRetentionPeriod = String(aws.retentionSeconds);
    return {
      json: {
        Attributes: { ApproximateNumberOfMessages: String(waiting.length), RedrivePolicy, MessageRetentionPeriod },
      },
    };
  },

  GetQueueUrl: (aws, { QueueName, QueueOwnerAWSAccountId }) => ({
    json: { QueueUrl: `${aws.url}/${QueueOwnerAWSAccountId}/${QueueName}` },
  }),
};
