import type { ParameterPage, Services } from '../fleet/ports.js';
import { reportCensus, type Census } from '../runtime/census.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { toIsoTime } from '../runtime/iso-time.js';
import type { HousekeeperSettings } from '../settings/handlers.js';

const CATEGORIES = ['deleted', 'would-delete', 'recent', 'postponed', 'failed'] as const;
type Category = (typeof CATEGORIES)[number];

export const HOUSEKEEPER_CENSUS = { noun: 'token(s)', metricPrefix: 'Housekeeper', categories: CATEGORIES };

export interface HousekeeperReport {
  census: Census<Category>;
  failure?: string;
}

export function createHousekeeper(
  services: Services<'parameters'>,
  settings: HousekeeperSettings,
): (deadline: Deadline) => Promise<HousekeeperReport> {
  const { parameters, clock, log } = services;
  const { tokenPath, minimumAgeMs } = settings.cleanup;
  const dryRun = settings.dryRun || settings.cleanup.dryRun;
  const isDirectChild = (name: string) => name.slice(0, name.lastIndexOf('/')) === tokenPath;

  async function clean({ name, modifiedAt }: ParameterPage['items'][number], deadline: Deadline): Promise<Category> {
    if (!(clock.now() - modifiedAt > minimumAgeMs)) return 'recent';
    const fields = { parameter: name, reason: 'stale-token', modifiedAt: toIsoTime(modifiedAt) };
    const result = dryRun ? undefined : await attempt(parameters.delete(name, deadline));
    if (failed(result) && result.kind !== 'not-found') {
      // A call that the deadline cut short is no fault.
      if (result.kind === 'deadline' || deadline.expired) return 'postponed';
      log.warn(`could not delete ${name}`, { ...fields, error: result.message });
      return 'failed';
    }
    log.info(`${dryRun ? 'would delete' : 'deleted'} ${name}`, fields);
    return dryRun ? 'would-delete' : 'deleted';
  }

  // Page by page, because listing a large backlog first would use up the invocation.
  return async (deadline) => {
    const outcomes: Category[] = [];
    let failure: string | undefined;
    let next: string | undefined;
    do {
      const page = await attempt(parameters.list(tokenPath, next, deadline));
      if (failed(page)) {
        const ranOutOfTime = outcomes.length > 0 && (page.kind === 'deadline' || deadline.expired);
        if (!ranOutOfTime) failure = `could not list ${tokenPath}: ${page.message}`;
        break;
      }
      const tokens = page.items.filter(({ name }) => isDirectChild(name));
      outcomes.push(...(await mapConcurrently(tokens, (token) => clean(token, deadline))));
      next = page.next;
    } while (next !== undefined && !outcomes.includes('postponed'));

    if (next !== undefined) log.info('more tokens are left for the next run', { tokenPath });
    const census = reportCensus(services, { ...settings, dryRun }, HOUSEKEEPER_CENSUS, outcomes);
    if (census.failed > 0 && census.deleted === 0)
      failure ??= `could not delete any of ${census.failed} stale token(s)`;
    return { census, failure };
  };
}
