// Every variable, grouped by the handlers that read it. Released names and defaults must never change.
import * as v from 'valibot';
import type { Owner, Scope } from '../fleet/owner.js';
import { DAY_MS, MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import { idleSchedule } from './idle-schedule.js';
import { defaulted, optional, required, type Variable } from './parse.js';
import { pools, selectionStrategy } from './pools.js';
import { MOST_TOKENS_PER_SECOND } from './ssm-quota.js';
import {
  decimal,
  duration,
  enterpriseSlug,
  flag,
  integer,
  json,
  list,
  maximumCount,
  nonEmptyList,
  oneOf,
  ownerName,
  parameterPath,
  sparse,
  text,
  url,
} from './values.js';

/** One SSM parameter for each App, joined by colons. The five colons inside a parameter's ARN do not separate. */
const namePerApp = v.pipe(
  text,
  v.transform((value) =>
    [...`${value}:`.matchAll(/\s*((?:arn(?::[^:]*){4}:)?[^:]*):/g)].map(([, name]) => name!.trim()),
  ),
);
const requiredNamePerApp = v.pipe(
  namePerApp,
  v.check((names) => names.every(Boolean), 'expected SSM parameter names joined by colons'),
);

/** Runners register at GitHub's web address, so an API address is converted to that. */
const webRoot = v.pipe(
  url,
  v.transform((value) => value.replace(/\/api\/v3$/, '').replace(/\/\/api\.(?=github\.com$|[^/]+\.ghe\.com$)/, '//')),
);

export const observability = {
  logLevel: defaulted(
    'LOG_LEVEL',
    oneOf('silly', 'trace', 'debug', 'info', 'warn', 'error', 'fatal', 'critical', 'silent'),
    'info',
  ),
  logEvent: defaulted('POWERTOOLS_LOGGER_LOG_EVENT', flag, 'false'),
  serviceName: defaulted('POWERTOOLS_SERVICE_NAME', text, 'ec2-runner-control-plane'),
  metricsNamespace: defaulted('POWERTOOLS_METRICS_NAMESPACE', text, 'GitHub Runners'),
  /** The `Environment` of the metrics that a deployment's functions share. Unset, it is `ENVIRONMENT`. Terraform: automatic. */
  metricsDeployment: optional('METRICS_DEPLOYMENT', text),
  tracing: defaulted('POWERTOOLS_TRACE_ENABLED', flag, 'false'),
};

export const common = {
  ...observability,
  environment: required('ENVIRONMENT', text),
  dryRun: defaulted('DRY_RUN', flag, 'false'),
  metrics: defaulted('ENABLE_METRICS', flag, 'false'),
  ledgerTable: optional('LEDGER_TABLE', text),
  ssmWritesPerSecond: defaulted('SSM_WRITES_PER_SECOND', integer(1, 1000), '3'),
};

export const github = {
  appIdParameters: required('PARAMETER_GITHUB_APP_ID_NAME', requiredNamePerApp),
  appKeyParameters: required('PARAMETER_GITHUB_APP_KEY_BASE64_NAME', requiredNamePerApp),
  installationIdParameters: optional('PARAMETER_GITHUB_APP_INSTALLATION_ID_NAME', namePerApp),
  appManifestParameter: optional('PARAMETER_GITHUB_APPS_MANIFEST_NAME', text),
  tokenParameter: optional('PARAMETER_GITHUB_TOKEN_NAME', text),
  ghesUrl: optional('GHES_URL', webRoot),
  userAgent: defaulted('USER_AGENT', text, 'github-aws-runners'),
  pointsPerMinute: defaulted('GITHUB_POINTS_PER_MINUTE', integer(5), '850'),
  rateLimitMetric: defaulted('ENABLE_METRIC_GITHUB_APP_RATE_LIMIT', flag, 'false'),
};

const computeProvider = defaulted('COMPUTE_PROVIDER_TYPE', oneOf('ec2'), 'ec2');
const bootTimeMs = defaulted('RUNNER_BOOT_TIME_IN_MINUTES', duration(MINUTE_MS), '5');
const runnerNamePrefix = defaulted(
  'RUNNER_NAME_PREFIX',
  v.pipe(text, v.maxLength(45, 'expected 45 characters at most')),
  '',
);
const enterprise = optional('RUNNER_ENTERPRISE', enterpriseSlug);
const scopeOutsideEnterprise = defaulted(
  'ENABLE_ORGANIZATION_RUNNERS',
  v.pipe(
    flag,
    v.transform((isOn): Scope => ({ type: isOn ? 'Org' : 'Repo' })),
  ),
  'true',
);

export const runnerScope = {
  scope: { ...enterprise, alternative: scopeOutsideEnterprise } as Variable<Scope>,
  scopeOutsideEnterprise,
};

const scan = {
  scanMaxRequests: defaulted('GITHUB_SCAN_MAX_REQUESTS', integer(10), '400'),
  quotaReserve: defaulted('GITHUB_QUOTA_RESERVE', integer(0), '1000'),
};

const countOrPercentage = v.pipe(
  text,
  v.regex(/^(\d+|(100|\d?\d(\.\d+)?)\s*%)$/, 'expected a count such as 20 or a percentage such as 10%'),
  v.transform((value) => ({ amount: Number.parseFloat(value), isPercentage: value.endsWith('%') })),
);

export const scaleDown = {
  ...common,
  ...github,
  ...scan,
  computeProvider,
  bootTimeMs,
  runnerNamePrefix,
  minimumRunningTimeMs: defaulted('MINIMUM_RUNNING_TIME_IN_MINUTES', duration(MINUTE_MS), '5'),
  idleSchedule: defaulted('SCALE_DOWN_CONFIG', idleSchedule, '[]'),
  windowMs: defaulted('SCALE_DOWN_IDLE_CONFIRMATION_SECONDS', duration(SECOND_MS), '240'),
  jobCheck: defaulted('SCALE_DOWN_JOB_CHECK', flag, 'true'),
  maxTerminations: optional('SCALE_DOWN_MAX_TERMINATIONS', countOrPercentage),
  hungGraceMs: defaulted('SCALE_DOWN_HUNG_GRACE_MINUTES', duration(MINUTE_MS, 30), '180'),
  maxAgeMs: optional('SCALE_DOWN_MAX_AGE_MINUTES', duration(MINUTE_MS, 1)),
};

export const removedPools = {
  ...scaleDown,
  poolsParameter: required('PARAMETER_RUNNER_POOLS_NAME', text),
};

const allocationStrategy = oneOf(
  'lowest-price',
  'diversified',
  'capacity-optimized',
  'capacity-optimized-prioritized',
  'price-capacity-optimized',
  'prioritized',
);
const parameterTags = v.pipe(
  json(v.array(v.object({ Key: v.string(), Value: v.string() }))),
  v.transform((tags) => Object.fromEntries(tags.map(({ Key, Value }) => [Key, Value]))),
);

/** The stock module's default. It is SSM's quota for reads, so it says nothing of how fast the account may write. */
const STOCK_DEFAULT_WRITES_PER_SECOND = 40;

// A pace that SSM does not grant would launch instances whose tokens cannot be stored or deleted in time.
const stockWritesPerSecond = optional(
  'SSM_PARAMETER_STORE_MAX_WRITES_PER_SECOND',
  v.pipe(
    decimal(1),
    v.transform((pace) =>
      pace === STOCK_DEFAULT_WRITES_PER_SECOND ? undefined : Math.min(pace, MOST_TOKENS_PER_SECOND),
    ),
  ),
);

const tokenStore = v.pipe(
  text,
  v.toLowerCase(),
  v.literal('aws_ssm', 'expected aws_ssm, because this zip can store runner tokens only in SSM'),
);

export const launch = {
  ...common,
  ...github,
  ssmWritesPerSecond: { ...common.ssmWritesPerSecond, alternative: stockWritesPerSecond },
  stockWritesPerSecond,
  computeProvider,
  runnerNamePrefix,
  ephemeral: defaulted('ENABLE_EPHEMERAL_RUNNERS', flag, 'false'),
  jitConfig: defaulted('ENABLE_JIT_CONFIG', flag, 'true'),
  disableAutoUpdate: defaulted('DISABLE_RUNNER_AUTOUPDATE', flag, 'false'),
  runnerLabels: defaulted('RUNNER_LABELS', list, ''),
  runnerGroup: defaulted('RUNNER_GROUP_NAME', text, 'Default'),
  launchTemplate: required('LAUNCH_TEMPLATE_NAME', text),
  subnetIds: required('SUBNET_IDS', nonEmptyList),
  instanceTypes: required('INSTANCE_TYPES', nonEmptyList),
  instanceTypePriorities: defaulted('INSTANCE_TYPE_PRIORITIES', json(v.nullable(v.record(text, decimal(0)), {})), '{}'),
  capacityType: defaulted('INSTANCE_TARGET_CAPACITY_TYPE', oneOf('spot', 'on-demand'), 'spot'),
  allocationStrategy: defaulted('INSTANCE_ALLOCATION_STRATEGY', allocationStrategy, 'lowest-price'),
  maxSpotPrice: optional('INSTANCE_MAX_SPOT_PRICE', decimal(0.001)),
  amiParameter: optional('AMI_ID_SSM_PARAMETER_NAME', text),
  dedicatedHost: defaulted('USE_DEDICATED_HOST', flag, 'false'),
  onDemandFailoverErrors: defaulted('ENABLE_ON_DEMAND_FAILOVER_FOR_ERRORS', list, '[]'),
  reclaimsBeforeOnDemand: optional('SPOT_RECLAIMS_BEFORE_ON_DEMAND', integer(1, 100)),
  capacityErrors: defaulted('SCALE_ERRORS', list, '[]'),
  tokenPath: required('SSM_TOKEN_PATH', parameterPath),
  tokenStore: defaulted('RUNNER_CONFIG_STORAGE_PROVIDER', tokenStore, 'aws_ssm'),
  tokenTtlMs: optional('SSM_TOKEN_TTL_SECONDS', duration(SECOND_MS, 1)),
  parameterTags: defaulted('SSM_PARAMETER_STORE_TAGS', parameterTags, '[]'),
  standby: defaulted('ENABLE_STANDBY', flag, 'false'),
  /** The incumbent does not give this to scale-up, which then knows that it can only guess. */
  bootTimeMs: optional(bootTimeMs.name, bootTimeMs.schema),
  releaseParameter: optional('PARAMETER_RUNNER_RELEASE_NAME', parameterPath),
  // Only the scale sets in it are read.
  pools: optional('RUNNER_POOLS', pools),
};

const jobRetryConfig = json(
  sparse(
    v.object({
      enable: v.optional(flag, false),
      maxAttempts: v.optional(integer(0), 1),
      delayInSeconds: v.optional(decimal(0), 300),
      delayBackoff: v.optional(decimal(0), 2),
      queueUrl: v.optional(url),
    }),
  ),
);

export const scaleUp = {
  ...launch,
  quotaReserve: scan.quotaReserve,
  ...runnerScope,
  maximumCount: defaulted('RUNNERS_MAXIMUM_COUNT', maximumCount, '3'),
  checkEveryJob: defaulted('ENABLE_JOB_QUEUED_CHECK', flag, 'true'),
  checkWaitedJobs: defaulted('SCALE_UP_WAITED_CHECK', flag, 'true'),
  followDisplacedJobs: defaulted('SCALE_UP_FOLLOW_DISPLACED_JOBS', flag, 'true'),
  maxWaitMs: defaulted('SCALE_UP_MAX_WAIT_SECONDS', duration(SECOND_MS, 1), '21600'),
  // Each launch and its retry add two invocations to a chain, and Lambda stops a chain as a loop at about sixteen.
  maxLaunchesPerJob: defaulted('SCALE_UP_MAX_LAUNCHES_PER_JOB', integer(1, 6), '5'),
  jobRetry: defaulted('JOB_RETRY_CONFIG', jobRetryConfig, '{}'),
  earlyReturnQueueUrl: optional('SCALE_UP_EARLY_RETURN_QUEUE_URL', url),
  labelsCheckedByItem: defaulted('SCALE_UP_LABELS_CHECKED_BY_ITEM', flag, 'false'),
};

const namedOwner = optional('RUNNER_OWNER', ownerName);

export const warmPool = {
  ...launch,
  bootTimeMs,
  maximumCount: defaulted('RUNNERS_MAXIMUM_COUNT', maximumCount, '-1'),
  owner: { ...enterprise, alternative: namedOwner } as Variable<Owner>,
  namedOwner,
  includeBusyRunners: defaulted('INCLUDE_BUSY_RUNNERS', flag, 'false'),
  standbyMaxAgeMs: defaulted('STANDBY_MAX_AGE_MINUTES', duration(MINUTE_MS, 30), '1440'),
};

export const jobRetry = {
  ...common,
  ...github,
  buildQueueUrl: required('JOB_QUEUE_SCALE_UP_URL', url),
  retryMetric: defaulted('ENABLE_METRIC_JOB_RETRY', flag, 'false'),
};

const cleanupConfig = v.pipe(
  json(
    sparse(
      v.object({
        tokenPath: parameterPath,
        minimumDaysOld: v.optional(decimal(1), 1),
        dryRun: v.optional(flag, false),
      }),
    ),
  ),
  v.transform(({ minimumDaysOld, ...rest }) => ({ ...rest, minimumAgeMs: minimumDaysOld * DAY_MS })),
);

export const housekeeper = {
  ...common,
  cleanup: required('SSM_CLEANUP_CONFIG', cleanupConfig),
};

export const jobEvents = {
  ...common,
  environments: optional('JOB_EVENT_ENVIRONMENTS', nonEmptyList),
};

const poolTable = {
  pools: launch.pools,
  /** For the pools that name no enterprise of their own. */
  enterprise,
  poolsParameter: optional('PARAMETER_RUNNER_POOLS_NAME', text),
};

export const instanceEvents = {
  ...common,
  ...github,
  ...scan,
  ...poolTable,
  environments: optional('INSTANCE_EVENT_ENVIRONMENTS', nonEmptyList),
};

const routing = {
  ...poolTable,
  repositoryAllowList: defaulted('REPOSITORY_ALLOW_LIST', list, '[]'),
  allowListParameters: defaulted('PARAMETER_REPOSITORY_ALLOW_LIST_NAMES', list, '[]'),
  selectionStrategy: defaulted('QUEUE_SELECTION_STRATEGY', selectionStrategy, 'first'),
};

export const webhook = {
  ...common,
  ...routing,
  secretParameter: required('PARAMETER_GITHUB_APP_WEBHOOK_SECRET', text),
};

export const reconcile = {
  ...common,
  ...github,
  ...routing,
  ...scan,
  bootTimeMs,
  minQueuedMs: defaulted(
    'RECONCILE_MIN_QUEUED_SECONDS',
    v.pipe(duration(SECOND_MS, 60), v.maxValue(15 * MINUTE_MS, 'expected 900 at most')),
    '300',
  ),
  launchesPerJob: defaulted('RECONCILE_LAUNCHES_PER_JOB', integer(5, 9), '5'),
  spotRerun: defaulted('ENABLE_SPOT_RERUN', flag, 'false'),
  redeliverWebhooks: defaulted('RECONCILE_REDELIVER_WEBHOOKS', flag, 'true'),
};

export const scaleSets = {
  ...common,
  ...github,
  pools: routing.pools,
  poolsParameter: routing.poolsParameter,
  quotaReserve: scan.quotaReserve,
  // These are for the pools that do not state their own.
  runnerGroup: launch.runnerGroup,
  disableAutoUpdate: launch.disableAutoUpdate,
  maximumCount: scaleUp.maximumCount,
};

const runnerVersion = v.pipe(
  text,
  v.regex(/^v?\d+\.\d+\.\d+$/, 'expected a version such as 2.336.0'),
  v.transform((version) => version.replace(/^v/, '')),
);

export const runnerRelease = {
  ...common,
  releaseParameter: required('PARAMETER_RUNNER_RELEASE_NAME', parameterPath),
  pinnedVersion: optional('RUNNER_RELEASE_VERSION', runnerVersion),
  releasesUrl: defaulted('RUNNER_RELEASES_URL', url, 'https://api.github.com/repos/actions/runner/releases'),
};
