// Checks what an enterprise's runners need: the classic token, and an App that can read every organisation's jobs.
import type { Instance } from '../../fleet/instance.js';
import { ownerKey, type Enterprise, type Owner, type Scope } from '../../fleet/owner.js';
import { JobScan } from '../../observe/job-scan.js';
import { DAY_MS } from '../../runtime/clock.js';
import { uniqueBy } from '../../runtime/collections.js';
import { attempt, failed } from '../../runtime/failure.js';
import { toIsoTime } from '../../runtime/iso-time.js';
import { readEnterpriseReach } from '../../scale-down/enterprise-reach.js';
import { connectAll } from '../../wiring/connect.js';
import { SILENT_RUNTIME } from '../deployment/deployment.js';
import { counted, formatNumber } from '../format.js';
import { inAMinute, labelled, only, type Examination, type ValidHandler } from './examination.js';
import { findingsOf, type Finding } from './finding.js';
import type { Connection } from './github.js';
import { describeShortReach } from './scan.js';

const { ok, warn, fail, skip } = findingsOf('github');
const scan = findingsOf('scan');

const SCOPE = 'manage_runners:enterprise';
/** This one includes the other. */
const WIDER_SCOPE = 'admin:enterprise';
const WARN_BEFORE_MS = 14 * DAY_MS;

type Known = { instances: Instance[]; namedOwners: Owner[]; unreadable: Set<string> };

/** `unreadable` holds the names of the parameters that could not be read. */
export async function checkEnterprises(examination: Examination, known: Known): Promise<Finding[]> {
  const { clients, handlers } = examination;
  const findings: Finding[] = [];
  const tried = new Set<string>();
  // Each token is tried once. Scale-down comes first, because it also has the job check's settings.
  for (const handler of [...only(handlers, 'scaleDownHandler'), ...only(handlers, 'scaleUpHandler', 'adjustPool')]) {
    const { settings, label } = handler;
    const { tokenParameter } = settings;
    for (const owner of enterprisesOf(handler, examination, known)) {
      if (!tokenParameter) {
        const fix = 'Set PARAMETER_GITHUB_TOKEN_NAME, because no App may manage them.';
        findings.push(...labelled(label, [fail(`there is no token for the runners of ${owner.name}`, fix)]));
        continue;
      }
      const key = `${tokenParameter} ${ownerKey(owner)}`;
      if (tried.has(key) || known.unreadable.has(tokenParameter)) continue;
      tried.add(key);
      const services = connectAll(clients, SILENT_RUNTIME, settings);
      const token = await checkToken(services, owner, tokenParameter);
      findings.push(token);
      if (
        !examination.isQuick &&
        token.level !== 'fail' &&
        handler.name === 'scaleDownHandler' &&
        handler.settings.jobCheck
      )
        findings.push(await checkReach(examination, handler, services, owner));
    }
  }
  return findings;
}

/** Those with which the handler's pool registers runners, or has some. */
function enterprisesOf({ settings }: ValidHandler, { handlers, routes }: Examination, known: Known): Enterprise[] {
  const { environment } = settings;
  const ofPool = handlers.filter((other) => other.settings.environment === environment);
  const scopes: (Scope | undefined)[] = [
    ...known.namedOwners,
    ...routes.filter((pool) => pool.environment === environment).map(({ scope }) => scope),
    ...only(ofPool, 'scaleUpHandler').map((other) => other.settings.scope),
    ...only(ofPool, 'adjustPool').map((other) => other.settings.owner),
    ...known.instances.filter((instance) => instance.environment === environment).map(({ owner }) => owner),
  ];
  const enterprises = scopes.filter((scope) => scope?.type === 'Enterprise');
  return uniqueBy(enterprises, ownerKey);
}

async function checkToken({ github, runners, clock }: Connection, owner: Enterprise, parameter: string) {
  const token = `the token in ${parameter}`;
  const replace = `As an owner of ${owner.name}, make a classic token with the scope ${SCOPE}, and store it in ${parameter}.`;
  const [details, listed] = await Promise.all([
    attempt(github.describeToken(owner, inAMinute())),
    attempt(runners.list(owner, 1, inAMinute())),
  ]);
  const { scopes, expiresAt } = failed(details) ? {} : details;
  if (scopes && !scopes.includes(SCOPE) && !scopes.includes(WIDER_SCOPE))
    return fail(`${token} lacks the scope ${SCOPE}; it has ${scopes.join(', ') || 'none'}`, replace);
  if (failed(listed)) {
    const isRefused = listed.kind === 'denied' || listed.kind === 'not-found';
    const fix = isRefused ? replace : 'Check GHES_URL, the network and the quota of its user, then try again.';
    return fail(`${token} cannot list the runners of ${owner.name}: ${listed.message}`, fix);
  }
  const works = `${token} manages the runners of ${owner.name}`;
  if (expiresAt === undefined) return ok(works);
  const day = toIsoTime(expiresAt).slice(0, 10);
  return expiresAt - clock.now() < WARN_BEFORE_MS
    ? warn(`${token} expires on ${day}, and from then on no runner of ${owner.name} is launched or removed`, replace)
    : ok(`${works}, until ${day}`);
}

async function checkReach(
  examination: Examination,
  sweep: ValidHandler<'scaleDownHandler'>,
  services: Connection,
  owner: Enterprise,
): Promise<Finding> {
  const limits = { scanMaxRequests: sweep.settings.scanMaxRequests, quotaReserve: 0 };
  const { affordableRepositories: affordable } = new JobScan(services.jobs, limits, inAMinute());
  const reach = await attempt(readEnterpriseReach(services, owner, affordable, inAMinute()));
  if (failed(reach))
    return skip(`could not read the organisations of ${owner.name}: ${reach.message}`, 'Put the App right first.');

  const { organizations, unreadable, repositoryCount, complete } = reach;
  const kept = 'an idle runner is therefore kept for 30 minutes';
  if (unreadable.length > 0) {
    return scan.warn(
      `the App cannot read the jobs of ${unreadable.join(', ')}, which may use the runners of ${owner.name}: ${kept}`,
      'Install the App there.',
    );
  }
  const budget = `the job check can scan ${formatNumber(affordable)} repositories`;
  return complete && repositoryCount <= affordable
    ? scan.ok(`${budget}, and the App sees ${repositoryCount} in ${counted(organizations.length, 'organisation')}`)
    : describeShortReach(
        examination,
        sweep,
        `${budget}, which does not cover ${owner.name}`,
        'Install the App on each organisation, and raise GITHUB_SCAN_MAX_REQUESTS as far as the hourly quota allows.',
      );
}
