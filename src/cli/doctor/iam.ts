import type { DryRuns } from '../../aws/dry-run.js';
import type { Instance } from '../../fleet/instance.js';
import type { Services } from '../../fleet/ports.js';
import { APPLICATION, TAG } from '../../fleet/tags.js';
import { configuredRequest } from '../../launch/acquire.js';
import type { Deadline } from '../../runtime/deadline.js';
import { attempt, failed, type Failure } from '../../runtime/failure.js';
import type { LaunchSettings } from '../../settings/handlers.js';
import { findingsOf, type Finding } from './finding.js';
import type { Handlers } from './settings.js';

const { ok, warn, fail, skip } = findingsOf('iam');

export interface IamQuestion {
  handlers: Handlers;
  /** EC2 judges a right against a real resource, with its tags. */
  sample: Instance | undefined;
}

function findingFor(action: string, refusal: Failure | undefined): Finding {
  if (!refusal) return ok(`you may call ec2:${action}`);
  return refusal.kind === 'denied'
    ? fail(
        `you may not call ec2:${action} (${refusal.code})`,
        `Grant ec2:${action} to the function's role, as docs/permissions.md has it. If only you lack it, pass --no-iam.`,
      )
    : warn(`no answer on ec2:${action}: ${refusal.message}`, 'Correct what EC2 names, then try again.');
}

export async function checkIam(
  dryRuns: DryRuns | Failure,
  services: Services<'parameters'>,
  { handlers, sample }: IamQuestion,
  deadline: Deadline,
): Promise<Finding[]> {
  if (failed(dryRuns)) return [findingFor('DescribeInstances', dryRuns)];
  const findings = [findingFor('DescribeInstances', undefined)];
  const { scaleDownHandler, scaleUpHandler, adjustPool, jobEventHandler, webhookHandler } = handlers;
  const launch = scaleUpHandler ?? adjustPool;
  const untags = scaleDownHandler ?? jobEventHandler ?? webhookHandler;
  const key = scaleDownHandler ? TAG.idleSince : launch ? TAG.runnerId : `${TAG.startedJobPrefix}0`;

  if (sample) {
    if (untags ?? launch) findings.push(findingFor('CreateTags', await dryRuns.tag(sample.id, key)));
    if (untags) findings.push(findingFor('DeleteTags', await dryRuns.untag(sample.id, key)));
    if (scaleDownHandler ?? scaleUpHandler) {
      findings.push(findingFor('TerminateInstances', await dryRuns.terminate(sample.id)));
    }
  } else if (untags ?? launch) {
    findings.push(
      skip('the rights on instances: there is none to try them on', 'Run this again while a runner is up.'),
    );
  }
  if (launch) {
    findings.push(
      await checkLaunch(dryRuns, services, launch, deadline),
      skip('ssm:PutParameter, which has no dry run', "Compare the function's role with docs/permissions.md."),
    );
  }
  return findings;
}

async function checkLaunch(
  dryRuns: DryRuns,
  { parameters }: Services<'parameters'>,
  settings: LaunchSettings,
  deadline: Deadline,
): Promise<Finding> {
  const action = settings.dedicatedHost ? 'RunInstances' : 'CreateFleet';
  const image = settings.amiParameter ? await attempt(parameters.read([settings.amiParameter], deadline)) : [];
  if (failed(image)) return skip(`ec2:${action}: the AMI is not known`, `Make ${settings.amiParameter} readable.`);
  const refusal = await dryRuns.launch({
    ...configuredRequest(settings),
    count: 1,
    imageId: image[0],
    overrides: {},
    tags: { [TAG.application]: APPLICATION, [TAG.environment]: settings.environment },
  });
  return refusal?.kind === 'not-found'
    ? fail(refusal.message, 'Correct LAUNCH_TEMPLATE_NAME, SUBNET_IDS or the AMI.')
    : findingFor(action, refusal);
}
