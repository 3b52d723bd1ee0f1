// GitHub has no list of an account's unfinished jobs, so a scan reads each repository. This checks that its budget suffices.
import { PAGE_SIZE } from '../../fleet/ports.js';
import { areAllScaleSets } from '../../fleet/pools.js';
import { JobScan } from '../../observe/job-scan.js';
import { isAllowed } from '../../routing/route.js';
import { attempt, failed } from '../../runtime/failure.js';
import { allowListLoader } from '../../settings/load-pools.js';
import { ownerTypesOf } from '../deployment/app-rights.js';
import { formatNumber } from '../format.js';
import { checkEach, inAMinute, only, type Examination, type ValidHandler } from './examination.js';
import { findingsOf, type Finding } from './finding.js';
import type { WorkingApp } from './github.js';

const { ok, warn, skip } = findingsOf('scan');

const RAISE =
  'Raise GITHUB_SCAN_MAX_REQUESTS as far as the hourly quota allows, or install the App only on the repositories that use these runners.';

export async function checkScans(
  { aws, handlers, routes }: Examination,
  { services, accounts }: WorkingApp,
): Promise<Finding[]> {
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
    const requestsToList = Math.ceil(listed.names.length / PAGE_SIZE);
    const checked = await checkEach(scanners, async (scanner) => {
      const scan = scanWith(scanner.settings.scanMaxRequests - requestsToList);
      const isReconciler = scanner.name === 'reconcileHandler';
      const allowList = isReconciler ? await attempt(allowListLoader(aws, scanner.settings)(inAMinute())) : [];
      const count = listed.names.filter((name) => failed(allowList) || isAllowed(allowList, name)).length;
      const reach = Math.max(0, scan.affordableRepositories);
      const summary = `${isReconciler ? 'the reconciler' : 'the job check'} can scan ${formatNumber(reach)} repositories, and ${account} has ${listed.complete ? '' : 'at least '}${formatNumber(count)}`;
      if (listed.complete && count <= reach) return [ok(summary)];
      const consequence = isReconciler
        ? 'they take turns, so a job whose webhook was lost waits longer'
        : 'an idle runner is therefore kept for 30 minutes';
      return [warn(`${summary}: ${consequence}`, RAISE)];
    });
    findings.push(...checked);
  }
  return findings;
}
