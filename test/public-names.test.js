// Names that users' code, scripts, alarms and stored tags depend on. Adding one is a promise to keep it;
// removing or renaming one needs a new major version.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { EXIT } from '../src/cli/exit.js';
import { createProgram } from '../src/cli/program.js';
import { SETTING_NAMES } from '../src/cli/settings/names.js';
import { TAG } from '../src/fleet/tags.js';
import * as idleConfirmation from '../src/idle-confirmation.js';
import * as library from '../src/index.js';
import * as lambda from '../src/lambda.js';
import { BAKE_REASONS } from '../src/bake/decision.js';
import { RECONCILE_REASONS } from '../src/reconcile/decision.js';
import { SWEEP_CATEGORIES, SWEEP_REASONS } from '../src/scale-down/decision.js';
import { SET_REASONS } from '../src/scale-sets/report.js';
import { DISPATCH_REASONS } from '../src/scale-up/decision.js';
import { SCENARIOS } from '../src/simulator/index.js';
import * as testing from '../src/testing/index.js';

const root = join(import.meta.dirname, '..');
const read = (path) => readFileSync(join(root, path), 'utf8');
const namesIn = (text, pattern) => [...text.matchAll(pattern)].map(([, ...groups]) => groups.find(Boolean));
const manifest = JSON.parse(read('package.json'));
const { commands } = createProgram();

const flagsOf = (name) =>
  commands
    .find((command) => command.name() === name)
    .options.flatMap(({ long, short }) => (short ? [long, short] : long));

const declaredIn = (folder, block) =>
  readdirSync(join(root, folder))
    .filter((file) => file.endsWith('.tf'))
    .flatMap((file) => namesIn(read(join(folder, file)), new RegExp(`^${block} "(\\w+)"`, 'gm')));

