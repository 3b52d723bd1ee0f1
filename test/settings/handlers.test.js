import { describe, expect, it } from 'vitest';
import { readObservability } from '../../src/settings/handlers.js';
import { HANDLERS } from '../../src/wiring/handlers.js';
import { STOCK } from './stock-environment.js';

const POOL = { key: 'x64', queueUrl: 'http://127.0.0.1:9/1/x64', environment: 'ci', labelMatchers: [['x64']] };
const poolsWith = (fields) => JSON.stringify([{ ...POOL, ...fields }]);
const BASE = {
  ...STOCK,
  webhookHandler: { ENVIRONMENT: 'ci', PARAMETER_GITHUB_APP_WEBHOOK_SECRET: '/secret', RUNNER_POOLS: poolsWith({}) },
};
const [DOWN, UP, WEBHOOK] = ['scaleDownHandler', 'scaleUpHandler', 'webhookHandler'];

const read = (handler, changes) => HANDLERS[handler].settings.read({ ...BASE[handler], ...changes });
function problemsOf(handler, changes) {
  try {
    return read(handler, changes) && [];
  } catch (error) {
    return error.problems;
  }
}

describe("the stock module's environment", () => {
  it.each([
    [
      DOWN,
      {
        windowMs: 240_000,
        jobCheck: true,
        minimumRunningTimeMs: 300_000,
        idleSchedule: [],
        dryRun: false,
        metrics: false,
      },
    ],
    [UP, { scope: { type: 'Repo' }, maximumCount: 3, checkWaitedJobs: true, jobRetry: { enable: false } }],
    [
      'adjustPool',
      {
        owner: { type: 'Org', name: 'acme' },
        subnetIds: ['subnet-a', 'subnet-b'],
        parameterTags: { 'ghr:environment': 'ci' },
      },
    ],
    ['jobRetryCheck', { userAgent: 'github-aws-runners', installationIdParameters: undefined }],
    ['ssmHousekeeper', { cleanup: { tokenPath: '/runners/tokens', minimumAgeMs: 86_400_000, dryRun: false } }],
  ])('is enough for %s', (handler, expected) => {
    expect(read(handler)).toMatchObject(expected);
  });

  it('may hold job retry with every value as a string', () => {
    const queueUrl = 'http://127.0.0.1:9/1/retry';
    const rendered = { enable: 'true', maxAttempts: '2', delayInSeconds: '120', delayBackoff: '1.5', queueUrl };
    expect(read(UP, { JOB_RETRY_CONFIG: JSON.stringify(rendered) }).jobRetry).toEqual({
      enable: true,
      maxAttempts: 2,
      delayInSeconds: 120,
      delayBackoff: 1.5,
      queueUrl,
    });
  });

  it('has the same fallbacks where a variable is absent', () => {
    const absent = { ENABLE_ORGANIZATION_RUNNERS: '', ENABLE_JOB_QUEUED_CHECK: '', RUNNERS_MAXIMUM_COUNT: undefined };
    expect(read(UP, absent)).toMatchObject({ scope: { type: 'Org' }, checkEveryJob: true, maximumCount: 3 });
    expect(read('adjustPool', absent).maximumCount).toBe(Infinity);
  });
});

const ARN = 'arn:aws:ssm:eu-west-1:123456789012:parameter/app';
it.each([
  ...['TRUE', 'yes', ' On ', '1'].map((word) => [DOWN, 'DRY_RUN', word, { dryRun: true }]),
  ...['False', 'no', 'off', '0', '  '].map((word) => [DOWN, 'DRY_RUN', word, { dryRun: false }]),
  ...[' 300 ', '+300', '300.0'].map((text) => [DOWN, 'SCALE_DOWN_IDLE_CONFIRMATION_SECONDS', text, { windowMs: 3e5 }]),
  [DOWN, 'SCALE_DOWN_MAX_TERMINATIONS', '20', { maxTerminations: { amount: 20, isPercentage: false } }],
  [DOWN, 'SCALE_DOWN_MAX_TERMINATIONS', '12.5 %', { maxTerminations: { amount: 12.5, isPercentage: true } }],
  [DOWN, 'PARAMETER_GITHUB_APP_INSTALLATION_ID_NAME', ':/two', { installationIdParameters: ['', '/two'] }],
  [DOWN, 'PARAMETER_GITHUB_APP_INSTALLATION_ID_NAME', `${ARN}:/two`, { installationIdParameters: [ARN, '/two'] }],
  [DOWN, 'LOG_LEVEL', 'Silly', { logLevel: 'silly' }],
  [UP, 'SUBNET_IDS', 'a, b,', { subnetIds: ['a', 'b'] }],
  [UP, 'SUBNET_IDS', '["a", " b"]', { subnetIds: ['a', 'b'] }],
  [UP, 'RUNNERS_MAXIMUM_COUNT', '-1', { maximumCount: Infinity }],
  [UP, 'RUNNERS_MAXIMUM_COUNT', '0', { maximumCount: 0 }],
  [UP, 'INSTANCE_TARGET_CAPACITY_TYPE', 'On-Demand', { capacityType: 'on-demand' }],
  [UP, 'INSTANCE_TYPE_PRIORITIES', '{"m5.large":"2"}', { instanceTypePriorities: { 'm5.large': 2 } }],
  [UP, 'INSTANCE_MAX_SPOT_PRICE', '.05', { maxSpotPrice: 0.05 }],
  [UP, 'SSM_TOKEN_PATH', '/runners/tokens/', { tokenPath: '/runners/tokens' }],
  [UP, 'GHES_URL', 'https://git.example.com/api/v3', { ghesUrl: 'https://git.example.com' }],
  [UP, 'GHES_URL', 'https://api.example.com/', { ghesUrl: 'https://api.example.com' }],
  [WEBHOOK, 'RUNNER_POOLS', poolsWith({ priority: null }), { pools: [{ exactMatch: true, priority: 999 }] }],
])('%s takes %s=%j', (handler, name, text, expected) => {
  expect(read(handler, { [name]: text })).toMatchObject(expected);
});

