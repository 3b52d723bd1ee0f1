import type { Decision } from '../report/decision.js';
import { reportCrash } from '../report/reporter.js';
import { systemClock, type Clock } from '../runtime/clock.js';
import { Deadline } from '../runtime/deadline.js';
import type { Logger, Metrics, Runtime } from '../runtime/runtime.js';
import { WORK_TIME } from '../runtime/time-budgets.js';
import { readObservability } from '../settings/handlers.js';
import type { Environment } from '../settings/parse.js';
import { connectHandler } from './connect-handler.js';
import type { PartialClients } from './connect.js';
import {
  HANDLER_NAMES,
  HANDLERS,
  type EventFor,
  type HandlerName,
  type ReasonFor,
  type ResultFor,
} from './handlers.js';
import type { StartedHandler } from './start.js';

/** One decision. Its `handler` tells which reason codes it can have. */
export type HandlerDecision = { [Name in HandlerName]: Decision<ReasonFor<Name>> & { handler: Name } }[HandlerName];

/** Only the clients that the handlers in use need must be given. The Octokit may be a stub. */
export interface ControlPlaneOptions extends PartialClients {
  /** The variables of the settings reference, by name. Each handler reads its own on its first call. */
  settings: Environment;
  clock?: Clock;
  /** The default writes JSON lines to stdout. */
  logger?: Logger;
  /** The default writes CloudWatch's embedded metric format to stdout. */
  metrics?: Metrics;
  /** The X-Ray root id with which to tag new instances. */
  traceId?: () => string | undefined;
  /** Called with each decision once it has been carried out and logged. If it throws, that is logged and ignored. */
  onDecision?: (decision: HandlerDecision) => unknown;
}

type OptionsWithoutClients = Omit<ControlPlaneOptions, keyof PartialClients>;

/** Lambda's context fits. */
export interface InvocationContext {
  getRemainingTimeInMillis(): number;
}

/** Every handler. One that could not do its job rejects, after it has logged its census. */
export type ControlPlane = {
  [Name in HandlerName]: (event: EventFor<Name>, context: InvocationContext) => Promise<ResultFor<Name>>;
};

/** Makes no call. Keep the result between invocations: it holds the tokens, the ETags and the request budgets. */
export function createControlPlane(options: ControlPlaneOptions): ControlPlane {
  return createHandlers(options, (name, runtime) => connectHandler(name, options, options.settings, runtime));
}

/** Builds every handler. `start` connects one to its ports, on its first invocation. */
export function createHandlers(
  options: OptionsWithoutClients,
  start: <Name extends HandlerName>(name: Name, runtime: Runtime) => Promise<StartedHandler<Name>>,
): ControlPlane {
  let sharedRuntime: Promise<Runtime> | undefined;

  function handler<Name extends HandlerName>(name: Name) {
    let started: Promise<StartedHandler<Name>> | undefined;
    return async (event: EventFor<Name>, context: InvocationContext): Promise<ResultFor<Name>> => {
      const runtime = await (sharedRuntime ??= runtimeOf(options));
      const run = async () => {
        const deadline = WORK_TIME(new Deadline(runtime.clock, context.getRemainingTimeInMillis()));
        started ??= start(name, runtime).catch((error: unknown) => {
          // The next invocation tries again, because the caller may have corrected the settings.
          started = undefined;
          throw error;
        });
        const invoke = await started;
        return invoke(event, deadline);
      };
      const { decisions, failure, result } = await run().catch((error: unknown) => {
        reportCrash(runtime.log, HANDLERS[name].report.census, error);
        throw error;
      });
      for (const decision of options.onDecision ? decisions : []) {
        await notify({ handler: name, ...decision } as HandlerDecision, options, runtime.log);
      }
      if (failure) throw new Error(failure);
      return result;
    };
  }

  return Object.fromEntries(HANDLER_NAMES.map((name) => [name, handler(name)])) as unknown as ControlPlane;
}

/** Calls `onDecision` and logs what it throws. If that failed the invocation, its batch would be delivered again. */
async function notify(decision: HandlerDecision, { onDecision }: OptionsWithoutClients, log: Logger): Promise<void> {
  try {
    await onDecision?.(decision);
  } catch (error) {
    log.error('onDecision threw', { stack: error instanceof Error ? error.stack : String(error) });
  }
}

/** Powertools is loaded only if it is needed, because importing it sets AWS_SDK_UA_APP_ID for the whole process. */
async function runtimeOf({
  settings,
  clock = systemClock,
  logger,
  metrics,
  traceId,
}: OptionsWithoutClients): Promise<Runtime> {
  const powertools = () => import('../report/powertools.js');
  const observability = readObservability(settings);
  return {
    clock,
    random: Math.random,
    log: logger ?? (await powertools()).jsonLogger(observability),
    metrics: metrics ?? (await powertools()).emfMetrics(observability),
    traceId,
  };
}
