// Every variable, grouped by the handlers that read it. Released names and defaults must never change.
// The comment above a variable is its entry in docs/reference.md, which `npm run reference` writes.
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
  /**
   * `debug`, `info`, `warn`, `error`, `fatal` or `silent`. Decisions need `info`; only `silent` hides the census.
   * Terraform: `log_level`.
   */
  logLevel: defaulted(
    'LOG_LEVEL',
    oneOf('silly', 'trace', 'debug', 'info', 'warn', 'error', 'fatal', 'critical', 'silent'),
    'info',
  ),
  /** Log each event, except the webhook's. */
  logEvent: defaulted('POWERTOOLS_LOGGER_LOG_EVENT', flag, 'false'),
  /** The `service` of logs, metrics and traces. Terraform: automatic. */
  serviceName: defaulted('POWERTOOLS_SERVICE_NAME', text, 'ec2-runner-control-plane'),
  /** The CloudWatch namespace. Terraform: `metrics_namespace`. */
  metricsNamespace: defaulted('POWERTOOLS_METRICS_NAMESPACE', text, 'GitHub Runners'),
  /** The `Environment` of the metrics that a deployment's functions share. Unset, it is `ENVIRONMENT`. Terraform: automatic. */
  metricsDeployment: optional('METRICS_DEPLOYMENT', text),
  /** Trace each invocation with X-Ray, and tag new instances with the trace id. Terraform: `tracing`. */
  tracing: defaulted('POWERTOOLS_TRACE_ENABLED', flag, 'false'),
};

export const common = {
  ...observability,
  /** The pool's `ghr:environment` tag, which is also a dimension of the metrics. Terraform: `prefix`. */
  environment: required('ENVIRONMENT', text),
  /** Decide and log, but write nothing. Terraform: `scale_down_dry_run`. */
  dryRun: defaulted('DRY_RUN', flag, 'false'),
  /** Publish all metrics. Terraform: always on. */
  metrics: defaulted('ENABLE_METRICS', flag, 'false'),
  /** The name of the ledger's DynamoDB table. Terraform: `ledger.enabled`. */
  ledgerTable: optional('LEDGER_TABLE', text),
  /**
   * How fast tokens are stored and deleted. Set 5 with SSM's higher throughput, which deletes no more than that.
   * Terraform: `ssm_writes_per_second`.
   */
  ssmWritesPerSecond: defaulted('SSM_WRITES_PER_SECOND', integer(1, 1000), '3'),
};

export const github = {
  /**
   * The SSM parameter with the App's id. For several Apps, names joined by `:`; the first owns the webhook. Terraform:
   * `github_apps.id_parameter`.
   */
  appIdParameters: required('PARAMETER_GITHUB_APP_ID_NAME', requiredNamePerApp),
  /**
   * The SSM parameter with the App's private key, in base64. For several Apps, names joined by `:`. Terraform:
   * `github_apps.key_base64_parameter`.
   */
  appKeyParameters: required('PARAMETER_GITHUB_APP_KEY_BASE64_NAME', requiredNamePerApp),
  /**
   * The SSM parameter with the App's installation id. For several Apps, names joined by `:`, of which any may be blank.
   * Terraform: `github_apps.installation_id_parameter`.
   */
  installationIdParameters: optional('PARAMETER_GITHUB_APP_INSTALLATION_ID_NAME', namePerApp),
  /**
   * An SSM parameter that lists further Apps, as a JSON array of `idParamName`, `keyParamName` and, optionally,
   * `installationIdParamName`.
   */
  appManifestParameter: optional('PARAMETER_GITHUB_APPS_MANIFEST_NAME', text),
  /** The SSM parameter with the classic token for an enterprise's runners. Terraform: `github_token_parameter`. */
  tokenParameter: optional('PARAMETER_GITHUB_TOKEN_NAME', text),
  /** The web address of a GitHub Enterprise Server or a `ghe.com` site. Terraform: `ghes_url`. */
  ghesUrl: optional('GHES_URL', webRoot),
  /** Sent to GitHub. */
  userAgent: defaulted('USER_AGENT', text, 'github-aws-runners'),
  /**
   * The budget for each endpoint and installation. A read costs 1 point and a write 5, and GitHub allows 900.
   * Terraform: `github_budget.points_per_minute`.
   */
  pointsPerMinute: defaulted('GITHUB_POINTS_PER_MINUTE', integer(5), '850'),
  /** Publish `GitHubAppRateLimitRemaining`. */
  rateLimitMetric: defaulted('ENABLE_METRIC_GITHUB_APP_RATE_LIMIT', flag, 'false'),
};

