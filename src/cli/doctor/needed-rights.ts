// What each handler asks of AWS, in the terms of IAM. The Terraform modules are tested against it, and
// docs/reference.md#rights is made from it.
import type { RightsRequest } from '../../aws/policy-simulator.js';
import type { Pool } from '../../fleet/pools.js';
import { APPLICATION, bakeTags, TAG } from '../../fleet/tags.js';
import type { MachineSettings } from '../../settings/handlers.js';
import { environmentsOf, type ValidHandler } from './examination.js';
import { parametersOf } from './parameters.js';
import { destinationsOf } from './queues.js';

/** Policies tell instances apart by their tags, so any id will do. */
const ANY_INSTANCE = 'i-0123456789abcdef0';
const LEDGER_ACTIONS = ['BatchGetItem', 'DeleteItem', 'PutItem', 'Query'];
const READ_LAUNCH_TEMPLATE = { actions: ['ec2:DescribeLaunchTemplateVersions'], resource: '*' };

export interface Surroundings {
  functionArn: string;
  routes: Pool[];
  /** The queues that feed the function. */
  queueArns: string[];
  /** The role of the instances that it launches, if that is known. */
  runnerRoleArn: string | undefined;
}

const fleetTags = (keyPrefix: string, environment: string) => ({
  [`${keyPrefix}/${TAG.application}`]: APPLICATION,
  [`${keyPrefix}/${TAG.environment}`]: environment,
});

const tagsOfBake = (keyPrefix: string, environment: string, deployment: string) =>
  Object.fromEntries(
    Object.entries(bakeTags({ id: 'any', environment }, deployment)).map(([key, value]) => [
      `${keyPrefix}/${key}`,
      value,
    ]),
  );

function onStandby(action: string, functionArn: string, environment: string): RightsRequest {
  const [, partition, , region, account] = functionArn.split(':');
  const tags = (keyPrefix: string) => ({
    ...fleetTags(keyPrefix, environment),
    [`${keyPrefix}/${TAG.standby}`]: 'any',
  });
  return {
    actions: [action],
    resource: `arn:${partition}:ec2:${region}:${account}:instance/${ANY_INSTANCE}`,
    context: { ...tags('ec2:ResourceTag'), ...tags('aws:ResourceTag') },
  };
}

/** What a standby asks with the instances' role, whose session is named after the instance. */
export function rightToStopItself(functionArn: string, environment: string): RightsRequest {
  const request = onStandby('ec2:StopInstances', functionArn, environment);
  const caller = {
    'aws:userid': `role:${ANY_INSTANCE}`,
    'ec2:InstanceID': ANY_INSTANCE,
    'ec2:SourceInstanceARN': request.resource,
  };
  return { ...request, context: { ...request.context, ...caller } };
}