it.each([
  [DOWN, 'ENVIRONMENT', ' ', 'is required'],
  [DOWN, 'DRY_RUN', 'ture', 'expected true or false, got "ture"'],
  ...['5m', '-1', '1e3', '0x10', 'NaN'].map((text) => [DOWN, 'SCALE_DOWN_IDLE_CONFIRMATION_SECONDS', text, 'a number']),
  [DOWN, 'SCALE_DOWN_MAX_TERMINATIONS', '101%', 'a percentage'],
  [DOWN, 'COMPUTE_PROVIDER_TYPE', 'ecs', 'one of ec2'],
  [DOWN, 'GHES_URL', 'git.example.com', 'an http(s) URL'],
  [DOWN, 'PARAMETER_GITHUB_APP_KEY_BASE64_NAME', '/one:/two', '2 key(s) for 1 App id(s)'],
  [DOWN, 'SCALE_DOWN_CONFIG', '[{', 'expected JSON'],
  [DOWN, 'SCALE_DOWN_CONFIG', '[{"cron":"* * * * *"}]', '0.idleCount is missing'],
  [UP, 'SUBNET_IDS', ',', 'at least one'],
  [UP, 'RUNNERS_MAXIMUM_COUNT', '2.5', 'a whole number'],
  [UP, 'USE_DEDICATED_HOST', 'true', 'needs INSTANCE_TARGET_CAPACITY_TYPE=on-demand'],
  [UP, 'JOB_RETRY_CONFIG', '{"enable":"true"}', 'queueUrl is missing'],
  ['adjustPool', 'RUNNER_OWNER', 'acme/api/extra', 'owner/repository'],
  ['ssmHousekeeper', 'SSM_CLEANUP_CONFIG', '{"tokenPath":"/"}', 'an SSM path'],
  ['ssmHousekeeper', 'SSM_CLEANUP_CONFIG', '{"tokenPath":"/t","minimumDaysOld":0}', 'minimumDaysOld'],
  [WEBHOOK, 'RUNNER_POOLS', '', 'set either'],
  [WEBHOOK, 'RUNNER_POOLS', JSON.stringify([POOL, POOL]), 'the same key'],
  [
    WEBHOOK,
    'RUNNER_POOLS',
    poolsWith({ dynamicLabelPolicy: { blockedKeys: [] } }),
    'blockedKeys is not known (the fields are blocked_keys, restricted_keys)',
  ],
])('%s refuses %s=%j', (handler, variable, text, problem) => {
  expect(problemsOf(handler, { [variable]: text })).toEqual([{ variable, problem: expect.stringContaining(problem) }]);
});

it('reports every problem together, by name', () => {
  const changes = {
    LOG_LEVEL: 'loud',
    ENABLE_EPHEMERAL_RUNNERS: 'true',
    RUNNER_LABELS: '',
    SUBNET_IDS: '',
    RUNNERS_MAXIMUM_COUNT: 'many',
  };
  expect(() => read(UP, changes)).toThrow(
    /^Invalid settings: LOG_LEVEL: .*; SUBNET_IDS: .*; RUNNERS_MAXIMUM_COUNT: .*; RUNNER_LABELS: /,
  );
});

it('can set up the logger from settings that are wrong', () => {
  expect(readObservability({ LOG_LEVEL: 'loud', POWERTOOLS_SERVICE_NAME: 'ci' })).toMatchObject({
    logLevel: 'info',
    serviceName: 'ci',
  });
});