/** The incumbent's setting. Only `ec2` is supported. */
const computeProvider = defaulted('COMPUTE_PROVIDER_TYPE', oneOf('ec2'), 'ec2');
/** How long an instance may take to come online. Terraform: `boot_time_minutes`. */
const bootTimeMs = defaulted('RUNNER_BOOT_TIME_IN_MINUTES', duration(MINUTE_MS), '5');
/**
 * What comes before the instance id in a runner's name, up to 45 characters. For scale-down, the tag
 * `ghr:runner_name_prefix` wins. Terraform: `runner_name_prefix`.
 */
const runnerNamePrefix = defaulted(
  'RUNNER_NAME_PREFIX',
  v.pipe(text, v.maxLength(45, 'expected 45 characters at most')),
  '',
);
/**
 * Register with this enterprise, whatever `ENABLE_ORGANIZATION_RUNNERS` and `RUNNER_OWNER` say. With `RUNNER_POOLS`, it
 * holds for each pool that names none. Terraform: `enterprise`.
 */
const enterprise = optional('RUNNER_ENTERPRISE', enterpriseSlug);
/** Register with the organisation, and not the repository. Terraform: `organization_runners`. */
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
  /** The most requests that one scan of an organisation may make. Terraform: `github_budget.scan_max_requests`. */
  scanMaxRequests: defaulted('GITHUB_SCAN_MAX_REQUESTS', integer(10), '400'),
  /**
   * Job checks stop when this much of the hourly quota is left, and scans at one and a half times as much. Terraform:
   * `github_budget.quota_reserve`.
   */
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
  /** How old an instance must be before it can be removed for being idle. Terraform: `minimum_running_time_minutes`. */
  minimumRunningTimeMs: defaulted('MINIMUM_RUNNING_TIME_IN_MINUTES', duration(MINUTE_MS), '5'),
  /** Idle runners to keep, as a JSON array. Terraform: `idle_config`. */
  idleSchedule: defaulted('SCALE_DOWN_CONFIG', idleSchedule, '[]'),
  /**
   * The window: how long a runner must be idle before it is removed. 0 turns it off. Terraform:
   * `scale_down_idle_confirmation_seconds`.
   */
  windowMs: defaulted('SCALE_DOWN_IDLE_CONFIRMATION_SECONDS', duration(SECOND_MS), '240'),
  /** Ask the jobs API before each removal. Terraform: `scale_down_job_check`. */
  jobCheck: defaulted('SCALE_DOWN_JOB_CHECK', flag, 'true'),
  /** The most instances that one sweep may remove, such as `20` or `10%`. Terraform: `scale_down_max_terminations`. */
  maxTerminations: optional('SCALE_DOWN_MAX_TERMINATIONS', countOrPercentage),
  /** How long a runner may be offline and busy; at least 30. Terraform: `scale_down_hung_grace_minutes`. */
  hungGraceMs: defaulted('SCALE_DOWN_HUNG_GRACE_MINUTES', duration(MINUTE_MS, 30), '180'),
  /**
   * Idle runners older than this leave through the window, whatever `idleCount` or a lease says. Terraform:
   * `scale_down_max_age_minutes`.
   */
  maxAgeMs: optional('SCALE_DOWN_MAX_AGE_MINUTES', duration(MINUTE_MS, 1)),
};

