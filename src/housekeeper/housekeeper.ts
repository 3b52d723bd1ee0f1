// Deletes the tokens that no instance came to collect.
import type { ParameterPage, Services } from '../fleet/ports.js';
import type { Report, ReportFormat } from '../report/decision.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { toIsoTime } from '../runtime/iso-time.js';
import type { HousekeeperSettings } from '../settings/handlers.js';

type Token = ParameterPage['items'][number];

const WORDING = {
  deleted: ['info', 'deleted'],
  'would-delete': ['info', 'would delete'],
  recent: ['debug', 'kept'],
  postponed: ['debug', 'had no time to delete'],
  failed: ['warn', 'could not delete'],
} as const;

export interface TokenDecision extends Token {
  category: keyof typeof WORDING;
  error?: string;
}

export const HOUSEKEEPER_REPORT: ReportFormat<TokenDecision, 'stale-token' | 'recent-token'> = {
  census: { noun: 'token(s)', metricPrefix: 'Housekeeper', categories: Object.keys(WORDING) },
  describe: ({ name, modifiedAt, category, error }) => ({
    reason: category === 'recent' ? 'recent-token' : 'stale-token',
    category,
    level: WORDING[category][0],
    message: `${WORDING[category][1]} ${name}`,
    error,
    details: { parameter: name, modifiedAt: toIsoTime(modifiedAt) },
  }),
};

export function createHousekeeper(
  { parameters, clock, log }: Services<'parameters'>,
  settings: HousekeeperSettings,
): (event: unknown, deadline: Deadline) => Promise<Report<TokenDecision>> {
  const { tokenPath, minimumAgeMs } = settings.cleanup;
  const isDirectChild = ({ name }: Token) => name.slice(0, name.lastIndexOf('/')) === tokenPath;
  const decide = (token: Token): TokenDecision => ({
    ...token,
    category: clock.now() - token.modifiedAt > minimumAgeMs ? 'would-delete' : 'recent',
  });

  async function apply(decision: TokenDecision, deadline: Deadline): Promise<TokenDecision> {
    if (decision.category !== 'would-delete') return decision;
    const result = await attempt(parameters.delete(decision.name, deadline));
    if (!failed(result) || result.kind === 'not-found') return { ...decision, category: 'deleted' };
    // A call that the deadline cut short is no fault.
    if (result.kind === 'deadline' || deadline.expired) return { ...decision, category: 'postponed' };
    return { ...decision, category: 'failed', error: result.message };
  }

  // Page by page, because listing a large backlog first would use up the invocation.
  return async (_event, deadline) => {
    const decisions: TokenDecision[] = [];
    const count = (wanted: TokenDecision['category']) => decisions.filter(({ category }) => category === wanted).length;
    let failure: string | undefined;
    let next: string | undefined;
    do {
      const page = await attempt(parameters.list(tokenPath, next, deadline));
      if (failed(page)) {
        const ranOutOfTime = decisions.length > 0 && (page.kind === 'deadline' || deadline.expired);
        if (!ranOutOfTime) failure = `could not list ${tokenPath}: ${page.message}`;
        break;
      }
      const planned = page.items.filter(isDirectChild).map(decide);
      decisions.push(...(settings.dryRun ? planned : await mapConcurrently(planned, (one) => apply(one, deadline))));
      next = page.next;
    } while (next !== undefined && count('postponed') === 0);

    if (next !== undefined) log.info('more tokens are left for the next run', { tokenPath });
    if (count('failed') > 0 && count('deleted') === 0)
      failure ??= `could not delete any of ${count('failed')} stale token(s)`;
    return { decisions, failure };
  };
}
