// The entry point of the zip, and `ec2-runner-control-plane/lambda` for those who bundle a function of their own.
import { pathToFileURL } from 'node:url';
import { createControlPlane, type InvocationContext } from './wiring/control-plane.js';
import { defaultClients } from './wiring/default-clients.js';
import { HANDLERS, type EventFor, type HandlerName, type ResultFor } from './wiring/handlers.js';
import { defaultDynamoDbClient } from './wiring/ledger-table.js';
import { reportCrash } from './report/reporter.js';
import { jsonLogger } from './report/powertools.js';
import { layer, packagedSettings, processEnvironment, respellForPowertools } from './settings/environment.js';
import { readObservability } from './settings/handlers.js';
import { findOverrides } from './settings/overrides.js';
import type { Environment } from './settings/parse.js';

function startLogging(settings: Environment) {
  const observability = readObservability(settings);
  respellForPowertools(observability);
  return { observability, logger: jsonLogger(observability) };
}

async function start() {
  // A user's bundler may turn this module into CommonJS, where `import.meta` is empty.
  const packaged = packagedSettings(import.meta.url ?? pathToFileURL(__filename).href);
  const settings = layer(packaged, processEnvironment());
  // These are found first, because starting the logger rewrites one variable of the environment.
  const overrides = findOverrides(packaged, processEnvironment());
  const { observability, logger } = startLogging(settings);
  for (const { variable, message } of overrides) logger.warn(message, { variable });
  const clients = { ...defaultClients(), dynamodb: settings.LEDGER_TABLE ? await defaultDynamoDbClient() : undefined };
  const tracing = observability.tracing
    ? (await import('./wiring/tracing.js')).startTracing(observability.serviceName, clients)
    : undefined;
  const plane = createControlPlane({ settings, ...clients, logger, traceId: tracing?.traceId });
  return { plane, logger, tracing, logEvent: observability.logEvent };
}

let container: ReturnType<typeof start> | undefined;

function entryPoint<Name extends HandlerName>(name: Name) {
  return async (
    event: EventFor<Name>,
    context: InvocationContext & { awsRequestId?: string },
  ): Promise<ResultFor<Name>> => {
    const { plane, logger, tracing, logEvent } = await (container ??= start()).catch((error: unknown) => {
      reportCrash(startLogging(processEnvironment()).logger, HANDLERS[name].report.census, error);
      throw error;
    });
    logger.appendKeys({ function_request_id: context.awsRequestId });
    // A webhook request is unverified input at this point, and carries a signature.
    if (logEvent && name !== 'webhookHandler') logger.info('invocation event', { event });
    const run = () => plane[name](event, context);
    return tracing ? tracing.trace(name, run) : run();
  };
}

export const scaleDownHandler = entryPoint('scaleDownHandler');
export const scaleUpHandler = entryPoint('scaleUpHandler');
export const adjustPool = entryPoint('adjustPool');
export const jobRetryCheck = entryPoint('jobRetryCheck');
export const ssmHousekeeper = entryPoint('ssmHousekeeper');
export const jobEventHandler = entryPoint('jobEventHandler');
export const webhookHandler = entryPoint('webhookHandler');
export const reconcileHandler = entryPoint('reconcileHandler');
export const scaleSetHandler = entryPoint('scaleSetHandler');
export const instanceEventHandler = entryPoint('instanceEventHandler');
export const runnerReleaseHandler = entryPoint('runnerReleaseHandler');
export const archiveHandler = entryPoint('archiveHandler');
export const removedPoolsHandler = entryPoint('removedPoolsHandler');
export const bakeHandler = entryPoint('bakeHandler');
