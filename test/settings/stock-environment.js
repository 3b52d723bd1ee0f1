// What terraform-aws-github-runner 7.11 gives each function by default.
const all = {
  ENVIRONMENT: 'ci',
  LOG_LEVEL: 'INFO',
  POWERTOOLS_SERVICE_NAME: 'ci-function',
  POWERTOOLS_TRACE_ENABLED: 'false',
  POWERTOOLS_TRACER_CAPTURE_HTTPS_REQUESTS: 'false',
  POWERTOOLS_TRACER_CAPTURE_ERROR: 'false',
};
const github = {
  ...all,
  POWERTOOLS_LOGGER_LOG_EVENT: 'false',
  PARAMETER_GITHUB_APP_ID_NAME: '/app/id',
  PARAMETER_GITHUB_APP_KEY_BASE64_NAME: '/app/key',
  PARAMETER_GITHUB_APP_INSTALLATION_ID_NAME: '',
};
const metrics = { POWERTOOLS_METRICS_NAMESPACE: 'GitHub Runners', ENABLE_METRIC_GITHUB_APP_RATE_LIMIT: 'false' };
const client = { USER_AGENT: 'github-aws-runners', NODE_TLS_REJECT_UNAUTHORIZED: '1' };
const launch = {
  ...github,
  ...client,
  ENABLE_EPHEMERAL_RUNNERS: 'false',
  DISABLE_RUNNER_AUTOUPDATE: 'false',
  RUNNER_LABELS: 'linux,self-hosted,x64',
  RUNNER_GROUP_NAME: 'Default',
  RUNNER_NAME_PREFIX: '',
  RUNNERS_MAXIMUM_COUNT: '3',
  LAUNCH_TEMPLATE_NAME: 'ci-action-runner',
  SUBNET_IDS: 'subnet-a,subnet-b',
  INSTANCE_TYPES: 'm5.large,c5.large',
  INSTANCE_TYPE_PRIORITIES: '',
  INSTANCE_TARGET_CAPACITY_TYPE: 'spot',
  INSTANCE_ALLOCATION_STRATEGY: 'lowest-price',
  USE_DEDICATED_HOST: 'false',
  ENABLE_ON_DEMAND_FAILOVER_FOR_ERRORS: '[]',
  SCALE_ERRORS: '["UnfulfillableCapacity","MaxSpotInstanceCountExceeded","MaxSpotInstanceCountExceeded"]',
  SSM_TOKEN_PATH: '/runners/tokens',
  SSM_CONFIG_PATH: '/runners/config',
  SSM_PARAMETER_STORE_TAGS: '[{"Key":"ghr:environment","Value":"ci"}]',
};

export const STOCK = {
  scaleUpHandler: {
    ...launch,
    ...metrics,
    COMPUTE_PROVIDER_TYPE: 'ec2',
    ENABLE_ORGANIZATION_RUNNERS: 'false',
    ENABLE_JOB_QUEUED_CHECK: 'true',
    JOB_RETRY_CONFIG: '{}',
    MINIMUM_RUNNING_TIME_IN_MINUTES: '5',
  },
  scaleDownHandler: {
    ...github,
    ...metrics,
    ...client,
    COMPUTE_PROVIDER_TYPE: 'ec2',
    MINIMUM_RUNNING_TIME_IN_MINUTES: '5',
    RUNNER_BOOT_TIME_IN_MINUTES: '5',
    SCALE_DOWN_CONFIG: '[]',
  },
  adjustPool: { ...launch, RUNNER_BOOT_TIME_IN_MINUTES: '5', RUNNER_OWNER: 'acme', INCLUDE_BUSY_RUNNERS: 'false' },
  jobRetryCheck: {
    ...github,
    ...metrics,
    LOG_LEVEL: 'info',
    ENABLE_ORGANIZATION_RUNNERS: 'false',
    JOB_QUEUE_SCALE_UP_URL: 'http://127.0.0.1:9/1/builds',
    ENABLE_METRIC_JOB_RETRY: 'false',
    PREFIX: 'ci',
  },
  ssmHousekeeper: { ...all, SSM_CLEANUP_CONFIG: '{"dryRun":false,"minimumDaysOld":1,"tokenPath":"/runners/tokens"}' },
};