export const removedPools = {
  ...scaleDown,
  /**
   * An SSM parameter with the JSON of `RUNNER_POOLS`. Terraform:
   * `runner_config`.
   */
  poolsParameter: required('PARAMETER_RUNNER_POOLS_NAME', text),
  /** The pools that bake. The images of any other pool of the deployment are removed. Terraform: `bake`. */
  bakingEnvironments: defaulted('BAKING_ENVIRONMENTS', list, ''),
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
/**
 * The incumbent's pace of token writes, used unless `SSM_WRITES_PER_SECOND` is set. Above 5 it counts as 5, and its
 * default of 40 is ignored.
 */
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

// Which instances EC2 is asked for.
export const machine = {
  /** The launch template. Terraform: `os` or `launch_template`. */
  launchTemplate: required('LAUNCH_TEMPLATE_NAME', text),
  /** The list of subnets to launch into. Terraform: `subnet_ids`. */
  subnetIds: required('SUBNET_IDS', nonEmptyList),
  /** The list of instance types that EC2 may choose from. Terraform: `instance_types`. */
  instanceTypes: required('INSTANCE_TYPES', nonEmptyList),
  /**
   * A JSON object that gives each instance type a number. The lowest is tried first. Terraform:
   * `instance_type_priorities`.
   */
  instanceTypePriorities: defaulted('INSTANCE_TYPE_PRIORITIES', json(v.nullable(v.record(text, decimal(0)), {})), '{}'),
  /** `spot` or `on-demand`. Terraform: `capacity_type`. */
  capacityType: defaulted('INSTANCE_TARGET_CAPACITY_TYPE', oneOf('spot', 'on-demand'), 'spot'),
  /**
   * An EC2 Fleet strategy. One that does not suit the capacity type is replaced with `lowest-price`. Terraform:
   * `allocation_strategy`.
   */
  allocationStrategy: defaulted('INSTANCE_ALLOCATION_STRATEGY', allocationStrategy, 'lowest-price'),
  /** Dollars an hour, for one instance. Terraform: `max_spot_price`. */
  maxSpotPrice: optional('INSTANCE_MAX_SPOT_PRICE', decimal(0.001)),
  /** An SSM parameter whose AMI replaces the template's. Terraform: `os` or `ami_id_parameter`. */
  amiParameter: optional('AMI_ID_SSM_PARAMETER_NAME', text),
  /** Launch with `RunInstances`; needs `on-demand`. Terraform: `dedicated_host`. */
  dedicatedHost: defaulted('USE_DEDICATED_HOST', flag, 'false'),
  /** EC2 error codes on which spot falls back to on-demand. Terraform: `on_demand_failover_errors`. */
  onDemandFailoverErrors: defaulted('ENABLE_ON_DEMAND_FAILOVER_FOR_ERRORS', list, '[]'),
  /** More EC2 codes to report as `no-capacity`. The message is kept either way. */
  capacityErrors: defaulted('SCALE_ERRORS', list, '[]'),
  /**
   * The SSM parameter in which the runner's release is kept. Terraform:
   * automatic.
   */
  releaseParameter: optional('PARAMETER_RUNNER_RELEASE_NAME', parameterPath),
};

export const launch = {
  ...common,
  ...github,
  ssmWritesPerSecond: { ...common.ssmWritesPerSecond, alternative: stockWritesPerSecond },
  stockWritesPerSecond,
  computeProvider,
  runnerNamePrefix,
  /** One job for each runner. Terraform: `ephemeral`. */
  ephemeral: defaulted('ENABLE_EPHEMERAL_RUNNERS', flag, 'false'),
  /** Register just in time. Counts only for ephemeral runners. Terraform: `jit_config`. */
  jitConfig: defaulted('ENABLE_JIT_CONFIG', flag, 'true'),
  /** Pass `--disableupdate`. Terraform: `disable_runner_autoupdate`. */
  disableAutoUpdate: defaulted('DISABLE_RUNNER_AUTOUPDATE', flag, 'false'),
  /** The list of labels that runners register with. JIT runners require it. Terraform: `labels`. */
  runnerLabels: defaulted('RUNNER_LABELS', list, ''),
  /** The runner group that organisation runners join. Terraform: `runner_group`. */
  runnerGroup: defaulted('RUNNER_GROUP_NAME', text, 'Default'),
  ...machine,
  /**
   * After this many reclaims in 30 minutes, go on demand for a while. From 1 to 100. Terraform:
   * `reclaims_before_on_demand`.
   */
  reclaimsBeforeOnDemand: optional('SPOT_RECLAIMS_BEFORE_ON_DEMAND', integer(1, 100)),
  /** The SSM path under which each instance finds its token. Terraform: `token_path`. */
  tokenPath: required('SSM_TOKEN_PATH', parameterPath),
  /** The incumbent's setting. Only `aws_ssm` is supported. */
  tokenStore: defaulted('RUNNER_CONFIG_STORAGE_PROVIDER', tokenStore, 'aws_ssm'),
  /** SSM deletes a token this long after it was written. Tokens then use the Advanced tier, which is billed. */
  tokenTtlMs: optional('SSM_TOKEN_TTL_SECONDS', duration(SECOND_MS, 1)),
  /** JSON: an array of `Key` and `Value`, for the tokens. Terraform: automatic. */
  parameterTags: defaulted('SSM_PARAMETER_STORE_TAGS', parameterTags, '[]'),
  /** Keep standbys, and start them for jobs. Needs `LEDGER_TABLE`. Terraform: `warm_pool.schedules.standby`. */
  standby: defaulted('ENABLE_STANDBY', flag, 'false'),
  // The incumbent does not give this to scale-up, which then knows that it can only guess.
  bootTimeMs: optional(bootTimeMs.name, bootTimeMs.schema),
  /**
   * Launch from baked images of this recipe, which is any text that changes when the user data does. Needs
   * `LEDGER_TABLE`. Terraform: `bake`.
   */
  bakeRecipe: optional('BAKE_RECIPE', text),
  /**
   * The pools, as JSON. Set this or `PARAMETER_RUNNER_POOLS_NAME`. Scale-up and the warm pool read only its scale sets.
   * Terraform: `scale_set`.
   */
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
  /**
   * The most instances for each owner, or -1 for no limit, which is the warm pool's default. Terraform:
   * `maximum_count`.
   */
  maximumCount: defaulted('RUNNERS_MAXIMUM_COUNT', maximumCount, '3'),
  /** Ask GitHub about fresh dispatches too. Terraform: `check_every_job`. */
  checkEveryJob: defaulted('ENABLE_JOB_QUEUED_CHECK', flag, 'true'),
  /** Ask GitHub about dispatches that waited. Terraform: `scale_up_waited_check`. */
  checkWaitedJobs: defaulted('SCALE_UP_WAITED_CHECK', flag, 'true'),
  /** Launch for a job whose runner another job took. Terraform: `scale_up_follow_displaced`. */
  followDisplacedJobs: defaulted('SCALE_UP_FOLLOW_DISPLACED_JOBS', flag, 'true'),
  /** How long a dispatch may be parked before it is overdue. Terraform: `scale_up_max_wait_seconds`. */
  maxWaitMs: defaulted('SCALE_UP_MAX_WAIT_SECONDS', duration(SECOND_MS, 1), '21600'),
  // Each launch and its retry add two invocations to a chain, and Lambda stops a chain as a loop at about sixteen.
  /** The most launches for one dispatch and its retries, from 1 to 6. Terraform: `scale_up_max_launches_per_job`. */
  maxLaunchesPerJob: defaulted('SCALE_UP_MAX_LAUNCHES_PER_JOB', integer(1, 6), '5'),
  /**
   * JSON: `enable`, `queueUrl`, `maxAttempts` (1), `delayInSeconds` (300), `delayBackoff` (2). A delay is 900 s at
   * most. Terraform: `job_retry`.
   */
  jobRetry: defaulted('JOB_RETRY_CONFIG', jobRetryConfig, '{}'),
  /** The build queue's URL. With it, parked dispatches come back early. Terraform: automatic. */
  earlyReturnQueueUrl: optional('SCALE_UP_EARLY_RETURN_QUEUE_URL', url),
  /**
   * Says that only our webhook and reconciler feed the queue, so that lists in labels can be trusted. Terraform: always
   * on.
   */
  labelsCheckedByItem: defaulted('SCALE_UP_LABELS_CHECKED_BY_ITEM', flag, 'false'),
};

/**
 * The warm pool's organisation, or `owner/repository`. Required without `RUNNER_ENTERPRISE`. Terraform:
 * `warm_pool.owner`.
 */
const namedOwner = optional('RUNNER_OWNER', ownerName);

export const warmPool = {
  ...launch,
  bootTimeMs,
  maximumCount: defaulted('RUNNERS_MAXIMUM_COUNT', maximumCount, '-1'),
  owner: { ...enterprise, alternative: namedOwner } as Variable<Owner>,
  namedOwner,
  /** Busy runners count towards the warm pool's size. Terraform: `warm_pool.include_busy_runners`. */
  includeBusyRunners: defaulted('INCLUDE_BUSY_RUNNERS', flag, 'false'),
  /** A standby older than this is replaced; at least 30. Terraform: `warm_pool.standby_max_age_minutes`. */
  standbyMaxAgeMs: defaulted('STANDBY_MAX_AGE_MINUTES', duration(MINUTE_MS, 30), '1440'),
};

export const bake = {
  ...common,
  ...machine,
  bootTimeMs,
  bakeRecipe: required(launch.bakeRecipe.name, text),
  /** The `ENVIRONMENT` of the handler of removed pools, which outlives this one. Terraform: `prefix`. */
  deployment: required('BAKE_DEPLOYMENT', text),
  /** A JSON object of further tags for the images and their snapshots. Terraform: `tags`. */
  imageTags: defaulted('BAKE_IMAGE_TAGS', json(v.record(v.string(), v.string())), '{}'),
};

export const jobRetry = {
  ...common,
  ...github,
  /** The URL of the build queue. Terraform: automatic. */
  buildQueueUrl: required('JOB_QUEUE_SCALE_UP_URL', url),
  /** Publish `RetryJob`. */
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
  /** JSON: `tokenPath`, `minimumDaysOld` (1, and no less), `dryRun`. Terraform: automatic. */
  cleanup: required('SSM_CLEANUP_CONFIG', cleanupConfig),
};

export const jobEvents = {
  ...common,
  /** The environments of the pools whose instances are tagged. If unset, `ENVIRONMENT`. Terraform: automatic. */
  environments: optional('JOB_EVENT_ENVIRONMENTS', nonEmptyList),
};

const poolTable = {
  pools: launch.pools,
  enterprise,
  poolsParameter: optional('PARAMETER_RUNNER_POOLS_NAME', text),
};

export const instanceEvents = {
  ...common,
  ...github,
  ...scan,
  ...poolTable,
  /** The environments of the pools whose instances are watched. If unset, `ENVIRONMENT`. Terraform: automatic. */
  environments: optional('INSTANCE_EVENT_ENVIRONMENTS', nonEmptyList),
};

const routing = {
  ...poolTable,
  /** A list of `owner/repository` or `owner/*`. Empty allows all. */
  repositoryAllowList: defaulted('REPOSITORY_ALLOW_LIST', list, '[]'),
  /** SSM parameters whose lists add to `REPOSITORY_ALLOW_LIST`. Terraform: `repository_allow_list`. */
  allowListParameters: defaulted('PARAMETER_REPOSITORY_ALLOW_LIST_NAMES', list, '[]'),
  /** Which of several matching pools gets a job: `first`, `random` or `all`. Terraform: `pool_selection`. */
  selectionStrategy: defaulted('QUEUE_SELECTION_STRATEGY', selectionStrategy, 'first'),
};

export const webhook = {
  ...common,
  ...routing,
  /** The SSM parameter with the webhook's secret. Terraform: `webhook_secret_parameter`. */
  secretParameter: required('PARAMETER_GITHUB_APP_WEBHOOK_SECRET', text),
};

export const reconcile = {
  ...common,
  ...github,
  ...routing,
  ...scan,
  bootTimeMs,
  /**
   * How long a job must be queued before the reconciler dispatches it, from 60 to 900. Terraform:
   * `reconciler.min_queued_seconds`.
   */
  minQueuedMs: defaulted(
    'RECONCILE_MIN_QUEUED_SECONDS',
    v.pipe(duration(SECOND_MS, 60), v.maxValue(15 * MINUTE_MS, 'expected 900 at most')),
    '300',
  ),
  /**
   * The most launches that the reconciler causes for one job where there is no table, from 5 to 9. Terraform:
   * automatic.
   */
  launchesPerJob: defaulted('RECONCILE_LAUNCHES_PER_JOB', integer(5, 9), '5'),
  /** Run a job again if it lost its spot instance. Terraform: `reconciler.spot_rerun`. */
  spotRerun: defaulted('ENABLE_SPOT_RERUN', flag, 'false'),
  /** Redeliver failed webhooks. Terraform: `reconciler.redeliver_webhooks`. */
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
  /** A version to keep in place of the latest. Terraform: `runner_release.version`. */
  pinnedVersion: optional('RUNNER_RELEASE_VERSION', runnerVersion),
  /** Where the releases are read, with no credentials. Terraform: `runner_release.releases_url`. */
  releasesUrl: defaulted('RUNNER_RELEASES_URL', url, 'https://api.github.com/repos/actions/runner/releases'),
};
