import { connectAll, connectAws, type Clients } from './connect.js';
import type { QueueEvent } from './fleet/dispatch.js';
import type { Services } from './fleet/ports.js';
import { failWithoutReport } from './handler-failure.js';
import { createHousekeeper } from './housekeeper/housekeeper.js';
import { createJobEvents, type BusEvent } from './job-events/job-events.js';
import { createJobRetry } from './job-retry/job-retry.js';
import { createPool, type PoolEvent } from './pool/pool.js';
import { createReconcile } from './reconcile/reconcile.js';
import { SECOND_MS, systemClock, type Clock } from './runtime/clock.js';
import { Deadline } from './runtime/deadline.js';
import type { Logger, Metrics, Runtime } from './runtime/runtime.js';
import { createScaleDown } from './scale-down/scale-down.js';
import { createScaleUp } from './scale-up/scale-up.js';
import {
  HANDLER_SETTINGS,
  readObservability,
  type CommonSettings,
  type GitHubSettings,
  type HandlerName,
  type SettingsFor,
} from './settings/handlers.js';
import type { Environment } from './settings/parse.js';
import type { HttpRequest, HttpResponse } from './webhook/request.js';
import { createWebhook } from './webhook/webhook.js';

const REPORT_MS = SECOND_MS;

export interface ControlPlaneOptions extends Clients {
  /** The variables of the settings reference, by name. Each handler reads its own on its first call. */
  settings: Environment;
  clock?: Clock;
  /** The default writes JSON lines to stdout. */
  logger?: Logger;
  /** The default writes CloudWatch's embedded metric format to stdout. */
  metrics?: Metrics;
  /** The X-Ray root id with which to tag new instances. */
  traceId?: () => string | undefined;
}

/** Lambda's context fits. */
export interface InvocationContext {
  getRemainingTimeInMillis(): number;
}

export type Handler<Event, Result> = (event: Event, context: InvocationContext) => Promise<Result>;

/** `evaluated`, and counts by category that add up to it. */
export type CensusCounts = Record<string, number>;

/** A handler that could not do its job rejects, after it has logged its census. */
export interface ControlPlane {
  scaleDownHandler: Handler<unknown, CensusCounts>;
  scaleUpHandler: Handler<QueueEvent, { batchItemFailures: { itemIdentifier: string }[] }>;
  adjustPool: Handler<PoolEvent, CensusCounts>;
  jobRetryCheck: Handler<QueueEvent, CensusCounts>;
  ssmHousekeeper: Handler<unknown, CensusCounts>;
  jobEventHandler: Handler<BusEvent, { reason: string }>;
  webhookHandler: Handler<HttpRequest, HttpResponse>;
  reconcileHandler: Handler<unknown, CensusCounts>;
}

type UseCase<Event, Report> = (event: Event, deadline: Deadline) => Promise<Report>;

const ignoringEvent =
  <Report>(run: (deadline: Deadline) => Promise<Report>): UseCase<unknown, Report> =>
  (_, deadline) =>
    run(deadline);

const censusOf = ({ census }: { census: CensusCounts }) => census;

/** Powertools is loaded only if it is needed, because importing it sets AWS_SDK_UA_APP_ID for the whole process. */
async function runtimeOf({
  settings,
  clock = systemClock,
  logger,
  metrics,
  traceId,
}: ControlPlaneOptions): Promise<Runtime> {
  const powertools = () => import('./runtime/powertools.js');
  const observability = readObservability(settings);
  return {
    clock,
    random: Math.random,
    log: logger ?? (await powertools()).jsonLogger(observability),
    metrics: metrics ?? (await powertools()).emfMetrics(observability),
    traceId,
  };
}

/** Makes no call. Keep the result between invocations: it holds the tokens, the ETags and the request budgets. */
export function createControlPlane(options: ControlPlaneOptions): ControlPlane {
  let sharedRuntime: Promise<Runtime> | undefined;

  function handler<Name extends HandlerName, Event, Report extends object, Result>(
    name: Name,
    build: (settings: SettingsFor<Name>, runtime: Runtime) => UseCase<Event, Report>,
    resultOf: (report: Report) => Result,
  ): Handler<Event, Result> {
    let run: UseCase<Event, Report> | undefined;
    return async (event, context) => {
      const runtime = await (sharedRuntime ??= runtimeOf(options));
      let report: Report;
      try {
        const deadline = new Deadline(runtime.clock, context.getRemainingTimeInMillis()).sparing(REPORT_MS);
        run ??= build(HANDLER_SETTINGS[name].read(options.settings) as SettingsFor<Name>, runtime);
        report = await run(event, deadline);
      } catch (error) {
        failWithoutReport(runtime.log, name, error);
      }
      const { failure } = report as { failure?: string };
      if (!failure) return resultOf(report);
      runtime.log.error(failure, {});
      throw new Error(failure);
    };
  }

  const withGitHub =
    <Settings extends CommonSettings & GitHubSettings, Event, Report>(
      create: (services: Services, settings: Settings) => UseCase<Event, Report>,
    ) =>
    (settings: Settings, runtime: Runtime): UseCase<Event, Report> => {
      const services = connectAll(options, runtime, settings);
      const run = create(services, settings);
      return (event, deadline) =>
        run(event, deadline).finally(() => publishQuotas(runtime, settings, services.github.quotas()));
    };
  const withAws =
    <Settings extends CommonSettings, Event, Report>(
      create: (services: ReturnType<typeof connectAws>, settings: Settings) => UseCase<Event, Report>,
    ) =>
    (settings: Settings, runtime: Runtime) =>
      create(connectAws(options, runtime, settings), settings);

  return {
    scaleDownHandler: handler(
      'scaleDownHandler',
      withGitHub((services, settings) => ignoringEvent(createScaleDown(services, settings))),
      censusOf,
    ),
    scaleUpHandler: handler('scaleUpHandler', withGitHub(createScaleUp), ({ batchItemFailures }) => ({
      batchItemFailures,
    })),
    adjustPool: handler('adjustPool', withGitHub(createPool), censusOf),
    jobRetryCheck: handler('jobRetryCheck', withGitHub(createJobRetry), censusOf),
    ssmHousekeeper: handler(
      'ssmHousekeeper',
      withAws((services, settings) => ignoringEvent(createHousekeeper(services, settings))),
      censusOf,
    ),
    jobEventHandler: handler('jobEventHandler', withAws(createJobEvents), (result) => result),
    webhookHandler: handler('webhookHandler', withAws(createWebhook), (response) => response),
    reconcileHandler: handler(
      'reconcileHandler',
      withGitHub((services, settings) => ignoringEvent(createReconcile(services, settings))),
      censusOf,
    ),
  };
}

function publishQuotas(
  { metrics }: Runtime,
  settings: CommonSettings & GitHubSettings,
  quotas: { appId: string; remaining: number }[],
): void {
  if (quotas.length === 0 || !(settings.metrics || settings.rateLimitMetric)) return;
  for (const { appId, remaining } of quotas)
    metrics.publish({ GitHubAppRateLimitRemaining: remaining }, { AppId: appId });
  if (!settings.metrics) return;
  // Terraform cannot name the App id in an alarm, because the id is in SSM.
  const lowest = Math.min(...quotas.map(({ remaining }) => remaining));
  metrics.publish({ GitHubQuotaRemaining: lowest }, { Environment: settings.environment });
}
