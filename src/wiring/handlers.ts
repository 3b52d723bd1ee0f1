// The table of handlers. Lambda, the library, the CLI, the simulator and the tests all start from it.
import { ARCHIVE_REPORT, createArchive } from '../archive/archive.js';
import { createBake } from '../bake/bake.js';
import { BAKE_REPORT } from '../bake/decision.js';
import { createHousekeeper, HOUSEKEEPER_REPORT } from '../housekeeper/housekeeper.js';
import { INSTANCE_EVENT_REPORT } from '../instance-events/decision.js';
import { createInstanceEvents } from '../instance-events/instance-events.js';
import { createJobEvents, JOB_EVENT_REPORT } from '../job-events/job-events.js';
import { createJobRetry, JOB_RETRY_REPORT } from '../job-retry/job-retry.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { createReconcile } from '../reconcile/reconcile.js';
import { RECONCILE_REPORT } from '../reconcile/report.js';
import type { CensusCounts, Report, ReportFormat } from '../report/decision.js';
import { createRunnerRelease, RUNNER_RELEASE_REPORT } from '../runner-release/runner-release.js';
import type { Deadline } from '../runtime/deadline.js';
import { SCALE_DOWN_REPORT } from '../scale-down/report.js';
import { createScaleDown } from '../scale-down/scale-down.js';
import { SCALE_SET_REPORT } from '../scale-sets/report.js';
import { createScaleSets } from '../scale-sets/scale-sets.js';
import { SCALE_UP_REPORT } from '../scale-up/report.js';
import { createScaleUp } from '../scale-up/scale-up.js';
import * as settings from '../settings/handlers.js';
import type { Environment, Variables } from '../settings/parse.js';
import { WARM_POOL_REPORT } from '../warm-pool/report.js';
import { createWarmPool } from '../warm-pool/warm-pool.js';
import { createWebhook, WEBHOOK_REPORT } from '../webhook/webhook.js';
import { createRemovedPools, REMOVED_POOLS_REPORT } from './removed-pools.js';

export interface HandlerDefinition<Settings, Event, Detailed, Reason extends string, Result> {
  /** What the docs and the CLI call it. */
  title: string;
  settings: { variables: Variables; read(environment: Environment): Settings };
  /** Called once for each container. What it returns is called for each invocation. */
  create(
    services: LedgerServices,
    settings: Settings,
  ): (event: Event, deadline: Deadline) => Promise<Report<Detailed, Result>>;
  report: ReportFormat<Detailed, Reason>;
}

const define = <Settings extends settings.CommonSettings, Event, Detailed, Reason extends string, Result>(
  definition: HandlerDefinition<Settings, Event, Detailed, Reason, Result>,
) => definition;

/** By the name that Lambda is given. */
export const HANDLERS = {
  scaleDownHandler: define({
    title: 'scale-down',
    settings: settings.scaleDown,
    create: createScaleDown,
    report: SCALE_DOWN_REPORT,
  }),
  scaleUpHandler: define({
    title: 'scale-up',
    settings: settings.scaleUp,
    create: createScaleUp,
    report: SCALE_UP_REPORT,
  }),
  adjustPool: define({
    title: 'warm pool',
    settings: settings.warmPool,
    create: createWarmPool,
    report: WARM_POOL_REPORT,
  }),
  jobRetryCheck: define({
    title: 'job retry',
    settings: settings.jobRetry,
    create: createJobRetry,
    report: JOB_RETRY_REPORT,
  }),
  ssmHousekeeper: define({
    title: 'housekeeper',
    settings: settings.housekeeper,
    create: createHousekeeper,
    report: HOUSEKEEPER_REPORT,
  }),
  jobEventHandler: define({
    title: 'job events',
    settings: settings.jobEvents,
    create: createJobEvents,
    report: JOB_EVENT_REPORT,
  }),
  webhookHandler: define({
    title: 'webhook',
    settings: settings.webhook,
    create: createWebhook,
    report: WEBHOOK_REPORT,
  }),
  reconcileHandler: define({
    title: 'reconciler',
    settings: settings.reconcile,
    create: createReconcile,
    report: RECONCILE_REPORT,
  }),
  scaleSetHandler: define({
    title: 'scale sets',
    settings: settings.scaleSets,
    create: createScaleSets,
    report: SCALE_SET_REPORT,
  }),
  instanceEventHandler: define({
    title: 'instance events',
    settings: settings.instanceEvents,
    create: createInstanceEvents,
    report: INSTANCE_EVENT_REPORT,
  }),
  runnerReleaseHandler: define({
    title: 'runner release',
    settings: settings.runnerRelease,
    create: createRunnerRelease,
    report: RUNNER_RELEASE_REPORT,
  }),
  archiveHandler: define({
    title: 'archive',
    settings: settings.archive,
    create: createArchive,
    report: ARCHIVE_REPORT,
  }),
  removedPoolsHandler: define({
    title: 'removed pools',
    settings: settings.removedPools,
    create: createRemovedPools,
    report: REMOVED_POOLS_REPORT,
  }),
  bakeHandler: define({
    title: 'bake',
    settings: settings.bake,
    create: createBake,
    report: BAKE_REPORT,
  }),
};

export type HandlerName = keyof typeof HANDLERS;

export const HANDLER_NAMES = Object.keys(HANDLERS) as HandlerName[];

type Invoke<Name extends HandlerName> = ReturnType<(typeof HANDLERS)[Name]['create']>;
type OwnResult<Name extends HandlerName> = NonNullable<Awaited<ReturnType<Invoke<Name>>>['result']>;

export type SettingsFor<Name extends HandlerName> = ReturnType<(typeof HANDLERS)[Name]['settings']['read']>;
export type EventFor<Name extends HandlerName> = Parameters<Invoke<Name>>[0];
export type DetailedFor<Name extends HandlerName> = Awaited<ReturnType<Invoke<Name>>>['decisions'][number];
export type ReasonFor<Name extends HandlerName> = ReturnType<(typeof HANDLERS)[Name]['report']['describe']>['reason'];
export type ResultFor<Name extends HandlerName> = [OwnResult<Name>] extends [never] ? CensusCounts : OwnResult<Name>;

/** Throws a `SettingsError`. */
export const readSettings = <Name extends HandlerName>(name: Name, environment: Environment): SettingsFor<Name> =>
  HANDLERS[name].settings.read(environment) as SettingsFor<Name>;
