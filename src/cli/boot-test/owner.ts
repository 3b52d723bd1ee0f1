// With whom a boot test's runner is registered.
import { isSameOwner, organization, parseOwner, type Owner, type Scope } from '../../fleet/owner.js';
import type { Services } from '../../fleet/ports.js';
import type { DeployedPool } from '../deployment/deployment.js';
import { UsageError } from '../exit.js';
import { stepDeadline } from '../fleet/sources.js';

const FORMS = { Org: 'ORGANISATION', Repo: 'OWNER/REPO' };

/** It has to be named only where the pool could have more than one. */
export async function chooseOwner(
  { app }: Services<'app'>,
  { key, route }: DeployedPool,
  scope: Scope,
  names: string[],
): Promise<Owner> {
  if (names.length > 1) throw new UsageError('--boot launches one instance, so it takes one --owner');
  const [name] = names;
  const named = name === undefined ? undefined : parseOwner(name);
  const only = (owner: Owner) => {
    if (name === undefined || isSameOwner(named, owner)) return owner;
    throw new UsageError(`the runners of ${key} belong to ${owner.name}`, 'Leave out --owner.');
  };
  if (route?.scaleSet) return only(route.scaleSet.owner);
  if (scope.type === 'Enterprise') return only(scope);
  if (named?.type === scope.type) return named;

  const advice = `Pass --owner ${FORMS[scope.type]}.`;
  if (scope.type === 'Repo') throw new UsageError(`each runner of ${key} belongs to a repository`, advice);
  if (name !== undefined) throw new UsageError(`each runner of ${key} belongs to an organisation`, advice);
  const accounts = await app.listAccounts(stepDeadline());
  const logins = accounts.filter(({ isOrganization }) => isOrganization).map(({ login }) => login);
  if (logins.length === 1) return organization(logins[0]!);
  if (logins.length === 0) throw new UsageError('the App is installed on no organisation', 'Run runnerctl setup.');
  throw new UsageError(`the App is installed on ${logins.join(', ')}`, advice);
}
