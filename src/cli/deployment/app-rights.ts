// The rights that a deployment needs of its GitHub App. `setup` asks for them, and `doctor` checks them.
import { parseOwner, type OwnerType } from '../../fleet/owner.js';
import { valueIn } from '../../settings/parse.js';
import { reconcile, runnerScope } from '../../settings/variables.js';
import type { ConfiguredHandler } from './deployment.js';

export interface AppRight {
  /** The permission's name in GitHub's API. */
  permission: string;
  level: 'read' | 'write';
  /** As GitHub's settings page shows it. */
  label: string;
}

/** No App may manage an enterprise's runners. */
export type AppOwnerType = Exclude<OwnerType, 'Enterprise'>;

export const RUNNER_RIGHTS: Record<AppOwnerType, AppRight> = {
  Org: { permission: 'organization_self_hosted_runners', level: 'write', label: 'Self-hosted runners: write' },
  Repo: { permission: 'administration', level: 'write', label: 'Administration: write' },
};

export const METADATA_RIGHT: AppRight = { permission: 'metadata', level: 'read', label: 'Metadata: read' };
export const ACTIONS_READ: AppRight = { permission: 'actions', level: 'read', label: 'Actions: read' };
const ACTIONS_WRITE: AppRight = { permission: 'actions', level: 'write', label: 'Actions: write' };

/** Only the reconciler writes, to run a job again after its spot instance was reclaimed. */
export function actionsRight(handlers: ConfiguredHandler[]): AppRight {
  const reruns = handlers.some(
    ({ name, source }) => name === 'reconcileHandler' && valueIn(source.environment, reconcile.spotRerun),
  );
  return reruns ? ACTIONS_WRITE : ACTIONS_READ;
}

/** The kinds of owner with which the handlers register runners. */
export function ownerTypesOf(handlers: ConfiguredHandler[]): OwnerType[] {
  const types = handlers.flatMap((handler): OwnerType[] => {
    const launches = handler.name === 'scaleUpHandler' || handler.name === 'adjustPool';
    if (launches && handler.source.environment.RUNNER_ENTERPRISE?.trim()) return ['Enterprise'];
    if (handler.name === 'scaleUpHandler')
      return [valueIn(handler.source.environment, runnerScope.scopeOutsideEnterprise)?.type ?? 'Repo'];
    if (handler.name === 'adjustPool')
      return [parseOwner(handler.source.environment.RUNNER_OWNER?.trim() ?? '')?.type ?? 'Org'];
    return [];
  });
  return [...new Set(types)].sort();
}

export const appOwnerTypesOf = (handlers: ConfiguredHandler[]): AppOwnerType[] =>
  ownerTypesOf(handlers).filter((type) => type !== 'Enterprise');
