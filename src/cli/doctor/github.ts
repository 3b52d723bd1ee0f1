import type { connectAll } from '../../wiring/connect.js';
import { accountOf, ownerKey, type Owner } from '../../fleet/owner.js';
import { grantedPermissions } from '../../github/rights.js';
import { groupBy, mapConcurrently } from '../../runtime/collections.js';
import type { Deadline } from '../../runtime/deadline.js';
import { attempt, failed, type Failure } from '../../runtime/failure.js';
import type { GitHubSettings } from '../../settings/handlers.js';
import { formatNumber } from '../format.js';
import { findingsOf, type Finding } from './finding.js';

const { ok, fail } = findingsOf('github');
const quota = findingsOf('rate-limit');

const RUNNER_RIGHTS = {
  Org: ['organization_self_hosted_runners', 'Self-hosted runners: write'],
  Repo: ['administration', 'Administration: write'],
} as const;

type Connection = ReturnType<typeof connectAll>;

export interface GitHubQuestion {
  /** Those that have runners, or were named. With none, every account on which the App is installed is checked. */
  owners: Owner[];
  /** Where new runners are registered, if the settings say. */
  ownerType: Owner['type'] | undefined;
  quotaReserve: number;
}

/** The client falls back from one App to the next, which would hide a broken one; so each gets a client of its own. */
export const eachApp = <Settings extends GitHubSettings>(settings: Settings): Settings[] =>
  settings.appIdParameters.map((idParameter, index) => ({
    ...settings,
    appIdParameters: [idParameter],
    appKeyParameters: [settings.appKeyParameters[index]!],
    installationIdParameters: settings.installationIdParameters?.slice(index, index + 1),
  }));

export async function checkApp(services: Connection, question: GitHubQuestion, deadline: Deadline): Promise<Finding[]> {
  const apps = await attempt(services.github.apps(deadline));
  if (failed(apps))
    return [fail(apps.message, "Store the App's id, and its private key in base64, in those parameters.")];
  const app = `App ${apps[0]!.credentials.appId}`;

  const byAccount = groupBy(question.owners, (owner) => accountOf(ownerKey(owner)));
  if (byAccount.size === 0) {
    const accounts = await attempt(services.app.listAccounts(deadline));
    if (failed(accounts)) return [unreadable(app, accounts)];
    if (accounts.length === 0) {
      return [fail(`${app} has no active installation`, 'Install it on the account whose jobs need runners.')];
    }
    const findings = await mapConcurrently(accounts, async ({ login, isOrganization }) => {
      const types: Owner['type'][] = question.ownerType
        ? [question.ownerType]
        : isOrganization
          ? ['Org', 'Repo']
          : ['Repo'];
      const read = await attempt(services.jobs.listRepositories(login, 1, deadline));
      const rights = failed(read)
        ? unreadable(`${app} on ${login}`, read)
        : await checkRights(services, app, login, types, deadline);
      return [rights, ...checkQuota(services, app, login, question)];
    });
    return findings.flat();
  }

  const findings = await mapConcurrently([...byAccount], async ([account, owners]) => {
    const rights = await mapConcurrently(owners, async (owner) => {
      const read = await attempt(services.runners.list(owner, 1, deadline));
      // A 403 is best explained by the right that is missing.
      const granted = await checkRights(services, app, owner.name, [owner.type], deadline);
      return failed(read) && granted.level === 'ok' ? unreadable(`${app} on ${owner.name}`, read) : granted;
    });
    return [...rights, ...checkQuota(services, app, account, question)];
  });
  return findings.flat();
}

/** The right for any one of `types` will do. */
async function checkRights(
  { github }: Connection,
  app: string,
  name: string,
  types: Owner['type'][],
  deadline: Deadline,
): Promise<Finding> {
  const granted = await attempt(grantedPermissions(github, name, deadline));
  if (failed(granted)) return unreadable(`${app} on ${name}`, granted);
  const wanted = types.map((type) => RUNNER_RIGHTS[type]);
  const held = wanted.filter(([key]) => granted[key] === 'write' || granted[key] === 'admin');
  const missing = [
    ...(granted.actions ? [] : ['Actions: read']),
    ...(held.length > 0 ? [] : [wanted.map(([, label]) => label).join(' or ')]),
  ];
  return missing.length === 0
    ? ok(`${app} on ${name} has Actions: read and ${held.map(([, label]) => label).join(' and ')}`)
    : fail(
        `${app} on ${name} lacks ${missing.join(' and ')}`,
        `Add that under the App's "Permissions & events", then have an owner of ${accountOf(name)} accept the change.`,
      );
}

const SPARE_THE_QUOTA = 'Add a second App, or lower GITHUB_SCAN_MAX_REQUESTS. The quota refills every hour.';

function checkQuota({ github }: Connection, app: string, account: string, { quotaReserve }: GitHubQuestion): Finding[] {
  const remaining = github.remainingQuota(account);
  // GitHub Enterprise Server has no limit unless one is turned on.
  if (remaining === undefined) return [];
  const message = `${app} on ${account} has ${formatNumber(remaining)} requests left this hour`;
  if (remaining === 0) return [quota.fail(message, SPARE_THE_QUOTA)];
  return remaining <= quotaReserve
    ? [quota.warn(`${message}; scans for jobs stop at GITHUB_QUOTA_RESERVE (${quotaReserve})`, SPARE_THE_QUOTA)]
    : [quota.ok(message)];
}

function unreadable(subject: string, { kind, code, message }: Failure): Finding {
  const problem = `${subject}: ${message}`;
  if (kind === 'rate-limited') return quota.fail(problem, SPARE_THE_QUOTA);
  if (code === '401')
    return fail(problem, "Check that the key is this App's and not revoked, and this machine's clock.");
  return kind === 'denied' || kind === 'not-found'
    ? fail(problem, 'Install the App there, with access to the repositories, and check that it is not suspended.')
    : fail(problem, 'Check GHES_URL and the network, then try again.');
}
