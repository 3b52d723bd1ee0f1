// Asks IAM what a role may do, for `runnerctl doctor`. Nothing is done in the role's name.
import {
  GetInstanceProfileCommand,
  IAMClient,
  SimulatePrincipalPolicyCommand,
  type EvaluationResult,
} from '@aws-sdk/client-iam';
import { Failure } from '../runtime/failure.js';
import { callAws, clientFor, type AwsSession } from './session.js';

export interface RightsRequest {
  actions: string[];
  resource: string;
  /** The condition keys that the real request would carry. */
  context?: Record<string, string | string[]>;
}

export interface Refusal {
  action: string;
  resource: string;
  /** Why the real request might be allowed all the same. */
  doubt: string | undefined;
}

/** Returns the actions of the request that the role may not take. */
export async function simulateRole(session: AwsSession, roleArn: string, request: RightsRequest): Promise<Refusal[]> {
  const { actions, resource } = request;
  const context = { 'aws:RequestedRegion': session.region, ...request.context };
  const ContextEntries = Object.entries(context).map(([ContextKeyName, value]) => ({
    ContextKeyName,
    ContextKeyValues: [value].flat(),
    ContextKeyType: Array.isArray(value) ? ('stringList' as const) : ('string' as const),
  }));
  const results: EvaluationResult[] = [];
  // IAM refuses a request whose actions take different kinds of resource or condition, so each is asked by itself.
  for (const action of actions) {
    const input = { PolicySourceArn: roleArn, ActionNames: [action], ResourceArns: [resource], ContextEntries };
    const { EvaluationResults = [] } = await callAws('SimulatePrincipalPolicy', (options) =>
      clientFor(session, IAMClient).send(new SimulatePrincipalPolicyCommand(input), options),
    );
    if (EvaluationResults.length === 0) throw new Failure('unavailable', `IAM gave no decision about ${action}`);
    results.push(...EvaluationResults);
  }

  return results
    .filter(({ EvalDecision }) => EvalDecision !== 'allowed')
    .map((result) => {
      const parts = [result, ...(result.ResourceSpecificResults ?? [])];
      const missing = [...new Set(parts.flatMap(({ MissingContextValues = [] }) => MissingContextValues))];
      let doubt: string | undefined;
      if (missing.length > 0) doubt = `its policies test ${missing.join(', ')}, which the simulation did not set`;
      if (result.OrganizationsDecisionDetail?.AllowedByOrganizations === false) {
        doubt = 'a service control policy refuses it, but the simulator can misjudge those';
      }
      return { action: result.EvalActionName!, resource, doubt };
    });
}

export async function roleOfInstanceProfile(session: AwsSession, name: string): Promise<string | undefined> {
  const { InstanceProfile } = await callAws('GetInstanceProfile', (options) =>
    clientFor(session, IAMClient).send(new GetInstanceProfileCommand({ InstanceProfileName: name }), options),
  );
  return InstanceProfile?.Roles?.[0]?.Arn;
}
