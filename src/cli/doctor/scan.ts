// GitHub has no list of an account's unfinished jobs, so a scan reads each repository. This checks that its budget suffices.
import { PAGE_SIZE } from '../../fleet/ports.js';
import { areAllScaleSets } from '../../fleet/pools.js';
import { JobScan } from '../../observe/job-scan.js';
import { SCAN_BUDGET } from '../../reconcile/repair.js';
import { isAllowed } from '../../routing/route.js';
import { attempt, failed } from '../../runtime/failure.js';
import { allowListLoader } from '../../settings/load-pools.js';
import { ownerTypesOf } from '../deployment/app-rights.js';
import { formatNumber } from '../format.js';
import { checkEach, environmentsOf, inAMinute, only, type Examination, type ValidHandler } from './examination.js';
import { findingsOf, type Finding } from './finding.js';
import type { WorkingApp } from './github.js';

const { ok, warn, skip } = findingsOf('scan');

const RAISE =
  'Raise GITHUB_SCAN_MAX_REQUESTS as far as the hourly quota allows, or install the App only on the repositories that use these runners.';
const REDELIVER = 'Let the reconciler redeliver webhooks, or narrow repository_allow_list.';

/** For a job check that cannot scan everything. It need not, where events tell it which job is on each runner. */
export function describeShortReach(
  { handlers, routes }: Examination,
  { settings }: ValidHandler<'scaleDownHandler'>,
  summary: string,
  fix: string,
): Finding {
  const recorders = only(handlers, 'webhookHandler', 'jobEventHandler', 'scaleSetHandler');
  return recorders.some((handler) => environmentsOf(handler, routes).includes(settings.environment))
    ? ok(`${summary}; job events name each runner's job, and an idle runner is kept for 30 minutes`)
    : warn(`${summary}: an idle runner is therefore kept for 30 minutes`, fix);
}

export async function checkScans(examination: Examination, { services, accounts }: WorkingApp): Promise<Finding[]> {
  const { aws, handlers, routes } = examination;
  function scansWholeAccounts({ settings }: ValidHandler<'scaleDownHandler'>): boolean {
    const types = ownerTypesOf(handlers.filter((other) => other.settings.environment === settings.environment));
    return settings.jobCheck && (types.length === 0 || types.includes('Org'));
  }
  const scanners = [
    ...only(handlers, 'scaleDownHandler').filter(scansWholeAccounts),
    // It scans for no scale set's jobs.
    ...(areAllScaleSets(routes) ? [] : only(handlers, 'reconcileHandler')),
  ];
  if (scanners.length === 0) return [];
  const scanWith = (scanMaxRequests: number) =>
    new JobScan(services.jobs, { scanMaxRequests, quotaReserve: 0 }, inAMinute());

  const findings: Finding[] = [];
  for (const account of accounts) {
    const listed = await attempt(
      scanWith(Math.max(...scanners.map(({ settings }) => settings.scanMaxRequests))).repositories(account),
    );
    if (failed(listed)) {
      findings.push(skip(`could not count the repositories of ${account}: ${listed.message}`, 'Try again.'));
      continue;
    }
    const has = (count: number) => `${account} has ${listed.complete ? '' : 'at least '}${formatNumber(count)}`;
    const requestsToList = Math.ceil(listed.names.length / PAGE_SIZE);
    const checked = await checkEach(scanners, async (scanner) => {
      if (scanner.name === 'reconcileHandler') {
        const allowList = await attempt(allowListLoader(aws, scanner.settings)(inAMinute()));
        const count = listed.names.filter((name) => failed(allowList) || isAllowed(allowList, name)).length;
        // Its round goes on from one run to the next, at one request for each quiet repository.
        const reach = SCAN_BUDGET.perHour - requestsToList;
        const summary = `the reconciler can scan ${formatNumber(reach)} repositories an hour, and ${has(count)}`;
        if (count <= reach) return [ok(summary)];
        return scanner.settings.redeliverWebhooks
          ? [ok(`${summary}; a failed webhook is sent again without a scan`)]
          : [warn(`${summary}: a job whose webhook was lost can wait for over an hour`, REDELIVER)];
      }
      const reach = Math.max(0, scanWith(scanner.settings.scanMaxRequests - requestsToList).affordableRepositories);
      const summary = `the job check can scan ${formatNumber(reach)} repositories, and ${has(listed.names.length)}`;
      if (listed.complete && listed.names.length <= reach) return [ok(summary)];
      return [describeShortReach(examination, scanner, summary, RAISE)];
    });
    findings.push(...checked);
  }
  return findings;
}
