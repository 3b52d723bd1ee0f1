import { describeLaunchTemplate } from '../../aws/launch-template.js';
import { roleOfInstanceProfile, simulateRole, type Refusal } from '../../aws/policy-simulator.js';
import type { AwsSession } from '../../aws/session.js';
import { groupBy } from '../../runtime/collections.js';
import { attempt, failed, Failure } from '../../runtime/failure.js';
import type { ConsumedQueue } from '../deployment/triggers.js';
import { checkEach, type Examination, type ValidHandler } from './examination.js';
import { findingsOf, REAPPLY, type Finding } from './finding.js';
import { neededRights, rightToStopItself } from './needed-rights.js';

const { ok, warn, fail, unasked } = findingsOf('role');

/** Asks IAM's policy simulator about each function's role. `allSimulated` says whether it answered for every one. */
export async function checkRoles(
  { handlers, routes, session }: Examination,
  consumed: Map<ValidHandler, ConsumedQueue[]>,
): Promise<{ findings: Finding[]; allSimulated: boolean }> {
  let simulated = 0;
  const findings = await checkEach(handlers, async (handler) => {
    const { deployed } = handler.source;
    if (!deployed?.role) return [];
    const runnerRole = await attempt(runnerRoleOf(handler, session));
    const requests = neededRights(handler, {
      functionArn: deployed.arn,
      routes,
      queueArns: consumed.get(handler)?.map(({ arn }) => arn) ?? [],
      runnerRoleArn: failed(runnerRole) ? undefined : runnerRole,
    });

    const refusals: Refusal[] = [];
    for (const request of requests) {
      const answer = await attempt(simulateRole(session, deployed.role, request));
      if (!failed(answer)) refusals.push(...answer);
      else if (answer.code?.startsWith('NoSuchEntity')) {
        return [fail(`the role ${deployed.role} does not exist`, REAPPLY)];
      } else {
        // AWS's own message names the role, which would keep the same finding for other functions from being merged.
        const reason = new Failure(answer.kind, answer.code ?? answer.message);
        return [unasked("the role's rights from IAM's simulator", reason, 'iam:SimulatePrincipalPolicy')];
      }
    }
    simulated += 1;
    return [
      ...(refusals.length > 0 ? describeRefusals(deployed.role, refusals) : [ok('has the rights that it needs')]),
      ...(failed(runnerRole)
        ? [
            unasked(
              "the instances' role, to test iam:PassRole",
              runnerRole,
              'iam:GetInstanceProfile and ec2:DescribeLaunchTemplateVersions',
            ),
          ]
        : await checkStandbysRole(handler, runnerRole, session)),
    ];
  });
  return { findings, allSimulated: simulated === handlers.length };
}

async function runnerRoleOf({ settings }: ValidHandler, session: AwsSession): Promise<string | undefined> {
  if (!('launchTemplate' in settings)) return undefined;
  const { instanceProfile } = await describeLaunchTemplate(session, settings.launchTemplate);
  return instanceProfile && roleOfInstanceProfile(session, instanceProfile);
}

/** A refusal is only a warning, because IAM's policy simulator may not treat the caller as the instance itself. */
async function checkStandbysRole(
  handler: ValidHandler,
  role: string | undefined,
  session: AwsSession,
): Promise<Finding[]> {
  if (handler.name !== 'adjustPool' || !handler.settings.standby || !role) return [];
  const request = rightToStopItself(handler.source.deployed!.arn, handler.settings.environment);
  const refusals = await attempt(simulateRole(session, role, request));
  if (failed(refusals)) return [unasked("the rights of the instances' role", refusals, 'iam:SimulatePrincipalPolicy')];
  if (refusals.length === 0) return [];
  return [
    warn(
      `${role} may lack ec2:StopInstances, with which a standby stops itself`,
      "Attach the pool's runner_policy_json to it. If a standby's boot.log shows that it has stopped, nothing is wrong.",
    ),
  ];
}

function describeRefusals(role: string, refusals: Refusal[]): Finding[] {
  return [...groupBy(refusals, ({ resource, doubt }) => `${resource} ${doubt}`).values()].map((same) => {
    const [{ resource, doubt }] = same;
    const actions = [...new Set(same.map(({ action }) => action))].join(', ');
    const right = `${actions} on ${resource.includes(':instance/') ? 'its instances' : resource}`;
    return doubt
      ? warn(`${role} may lack ${right}: ${doubt}`, "Look for AccessDenied in the function's log.")
      : fail(`${role} lacks ${right}`, 'Grant it, as docs/reference.md#rights describes.');
  });
}
