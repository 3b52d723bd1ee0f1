// Checks each GitHub App: its key, its installations, their rights and their quota.
import type { Instance } from '../../fleet/instance.js';
import {
  accountKey,
  accountOf,
  organization,
  ownerKey,
  repositoryNamed,
  type Enterprise,
  type Owner,
} from '../../fleet/owner.js';
import { withManifestApps } from '../../github/credentials.js';
import { grantedPermissions } from '../../github/rights.js';
import { allowsAccount, allowsEveryone } from '../../routing/route.js';
import { groupBy, mapConcurrently, uniqueBy } from '../../runtime/collections.js';
import { attempt, failed, type Failure } from '../../runtime/failure.js';
import type { CommonSettings, GitHubSettings } from '../../settings/handlers.js';
import { scaleDown } from '../../settings/variables.js';
import { connectAll } from '../../wiring/connect.js';
import {
  ACTIONS_READ,
  actionsRight,
  appOwnerTypesOf,
  ownerTypesOf,
  RUNNER_RIGHTS,
  type AppOwnerType,
  type AppRight,
} from '../deployment/app-rights.js';
import { SILENT_RUNTIME } from '../deployment/deployment.js';
import { formatNumber } from '../format.js';
import { inAMinute, only, type Examination } from './examination.js';
import { findingsOf, type Finding } from './finding.js';

const { ok, fail, warn, skip } = findingsOf('github');
const quota = findingsOf('rate-limit');

const SPARE_THE_QUOTA = 'Add a second App, or lower GITHUB_SCAN_MAX_REQUESTS. The quota refills every hour.';

export type Connection = ReturnType<typeof connectAll>;

type Account = Awaited<ReturnType<Connection['app']['listAccounts']>>[number];

/** The first App that works, and the accounts on which it does. The checks that only need some App use it. */
export interface WorkingApp {
  services: Connection;
  accounts: string[];
}

interface Expectations {
  /** Those that have runners, or were named. The other accounts that may send jobs are checked as well. */
  owners: Exclude<Owner, Enterprise>[];
  /** Where the App registers new runners. Undefined if these handlers register none, so that it is not known. */
  ownerTypes: AppOwnerType[] | undefined;
  allowList: string[];
  actions: AppRight;
  quotaReserve: number;
}

/** `unreadable` holds the names of the parameters that could not be read. */
export async function checkApps(
  { aws, clients, handlers }: Examination,
  known: { instances: Instance[]; namedOwners: Owner[]; unreadable: Set<string>; allowList: string[] },
): Promise<{ findings: Finding[]; working: WorkingApp | undefined }> {
  const owners = [
    ...known.namedOwners,
    ...only(handlers, 'adjustPool').map(({ settings }) => settings.owner),
    ...known.instances.flatMap((instance) => instance.owner ?? []),
  ];
  const [scanner] = only(handlers, 'scaleDownHandler', 'reconcileHandler');
  const expectations: Expectations = {
    owners: uniqueBy(owners, ownerKey).filter((owner) => owner.type !== 'Enterprise'),
    ownerTypes:
      ownerTypesOf(handlers).length > 0 || owners.some(({ type }) => type === 'Enterprise')
        ? appOwnerTypesOf(handlers)
        : undefined,
    allowList: known.allowList,
    actions: actionsRight(handlers),
    quotaReserve: scanner?.settings.quotaReserve ?? Number(scaleDown.quotaReserve.fallback),
  };

  const findings: Finding[] = [];
  const apps = new Map<string, CommonSettings & GitHubSettings>();
  for (const { settings } of handlers) {
    if (!('appIdParameters' in settings)) continue;
    const all = await attempt(withManifestApps(aws.parameters, settings, inAMinute()));
    if (!failed(all))
      for (const app of eachApp(all)) apps.set(`${app.appIdParameters[0]} ${app.appKeyParameters[0]}`, app);
    else
      findings.push(
        fail(
          all.message,
          'Check the parameter that PARAMETER_GITHUB_APPS_MANIFEST_NAME names. No App works until it can be read.',
        ),
      );
  }

  let working: WorkingApp | undefined;
  for (const [index, app] of [...apps.values()].entries()) {
    if ([...app.appIdParameters, ...app.appKeyParameters].some((name) => known.unreadable.has(name))) {
      findings.push(skip(`the App of ${app.appIdParameters[0]} was not tried`, 'Put its parameters right first.'));
      continue;
    }
    const services = connectAll(clients, SILENT_RUNTIME, app);
    const byAccount = await checkApp(services, expectations, index === 0);
    findings.push(...byAccount.flatMap((one) => one.findings));
    const accounts = byAccount
      .filter((one) => one.findings.every(({ level }) => level !== 'fail'))
      .map(({ account }) => account);
    if (accounts.length > 0) working ??= { services, accounts };
  }
  return { findings, working };
}

