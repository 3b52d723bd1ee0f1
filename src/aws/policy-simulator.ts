// Asks IAM what a role may do, for `runnerctl doctor`. Nothing is done in the role's name.
import { GetInstanceProfileCommand, IAMClient, SimulatePrincipalPolicyCommand } from '@aws-sdk/client-iam';
import { allPages, callAws, clientFor, type AwsSession } from './session.js';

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
  const results = await allPages(async (Marker) => {
    const input = { PolicySourceArn: roleArn, ActionNames: actions, ResourceArns: [resource], ContextEntries, Marker };
    const page = await callAws('SimulatePrincipalPolicy', (options) =>
      clientFor(session, IAMClient).send(new SimulatePrincipalPolicyCommand(input), options),
    );
    return [page.EvaluationResults, page.Marker];
  });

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