it.each([
  ['library exports', Object.keys(library), 'SettingsError createControlPlane'],
  [
    'idle-confirmation exports',
    Object.keys(idleConfirmation),
    'IDLE_TAG checkIdleWindow clearIdleTag confirmIdle readIdleTag setIdleTag',
  ],
  ['testing exports', Object.keys(testing), 'createTestFleet'],
  [
    'library types',
    namesIn(read('src/index.ts'), /\btype (\w+),|(?<=export type \{[^}]*)\b(\w+)/g),
    `
    CensusCounts Decision HandlerDecision Clock ControlPlane ControlPlaneOptions InvocationContext Logger Metrics
    OctokitStub`,
  ],
  [
    'package entry points',
    [...Object.keys(manifest.exports), ...Object.keys(manifest.bin)],
    '. ./idle-confirmation ./lambda ./testing ./*.zip ./package.json runnerctl',
  ],
  [
    'Lambda handlers',
    Object.keys(lambda),
    `
    adjustPool jobEventHandler jobRetryCheck reconcileHandler scaleDownHandler scaleUpHandler ssmHousekeeper
    archiveHandler bakeHandler instanceEventHandler removedPoolsHandler runnerReleaseHandler scaleSetHandler webhookHandler`,
  ],
  [
    'settings',
    SETTING_NAMES,
    `
    BAKE_DEPLOYMENT BAKE_IMAGE_TAGS BAKE_RECIPE BAKING_ENVIRONMENTS
    ENABLE_SPOT_RERUN ENABLE_STANDBY STANDBY_MAX_AGE_MINUTES INSTANCE_EVENT_ENVIRONMENTS SPOT_RECLAIMS_BEFORE_ON_DEMAND
    AMI_ID_SSM_PARAMETER_NAME COMPUTE_PROVIDER_TYPE DISABLE_RUNNER_AUTOUPDATE DRY_RUN ENABLE_EPHEMERAL_RUNNERS
    ENABLE_JIT_CONFIG ENABLE_JOB_QUEUED_CHECK ENABLE_METRICS ENABLE_METRIC_GITHUB_APP_RATE_LIMIT
    ENABLE_METRIC_JOB_RETRY ENABLE_ON_DEMAND_FAILOVER_FOR_ERRORS ENABLE_ORGANIZATION_RUNNERS
    ENVIRONMENT GHES_URL GITHUB_POINTS_PER_MINUTE GITHUB_QUOTA_RESERVE GITHUB_SCAN_MAX_REQUESTS INCLUDE_BUSY_RUNNERS
    INSTANCE_ALLOCATION_STRATEGY INSTANCE_MAX_SPOT_PRICE INSTANCE_TARGET_CAPACITY_TYPE INSTANCE_TYPES
    INSTANCE_TYPE_PRIORITIES JOB_EVENT_ENVIRONMENTS JOB_QUEUE_SCALE_UP_URL JOB_RETRY_CONFIG LAUNCH_TEMPLATE_NAME
    METRICS_DEPLOYMENT
    LOG_LEVEL MINIMUM_RUNNING_TIME_IN_MINUTES PARAMETER_GITHUB_APP_ID_NAME PARAMETER_GITHUB_APP_INSTALLATION_ID_NAME
    PARAMETER_GITHUB_APP_KEY_BASE64_NAME PARAMETER_GITHUB_APP_WEBHOOK_SECRET PARAMETER_RUNNER_POOLS_NAME
    POWERTOOLS_LOGGER_LOG_EVENT POWERTOOLS_METRICS_NAMESPACE POWERTOOLS_SERVICE_NAME POWERTOOLS_TRACE_ENABLED
    QUEUE_SELECTION_STRATEGY RECONCILE_LAUNCHES_PER_JOB RECONCILE_MIN_QUEUED_SECONDS RECONCILE_REDELIVER_WEBHOOKS
    REPOSITORY_ALLOW_LIST RUNNERS_MAXIMUM_COUNT RUNNER_BOOT_TIME_IN_MINUTES RUNNER_GROUP_NAME RUNNER_LABELS
    RUNNER_NAME_PREFIX RUNNER_OWNER RUNNER_POOLS SCALE_DOWN_CONFIG SCALE_DOWN_HUNG_GRACE_MINUTES
    SCALE_DOWN_IDLE_CONFIRMATION_SECONDS SCALE_DOWN_JOB_CHECK SCALE_DOWN_MAX_AGE_MINUTES SCALE_DOWN_MAX_TERMINATIONS
    SCALE_ERRORS SCALE_UP_EARLY_RETURN_QUEUE_URL SCALE_UP_FOLLOW_DISPLACED_JOBS SCALE_UP_LABELS_CHECKED_BY_ITEM
    SCALE_UP_MAX_LAUNCHES_PER_JOB SCALE_UP_MAX_WAIT_SECONDS
    SCALE_UP_WAITED_CHECK SSM_CLEANUP_CONFIG SSM_PARAMETER_STORE_TAGS SSM_TOKEN_PATH SSM_WRITES_PER_SECOND
    PARAMETER_RUNNER_RELEASE_NAME RUNNER_RELEASES_URL RUNNER_RELEASE_VERSION
    LEDGER_TABLE PARAMETER_REPOSITORY_ALLOW_LIST_NAMES
    PARAMETER_GITHUB_TOKEN_NAME RUNNER_ENTERPRISE
    PARAMETER_GITHUB_APPS_MANIFEST_NAME RUNNER_CONFIG_STORAGE_PROVIDER SSM_PARAMETER_STORE_MAX_WRITES_PER_SECOND
    SSM_TOKEN_TTL_SECONDS SUBNET_IDS USER_AGENT USE_DEDICATED_HOST`,
  ],
  [
    'scale-down reasons',
    Object.keys(SWEEP_REASONS),
    `
    booting busy busy-on-deregister bypassed changed-meanwhile deregistration-failed drained hung hung-pending
    hung-suspected idle idle-reserve job-arriving job-check-failed job-running max-age minimum-running-time no-owner offline
    orphan orphan-pending orphan-suspected out-of-time reading-failed tagging-failed termination-cap
    retirement-pending retirement-refused retirement-requested retirement-withdrawn
    standby-claimed standby-claims-unknown standby-never-started standby-preparing standby-ready standby-released
    standby-stuck warm-reserve presumed-busy spot-warned too-young
    shutting-down stopped termination-failed window-open window-started`,
  ],
  [
    'scale-down census categories',
    SWEEP_CATEGORIES,
    `
    booting busy failed idle-deferred kept postponed suspect terminated unknown would-terminate`,
  ],
  [
    'scale-up reasons',
    Object.keys(DISPATCH_REASONS),
    `
    at-maximum displaced-job displaced-unknown duplicate follow-up-failed github-unavailable boot-test class-short held-by-github runner-coming
    scale-set-job set-count-doubted set-outdated set-served set-short
    invalid-label job-finished job-missing job-queued job-started job-unknown launch-cap launch-failed
    launches-paused malformed no-capacity out-of-time overdue registration-failed run-finished slots-unknown
    job-held launch-in-progress launch-limit pool-paused registration-limited repository-not-in-group token-writes-limited unchecked unsupported-event user-repository`,
  ],
  [
    'reconciler reasons',
    Object.keys(RECONCILE_REASONS),
    `
    dispatch-waiting no-longer-queued runner-coming send-failed stranded
    held-by-github hold-probe launch-limit not-ready pausing pool-paused supply-unknown too-recent turn-came`,
  ],
  [
    'bake reasons',
    Object.keys(BAKE_REASONS),
    `
    bake-due bake-failed bake-given-up bake-imaging bake-installed bake-installing bake-leftover bake-superseded
    bake-waiting image-gone image-good image-made image-on-trial image-outdated image-rejected image-replaced pool-paused`,
  ],
  ['scale-set reasons', Object.keys(SET_REASONS), 'listen-failed listened pool-paused session-taken'],
  [
    'tags',
    Object.values(TAG),
    `
    ghr:Application ghr:Owner ghr:Type ghr:bypass-removal ghr:created_by ghr:dispatch ghr:environment
    ghr:github_runner_id ghr:idle_detected_at ghr:launch_id ghr:label_set ghr:kept_until ghr:standby ghr:standby_claimed_at ghr:launched_for ghr:offline_busy_detected_at ghr:orphan
    ghr:orphan_detected_at ghr:runner_labels ghr:runner_name_prefix ghr:started_job: ghr:trace_id
    ghr:agent ghr:drain ghr:retire ghr:retire_refused ghr:usage
    ghr:bake ghr:bake_deployment ghr:bake_pool ghr:sealed ghr:beyond_scan_at ghr:refusing_since ghr:spot_warned_at`,
  ],
  [
    'runnerctl commands',
    commands.map((command) => command.name()),
    'doctor drain empty explain history package pause report resume setup simulate status',
  ],
  [
    'flags of status',
    flagsOf('status'),
    '--env-file --function --instances --job-lookup --json --no-job-lookup --prefix --profile --region',
  ],
  ['flags of explain', flagsOf('explain'), '--env-file --function --json --no-job-lookup --prefix --profile --region'],
  ['flags of pause', flagsOf('pause'), '--all --dry-run --json --note --prefix --profile --region'],
  ['flags of resume', flagsOf('resume'), '--all --dry-run --json --prefix --profile --region'],
  [
    'flags of drain',
    flagsOf('drain'),
    '--all --before --cancel --dry-run --env-file --function --json --prefix --profile --region --wait-seconds',
  ],
  [
    'flags of doctor',
    flagsOf('doctor'),
    `
    --env-file --function --json --no-iam --owner --prefix --profile --region --sweep-minutes --boot --wait-seconds`,
  ],
  [
    'flags of setup',
    flagsOf('setup'),
    '--json --kms-key-id --org --overwrite --port --prefix --profile --region --wait-seconds --webhook-url',
  ],
  [
    'flags of report',
    flagsOf('report'),
    '--csv --env-file --function --hourly-rate --html --json --month --prefix --profile --region --since --until',
  ],
  ['flags of package', flagsOf('package'), '--from --json --output --set -o'],
  [
    'flags of simulate',
    flagsOf('simulate'),
    '--boot-seconds --flag-lag-rate --hourly-rate --stale-flag-rate --sweep-minutes --compare --html --jobs --json --label --list --seed --set --ticks --target-wait --percentile --time-zone --no-standby --standby-start-seconds --disk-gb --disk-rate',
  ],
  [
    'exit codes',
    Object.entries(EXIT).map((entry) => entry.join('=')),
    'bug=70 findings=1 notInFleet=4 ok=0 unreachable=3 usage=2',
  ],
  [
    'scenarios',
    Object.keys(SCENARIOS),
    `
    busy-day cancelled-burst chaos flipping-flag held-matrix idle-organization lagging-flag large-fleet late-loss
    parallel-scale-up quiet-repositories stale-dispatches stolen-runner stuck-flag`,
  ],
  [
    'Terraform variables',
    declaredIn('terraform', 'variable'),
    `
    function_sizes instance_events runner_release
    alarms ghes_url github_apps github_budget job_events lambda_vpc lambda_zip ledger log_level log_retention_days
    metrics_namespace parameter_key_arn permissions_boundary_arn pool_selection prefix reconciler
    github_token_parameter repository_allow_list runner_config ssm_writes_per_second tags tracing webhook_secret_parameter`,
  ],
  [
    'Terraform outputs',
    declaredIn('terraform', 'output'),
    'alarm_names alarm_topic_arn dashboard_name function_names ledger_table_name pools token_path_format webhook_url',
  ],
  [
    'runner_config fields',
    namesIn(
      read('terraform/modules/inputs/runner-config.tf'),
      /^ {4}(\w+) += (?:optional|object|list|map|string|number|bool)\b/gm,
    ),
    `
    allocation_strategy ami_id_parameter boot_time_minutes capacity_type check_every_job dedicated_host
    reclaims_before_on_demand scale_up_follow_displaced scale_up_waited_check
    disable_runner_autoupdate dispatch_delay_seconds dynamic_labels enterprise ephemeral idle_config instance_type_priorities
    instance_types jit_config job_retry label_match label_matchers labels launch_template max_spot_price
    maximum_count minimum_running_time_minutes on_demand_failover_errors organization_runners priority runner_group
    runner_name_prefix runner_role_arn scale_down_dry_run scale_down_hung_grace_minutes
    scale_down_idle_confirmation_seconds scale_down_interval_minutes scale_down_job_check scale_down_max_age_minutes
    scale_down_max_terminations scale_up_max_launches_per_job scale_up_max_wait_seconds subnet_ids token_path
    scale_set volume_key_arns warm_pool
    agent architecture disk_gb docker image_id os post_install pre_install security_group_ids sudo
    bake build_tools local_disks pre_start proxy public_ip session_manager tags`,
  ],
  [
    'add-on variables',
    declaredIn('terraform/modules/add-on', 'variable'),
    `
    job_denials
    alarms dead_letter_queue_names environments event_bus_name github_quota_reserve handler_metrics lambda_zip ledger
    instance_events log_level
    log_retention_days metrics_namespace permissions_boundary_arn prefix runner_directory tags`,
  ],
  [
    'add-on outputs',
    declaredIn('terraform/modules/add-on', 'output'),
    'agent_install_script agent_policy_json alarm_names alarm_topic_arn dashboard_name function_name ledger_policy_json ledger_table_name',
  ],
])('keeps the %s', (_, actual, promised) => {
  expect(new Set(actual)).toEqual(new Set(promised.trim().split(/\s+/)));
});
