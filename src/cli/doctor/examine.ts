import { ec2DryRuns } from '../../aws/dry-run.js';
import type { AwsSession } from '../../aws/session.js';
import { connectAll, connectAws } from '../../wiring/connect.js';
import { defaultClients } from '../../wiring/default-clients.js';
import { LIVE_STATES, type Instance } from '../../fleet/instance.js';
import { inEnvironment } from '../../fleet/tags.js';
import { ownerKey, parseOwner, type Owner } from '../../fleet/owner.js';
import { withManifestApps } from '../../github/credentials.js';
import { MINUTE_MS } from '../../runtime/clock.js';
import { Deadline } from '../../runtime/deadline.js';
import { attempt, failed } from '../../runtime/failure.js';
import { scaleDown } from '../../settings/variables.js';
import { SILENT_RUNTIME } from '../deployment/deployment.js';
import { counted } from '../format.js';
import type { Terminal } from '../terminal.js';
import { findingsOf, type Finding } from './finding.js';
import { checkApp, eachApp, type GitHubQuestion } from './github.js';
import { checkIam } from './iam.js';
import { checkParameters, checkQueues } from './resources.js';
import type { Handlers } from './settings.js';

const { ok, fail } = findingsOf('aws');

/** The checks that call AWS and GitHub. At least one handler's settings must be valid. */
export async function examine(
  session: AwsSession,
  handlers: Handlers,
  options: { owner?: string[]; iam: boolean },
  terminal: Terminal,
): Promise<Finding[]> {
  const all = Object.values(handlers);
  const { environment } = all[0]!;
  const clients = defaultClients(session);
  const aws = connectAws(clients, SILENT_RUNTIME, all[0]!);
  const step = (what: string) => {
    terminal.progress(`Checking ${what}...`);
    return new Deadline(aws.clock, MINUTE_MS);
  };

  const query = { tags: inEnvironment(environment), states: LIVE_STATES };
  const listed = await attempt(aws.instances.describe(query, step('the fleet')));
  const instances = failed(listed) ? [] : listed;
  const parameters = await checkParameters(aws, handlers, step('SSM'));
  const findings = [
    failed(listed)
      ? fail(listed.message, 'Check the network and --profile: you need ec2:DescribeInstances.')
      : ok(`${counted(instances.length, 'live instance')} of ${environment} in ${session.region}`),
    ...parameters.values(),
    ...(await checkQueues(aws, handlers, step('the queues'))),
  ];

  const unreadable = new Set([...parameters].filter(([, { level }]) => level === 'fail').map(([name]) => name));
  const gitHubSettings = all.find((settings) => 'appIdParameters' in settings);
  const github = gitHubSettings && (await attempt(withManifestApps(aws.parameters, gitHubSettings, step('the Apps'))));
  if (failed(github)) {
    const fix =
      'Check the parameter that PARAMETER_GITHUB_APPS_MANIFEST_NAME names. No App works until it can be read.';
    findings.push(findingsOf('github').fail(github.message, fix));
  }
  for (const app of github && !failed(github) ? eachApp(github) : []) {
    const [name] = app.appIdParameters;
    if ([...app.appIdParameters, ...app.appKeyParameters].some((one) => unreadable.has(one))) {
      findings.push(findingsOf('github').skip(`the App of ${name} was not tried`, 'Put its parameters right first.'));
      continue;
    }
    const question = gitHubQuestion(handlers, instances, options.owner ?? []);
    findings.push(...(await checkApp(connectAll(clients, SILENT_RUNTIME, app), question, step('GitHub'))));
  }

  if (options.iam && !failed(listed)) {
    const deadline = step('IAM');
    const dryRuns = await attempt(ec2DryRuns(clients.ec2, aws.clock, deadline));
    findings.push(...(await checkIam(dryRuns, aws, { handlers, sample: instances[0] }, deadline)));
  }
  return findings;
}

function gitHubQuestion(handlers: Handlers, instances: Instance[], named: string[]): GitHubQuestion {
  const { scaleUpHandler, scaleDownHandler, reconcileHandler, adjustPool } = handlers;
  const owners: Owner[] = [
    ...named.flatMap((name) => parseOwner(name) ?? []),
    ...(adjustPool ? [adjustPool.owner] : []),
    ...instances.flatMap((instance) => instance.owner ?? []),
  ];
  return {
    owners: [...new Map(owners.map((owner) => [ownerKey(owner), owner])).values()],
    ownerType: scaleUpHandler && (scaleUpHandler.organizationRunners ? 'Org' : 'Repo'),
    quotaReserve: (scaleDownHandler ?? reconcileHandler)?.quotaReserve ?? Number(scaleDown.quotaReserve.fallback),
  };
}
