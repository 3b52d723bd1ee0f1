import { HOUSEKEEPER_CENSUS } from './housekeeper/housekeeper.js';
import { RETRY_CENSUS } from './job-retry/job-retry.js';
import { POOL_CENSUS } from './pool/pool.js';
import { RECONCILE_CENSUS } from './reconcile/reconcile.js';
import { logCensus, type CensusForm } from './runtime/census.js';
import { messageOf } from './runtime/failure.js';
import type { Logger } from './runtime/runtime.js';
import { SWEEP_CENSUS } from './scale-down/report.js';
import { DISPATCH_CENSUS } from './scale-up/report.js';
import type { HandlerName } from './settings/handlers.js';

const CENSUS_FORMS: Partial<Record<HandlerName, CensusForm<string>>> = {
  scaleDownHandler: SWEEP_CENSUS,
  scaleUpHandler: DISPATCH_CENSUS,
  adjustPool: POOL_CENSUS,
  jobRetryCheck: RETRY_CENSUS,
  ssmHousekeeper: HOUSEKEEPER_CENSUS,
  reconcileHandler: RECONCILE_CENSUS,
};

/** For an invocation that fails before its use case has reported: it still owes its census. */
export function failWithoutReport(log: Logger, handler: HandlerName, error: unknown): never {
  const form = CENSUS_FORMS[handler];
  if (form) logCensus(log, form, []);
  log.error(messageOf(error), { stack: error instanceof Error ? error.stack : undefined });
  throw error;
}
