import type { AwsSession } from '../../aws/session.js';
import { isLive, type Instance } from '../../fleet/instance.js';
import type { Owner } from '../../fleet/owner.js';
import { areAllScaleSets } from '../../fleet/pools.js';
import { inEnvironment } from '../../fleet/tags.js';
import { mapConcurrently } from '../../runtime/collections.js';
import { attempt, failed } from '../../runtime/failure.js';
import { allowListLoader, poolsLoader } from '../../settings/load-pools.js';
import { connectAws } from '../../wiring/connect.js';
import { defaultClients } from '../../wiring/default-clients.js';
import { SILENT_RUNTIME, type Deployment } from '../deployment/deployment.js';
import { Sources } from '../fleet/sources.js';
import { counted } from '../format.js';
import type { Terminal } from '../terminal.js';
import { checkAlarms } from './alarms.js';
import { checkBreakers } from './breakers.js';
import { checkByDryRuns } from './dry-runs.js';
import { checkEnterprises } from './enterprise.js';
import { environmentsOf, inAMinute, only, type Examination, type ValidHandler } from './examination.js';
import { findingsOf, type Finding } from './finding.js';
import { checkForks } from './forks.js';
import { checkApps } from './github.js';
import { checkLabels } from './labels.js';
import { checkLaunchTemplates } from './launch.js';
import { checkLedger } from './ledger.js';
import { checkOwners } from './owners.js';
import { checkParameters } from './parameters.js';
import { checkQueues } from './queues.js';
import { checkRunnerVersions, checkStoredRelease } from './release.js';
import { checkRoles } from './roles.js';
import { checkScaleSets } from './scale-sets.js';
import { checkScans } from './scan.js';
import { checkSchedules } from './schedules.js';
import { checkSpot } from './spot.js';
import { checkWebhook } from './webhook.js';

export interface ExamineOptions {
  namedOwners: Owner[];
  sweepMinutes?: number;
  iam: boolean;
  isQuick?: boolean;
  /** An address that is known to reach the webhook's function. */
  webhookUrl?: string;
}

/** Runs the checks that call AWS and GitHub. `rolesSimulated` says whether IAM answered for every function's role. */
export async function examine(
  subject: { deployment: Deployment; handlers: ValidHandler[]; session: AwsSession },
  options: ExamineOptions,
  terminal: Terminal,
): Promise<{ findings: Finding[]; rolesSimulated: boolean }> {
  const { deployment, handlers, session } = subject;
  const { isQuick = false } = options;
  const findings: Finding[] = [];
  const step = (what: string) => terminal.progress(`Checking ${what}...`);

  const clients = defaultClients(session);
  const aws = connectAws(clients, SILENT_RUNTIME, handlers[0]!.settings);
  const [router] = only(handlers, 'webhookHandler', 'reconcileHandler');
  const table = router ?? only(handlers, 'scaleSetHandler')[0];
  const routes = table ? await attempt(poolsLoader(aws, table.settings)(inAMinute())) : [];
  if (failed(routes)) {
    findings.push(
      findingsOf('queues').fail(`no pools: ${routes.message}`, `Put valid pools in ${table?.settings.poolsParameter}.`),
    );
  }
  const sources = await Sources.open(deployment);
  const examination: Examination = { ...subject, clients, aws, sources, isQuick, routes: failed(routes) ? [] : routes };

  step('AWS');
  const [fleet, parameters, queues, ledger, ...others] = await Promise.all([
    checkFleet(examination),
    // Whoever asks for the status need not be allowed to read every secret.
    isQuick ? new Map<string, Finding>() : checkParameters(examination),
    checkQueues(examination),
    checkLedger(examination),
    checkSchedules(examination, options.sweepMinutes),
    checkLaunchTemplates(examination),
    checkStoredRelease(examination),
  ]);
  const isFleetKnown = fleet.findings.every(({ level }) => level === 'ok');
  findings.push(
    ...fleet.findings,
    ...parameters.values(),
    ...queues.findings,
    ...ledger.findings,
    ...others.flat(),
    ...checkLabels(examination),
    ...(await checkAlarms(examination, [...queues.consumed.values()].flat())),
  );
  if (isFleetKnown) {
    findings.push(
      ...(await checkBreakers(examination, fleet.withEnded, ledger.view)),
      ...checkSpot(examination, fleet.withEnded, ledger.view),
    );
  }

  step('GitHub');
  const unreadable = new Set([...parameters].filter(([, { level }]) => level === 'fail').map(([name]) => name));
  const listed = router && (await attempt(allowListLoader(aws, router.settings)(inAMinute())));
  const allowList = failed(listed) ? undefined : listed;
  // `doctor` has reported it with the parameters.
  if (isQuick && failed(listed))
    findings.push(findingsOf('ssm').unasked('the allow list', listed, 'ssm:GetParameters'));
  const known = { ...fleet, namedOwners: options.namedOwners, unreadable, allowList: allowList ?? [] };
  const apps = await checkApps(examination, known);
  findings.push(
    ...apps.findings,
    ...(await checkEnterprises(examination, known)),
    ...(await checkScaleSets(examination)),
    ...(await checkWebhook(examination, ledger.view, options.webhookUrl)),
    ...(apps.working ? await checkForks(examination, apps.working, known.allowList) : []),
  );
  if (apps.working && !isQuick) {
    findings.push(
      // Only a webhook can bring a stranger's jobs.
      ...(allowList && !areAllScaleSets(examination.routes) ? await checkOwners(apps.working, allowList) : []),
      ...(await checkScans(examination, apps.working)),
      ...(await checkRunnerVersions(apps.working, fleet.instances)),
    );
  }

  if (!options.iam) return { findings, rolesSimulated: false };
  step('IAM');
  const roles = await checkRoles(examination, queues.consumed);
  findings.push(...roles.findings);
  if (isFleetKnown) {
    findings.push(...(await checkByDryRuns(examination, fleet.instances[0], roles.allSimulated)));
  }
  return { findings, rolesSimulated: roles.allSimulated };
}

async function checkFleet({ aws, handlers, routes, session }: Examination) {
  const { ok, fail } = findingsOf('aws');
  const withEnded: Instance[] = [];
  const environments = [...new Set(handlers.flatMap((handler) => environmentsOf(handler, routes)))];
  const findings = await mapConcurrently(environments, async (environment) => {
    const query = { tags: inEnvironment(environment) };
    const listed = await attempt(aws.instances.describe(query, inAMinute()));
    if (failed(listed)) return fail(listed.message, 'Check the network and --profile: you need ec2:DescribeInstances.');
    withEnded.push(...listed);
    return ok(`${counted(listed.filter(isLive).length, 'live instance')} of ${environment} in ${session.region}`);
  });
  return { instances: withEnded.filter(isLive), withEnded, findings };
}
