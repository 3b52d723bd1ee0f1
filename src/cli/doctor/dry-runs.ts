// EC2's dry runs. They test the caller's own rights, and whether EC2 would accept a launch request as it stands.
import { ec2DryRuns, type DryRuns } from '../../aws/dry-run.js';
import type { Instance } from '../../fleet/instance.js';
import { APPLICATION, TAG } from '../../fleet/tags.js';
import { configuredRequest } from '../../launch/acquire.js';
import { attempt, failed, type Failure } from '../../runtime/failure.js';
import type { LaunchSettings } from '../../settings/handlers.js';
import { checkEach, inAMinute, only, type Examination } from './examination.js';
import { findingsOf, type Finding } from './finding.js';

const { ok, warn, fail, skip } = findingsOf('iam');

/**
 * `sample` is a live instance, because EC2 judges a right against a real resource and its tags.
 * If `rolesKnown`, the functions' own roles have been tested, so the caller's rights say nothing about the deployment.
 */
export async function checkByDryRuns(
  examination: Examination,
  sample: Instance | undefined,
  rolesKnown: boolean,
): Promise<Finding[]> {
  const { aws, clients, handlers } = examination;

  function findingFor(action: string, refusal: Failure | undefined): Finding {
    if (!refusal) return ok(`you may call ec2:${action}`);
    if (refusal.kind !== 'denied') {
      return warn(`no answer on ec2:${action}: ${refusal.message}`, 'Correct what EC2 names, then try again.');
    }
    const message = `you may not call ec2:${action} (${refusal.code})`;
    return rolesKnown
      ? skip(`${message}, so EC2 did not try the request`, 'Nothing: only the functions need this right.')
      : fail(
          message,
          `Grant ec2:${action} to the function's role, as docs/reference.md#rights has it. If only you lack it, pass --no-iam.`,
        );
  }

  const dryRuns = await attempt(ec2DryRuns(clients.ec2, aws.clock, inAMinute()));
  if (failed(dryRuns)) return [findingFor('DescribeInstances', dryRuns)];

  async function tryOnInstance(ec2: DryRuns): Promise<Finding[]> {
    const tags = only(
      handlers,
      'scaleDownHandler',
      'scaleUpHandler',
      'adjustPool',
      'jobEventHandler',
      'webhookHandler',
    );
    if (tags.length === 0) return [];
    if (!sample)
      return [skip('the rights on instances: there is none to try them on', 'Run this again while a runner is up.')];
    const has = (...names: string[]) => tags.some(({ name }) => names.includes(name));
    const launches = has('scaleUpHandler', 'adjustPool');
    const key = has('scaleDownHandler') ? TAG.idleSince : launches ? TAG.runnerId : `${TAG.startedJobPrefix}0`;
    const findings = [findingFor('CreateTags', await ec2.tag(sample.id, key))];
    if (has('scaleDownHandler', 'jobEventHandler', 'webhookHandler'))
      findings.push(findingFor('DeleteTags', await ec2.untag(sample.id, key)));
    if (has('scaleDownHandler', 'scaleUpHandler'))
      findings.push(findingFor('TerminateInstances', await ec2.terminate(sample.id)));
    return findings;
  }

  async function tryLaunch(ec2: DryRuns, settings: LaunchSettings): Promise<Finding> {
    const action = settings.dedicatedHost ? 'RunInstances' : 'CreateFleet';
    const image = settings.amiParameter ? await attempt(aws.parameters.read([settings.amiParameter], inAMinute())) : [];
    if (failed(image)) return skip(`ec2:${action}: the AMI is not known`, `Make ${settings.amiParameter} readable.`);
    const refusal = await ec2.launch({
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

  const launchers = only(handlers, 'scaleUpHandler', 'adjustPool');
  const launches = () => checkEach(launchers, async ({ settings }) => [await tryLaunch(dryRuns, settings)]);
  if (rolesKnown) return launches();
  const noDryRun = skip(
    'ssm:PutParameter, which has no dry run',
    "Compare the function's role with docs/reference.md#rights.",
  );
  return [
    findingFor('DescribeInstances', undefined),
    ...(await tryOnInstance(dryRuns)),
    ...(await launches()),
    ...(launchers.length > 0 ? [noDryRun] : []),
  ];
}