export function neededRights(handler: ValidHandler, surroundings: Surroundings): RightsRequest[] {
  const { functionArn, routes, queueArns, runnerRoleArn } = surroundings;
  const [, partition, , region, account] = functionArn.split(':');
  const arn = (service: string, resource: string, owner = account) =>
    `arn:${partition}:${service}:${region}:${owner}:${resource}`;

  function onParameter(name: string, ...actions: string[]): RightsRequest {
    // The parameters that AWS publishes belong to no account.
    const owner = name.startsWith('/aws/service/') ? '' : account;
    return {
      actions,
      resource: name.startsWith('arn:') ? name : arn('ssm', `parameter/${name.replace(/^\//, '')}`, owner),
    };
  }

  function onQueue(url: string, ...actions: string[]): RightsRequest {
    const [owner, name = ''] = new URL(url).pathname.split('/').slice(-2);
    return { actions, resource: arn('sqs', name, owner) };
  }

  // The rights on removed pools go by the prefix, so any pool that is not in the table will do.
  const environments =
    handler.name === 'removedPoolsHandler'
      ? [`${handler.settings.environment}-a-removed-pool`]
      : environmentsOf(handler, routes);

  const onInstances = (tagKey: string, ...actions: string[]): RightsRequest[] => [
    { actions: ['ec2:DescribeInstances'], resource: '*' },
    ...(actions.length === 0 ? [] : environments).map((environment) => ({
      actions,
      resource: arn('ec2', `instance/${ANY_INSTANCE}`),
      context: {
        ...fleetTags('ec2:ResourceTag', environment),
        ...fleetTags('aws:ResourceTag', environment),
        'aws:TagKeys': [tagKey],
      },
    })),
  ];

  function toRun(settings: MachineSettings, context: Record<string, string>): RightsRequest[] {
    const passRole = { actions: ['iam:PassRole'], context: { 'iam:PassedToService': 'ec2.amazonaws.com' } };
    return [
      // A fleet runs its instances with the caller's rights.
      { actions: ['ec2:RunInstances'], resource: arn('ec2', 'instance/*'), context },
      ...(settings.dedicatedHost ? [] : [{ actions: ['ec2:CreateFleet'], resource: arn('ec2', 'fleet/*'), context }]),
      ...(runnerRoleArn ? [{ ...passRole, resource: runnerRoleArn }] : []),
    ];
  }

  const toLaunch = ({ settings }: ValidHandler<'scaleUpHandler' | 'adjustPool'>): RightsRequest[] => [
    ...toRun(settings, fleetTags('aws:RequestTag', settings.environment)),
    onParameter(`${settings.tokenPath}/${ANY_INSTANCE}`, 'ssm:PutParameter', 'ssm:AddTagsToResource'),
  ];

  const anyInstance = arn('ec2', `instance/${ANY_INSTANCE}`);
  const [anyImage, anySnapshot] = [arn('ec2', 'image/*', ''), arn('ec2', 'snapshot/*', '')];

  const toRemoveBakes = (context: Record<string, string>): RightsRequest[] => [
    { actions: ['ec2:DescribeInstances', 'ec2:DescribeImages', 'ec2:DescribeSnapshots'], resource: '*' },
    { actions: ['ec2:TerminateInstances'], resource: anyInstance, context },
    { actions: ['ec2:DeregisterImage'], resource: anyImage, context },
    { actions: ['ec2:DeleteSnapshot'], resource: anySnapshot, context },
  ];

  function toBake({ settings }: ValidHandler<'bakeHandler'>): RightsRequest[] {
    const has = tagsOfBake('ec2:ResourceTag', settings.environment, settings.deployment);
    const gets = tagsOfBake('aws:RequestTag', settings.environment, settings.deployment);
    const context = { ...gets, 'ec2:CreateAction': 'CreateImage' };
    return [
      ...toRun(settings, gets),
      READ_LAUNCH_TEMPLATE,
      { actions: ['ec2:CreateImage'], resource: anyInstance, context: has },
      ...[anyImage, anySnapshot].map((resource) => ({
        actions: ['ec2:CreateImage', 'ec2:CreateTags'],
        resource,
        context,
      })),
      ...toRemoveBakes(has),
    ];
  }

  function toServeSooner({ settings }: ValidHandler<'scaleUpHandler'>): RightsRequest[] {
    const { earlyReturnQueueUrl, standby, environment } = settings;
    return [
      ...(earlyReturnQueueUrl ? [onQueue(earlyReturnQueueUrl, 'sqs:ChangeMessageVisibility')] : []),
      ...(standby ? [onStandby('ec2:StartInstances', functionArn, environment)] : []),
    ];
  }

  const toDeleteTokens = (path: string): RightsRequest[] => [
    onParameter(path, 'ssm:GetParametersByPath'),
    onParameter(`${path}/${ANY_INSTANCE}`, 'ssm:DeleteParameter'),
  ];

  function ownRights(): RightsRequest[] {
    switch (handler.name) {
      case 'scaleUpHandler':
        return [
          ...onInstances(TAG.runnerId, 'ec2:CreateTags', 'ec2:TerminateInstances'),
          ...toLaunch(handler),
          ...toServeSooner(handler),
          READ_LAUNCH_TEMPLATE,
        ];
      case 'adjustPool':
        return [
          ...onInstances(TAG.runnerId, 'ec2:CreateTags'),
          ...toLaunch(handler),
          ...(handler.settings.standby ? [READ_LAUNCH_TEMPLATE] : []),
        ];
      case 'scaleDownHandler':
        return onInstances(TAG.idleSince, 'ec2:CreateTags', 'ec2:DeleteTags', 'ec2:TerminateInstances');
      case 'webhookHandler':
      case 'scaleSetHandler':
      case 'jobEventHandler':
        return onInstances(`${TAG.startedJobPrefix}1`, 'ec2:CreateTags', 'ec2:DeleteTags');
      case 'instanceEventHandler':
        return onInstances(TAG.spotWarnedAt, 'ec2:CreateTags', 'ec2:DeleteTags', 'ec2:TerminateInstances');
      case 'reconcileHandler':
        return [...onInstances(''), ...routes.map(({ queueUrl }) => onQueue(queueUrl, 'sqs:GetQueueAttributes'))];
      case 'removedPoolsHandler':
        return [
          ...onInstances(TAG.idleSince, 'ec2:CreateTags', 'ec2:DeleteTags', 'ec2:TerminateInstances'),
          onParameter(handler.settings.poolsParameter, 'ssm:GetParameterHistory'),
          ...environments.flatMap((environment) => toDeleteTokens(`/${environment}/tokens`)),
          ...toRemoveBakes(tagsOfBake('ec2:ResourceTag', environments[0]!, handler.settings.environment)),
        ];
      case 'bakeHandler':
        return toBake(handler);
      case 'runnerReleaseHandler':
        return [onParameter(handler.settings.releaseParameter, 'ssm:PutParameter')];
      case 'ssmHousekeeper':
        return toDeleteTokens(handler.settings.cleanup.tokenPath);
      default:
        return [];
    }
  }

  const table = ['ssmHousekeeper', 'runnerReleaseHandler'].includes(handler.name)
    ? undefined
    : handler.settings.ledgerTable;
  const ledger = table && {
    actions: LEDGER_ACTIONS.map((action) => `dynamodb:${action}`),
    resource: table.startsWith('arn:') ? table : arn('dynamodb', `table/${table}`),
  };
  return [
    ...ownRights(),
    ...parametersOf(handler).map((name) => onParameter(name, 'ssm:GetParameters')),
    ...destinationsOf(handler, routes).map((url) => onQueue(url, 'sqs:SendMessage')),
    ...queueArns.map((resource) => ({
      actions: ['sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:GetQueueAttributes'],
      resource,
    })),
    ...(ledger ? [ledger] : []),
  ];
}