/** The client falls back from one App to the next, which would hide a broken one, so each gets a client of its own. */
const eachApp = <Settings extends GitHubSettings>(settings: Settings): Settings[] =>
  settings.appIdParameters.map((idParameter, index) => ({
    ...settings,
    appIdParameters: [idParameter],
    appKeyParameters: [settings.appKeyParameters[index]!],
    installationIdParameters: settings.installationIdParameters?.slice(index, index + 1),
  }));

/** Only the first App gets the webhook's events, so only that one has to be installed wherever jobs come from. */
async function checkApp(
  services: Connection,
  expected: Expectations,
  isFirst: boolean,
): Promise<{ account: string; findings: Finding[] }[]> {
  const everywhere = (finding: Finding) => [{ account: '', findings: [finding] }];
  const apps = await attempt(services.github.apps(inAMinute()));
  if (failed(apps))
    return everywhere(fail(apps.message, "Store the App's id, and its private key in base64, in those parameters."));
  const app = `App ${apps[0]!.credentials.appId}`;

  /** Each item of `needs` lists rights of which any one will do. */
  async function checkRights(owner: Owner, needs: AppRight[][]): Promise<Finding> {
    const { name } = owner;
    const granted = await attempt(grantedPermissions(services.github, owner, inAMinute()));
    if (failed(granted)) return describeFailure(`${app} on ${name}`, granted);
    const isHeld = ({ permission, level }: AppRight) => [level, 'write', 'admin'].includes(granted[permission] ?? '');
    const labelsOf = (rights: AppRight[], word: string) => rights.map(({ label }) => label).join(` ${word} `);
    const fix = `Add that under the App's "Permissions & events", then have an owner of ${accountOf(name)} accept the change.`;
    const missing = [[ACTIONS_READ], ...needs].filter((rights) => !rights.some(isHeld));
    if (missing.length > 0)
      return fail(`${app} on ${name} lacks ${missing.map((rights) => labelsOf(rights, 'or')).join(' and ')}`, fix);
    if (!isHeld(expected.actions)) {
      return warn(
        `${app} on ${name} lacks ${expected.actions.label}, so a job that loses its spot instance is not run again`,
        `${fix} Or turn reconciler.spot_rerun off.`,
      );
    }
    return ok(`${app} on ${name} has ${labelsOf([expected.actions, ...needs.flat()].filter(isHeld), 'and')}`);
  }

  async function checkOwner(owner: Expectations['owners'][number]): Promise<Finding> {
    const read = await attempt(services.runners.list(owner, 1, inAMinute()));
    // Another pool may need the other kind of runner on this organisation, although it has no instance now.
    const types = new Set([owner.type, ...(owner.type === 'Org' ? (expected.ownerTypes ?? []) : [])]);
    const granted = await checkRights(
      owner,
      [...types].map((type) => [RUNNER_RIGHTS[type]]),
    );
    // A missing right explains a refused read better than the refusal does.
    return failed(read) && granted.level !== 'fail' ? describeFailure(`${app} on ${owner.name}`, read) : granted;
  }

  async function checkInstallation({ login, isOrganization }: Account, hasOrganization: boolean): Promise<Finding> {
    const possible: AppOwnerType[] = isOrganization ? ['Org', 'Repo'] : ['Repo'];
    const needs = expected.ownerTypes?.filter((type) => possible.includes(type)).map((type) => [type]) ?? [possible];
    if (needs.length === 0 && expected.ownerTypes?.length) {
      const message = `${login} is a user, whose jobs an organisation's runners cannot serve`;
      return (hasOrganization ? warn : fail)(message, 'Set organization_runners = false, or uninstall the App there.');
    }
    const read = await attempt(services.jobs.listRepositories(login, 1, inAMinute()));
    if (failed(read)) return describeFailure(`${app} on ${login}`, read);
    const { items } = read;
    // GitHub finds a user's installation only by way of a repository.
    if (!isOrganization && !items[0]) return ok(`${app} on ${login} sees no repository`);
    return checkRights(
      isOrganization ? organization(login) : repositoryNamed(items[0]!.name),
      needs.map((types) => types.map((type) => RUNNER_RIGHTS[type])),
    );
  }

  const withQuota = (account: string, findings: Finding[]) => ({
    account,
    findings: [...findings, ...checkQuota(services, app, account, expected)],
  });
  const byAccount = groupBy(expected.owners, (owner) => accountKey(owner.name));
  const withRunners = await mapConcurrently([...byAccount], async ([account, owners]) =>
    withQuota(account, await mapConcurrently(owners, checkOwner)),
  );

  // An account that has lost a right soon has no instances, so those without any are the likeliest to be broken.
  const installed = await attempt(services.app.listAccounts(inAMinute()));
  if (failed(installed)) return [...withRunners, ...everywhere(describeFailure(app, installed))];
  const hasOrganization = installed.some(({ isOrganization }) => isOrganization);
  const others = installed.filter(
    ({ login }) => allowsAccount(expected.allowList, login) && !byAccount.has(login.toLowerCase()),
  );
  const checked = [
    ...withRunners,
    ...(await mapConcurrently(others, async (one) =>
      withQuota(one.login, [await checkInstallation(one, hasOrganization)]),
    )),
  ];
  const install = 'Install it on the account whose jobs need runners, or end its suspension there.';
  if (checked.length === 0) return everywhere(fail(`${app} has no active installation`, install));
  const named = allowsEveryone(expected.allowList) || !isFirst ? [] : expected.allowList.map(accountOf);
  const missing = named.filter((name) => !checked.some(({ account }) => account.toLowerCase() === name.toLowerCase()));
  return [
    ...checked,
    ...missing.flatMap((name) =>
      everywhere(fail(`${app} has no active installation on ${name}, which the allow list names`, install)),
    ),
  ];
}

function checkQuota({ github }: Connection, app: string, account: string, { quotaReserve }: Expectations): Finding[] {
  const remaining = github.remainingQuota(account);
  // GitHub Enterprise Server has no limit unless one is turned on.
  if (remaining === undefined) return [];
  const message = `${app} on ${account} has ${formatNumber(remaining)} requests left this hour`;
  if (remaining === 0) return [quota.fail(message, SPARE_THE_QUOTA)];
  return remaining <= quotaReserve
    ? [quota.warn(`${message}; scans for jobs stop at GITHUB_QUOTA_RESERVE (${quotaReserve})`, SPARE_THE_QUOTA)]
    : [quota.ok(message)];
}

function describeFailure(subject: string, { kind, code, message }: Failure): Finding {
  const problem = `${subject}: ${message}`;
  if (kind === 'rate-limited') return quota.fail(problem, SPARE_THE_QUOTA);
  if (code === '401')
    return fail(problem, "Check that the key is this App's and not revoked, and this machine's clock.");
  return kind === 'denied' || kind === 'not-found'
    ? fail(problem, 'Install the App there, with access to the repositories, and check that it is not suspended.')
    : fail(problem, 'Check GHES_URL and the network, then try again.');
}
