import type { DeployedPool } from '../deployment/deployment.js';
import { UsageError } from '../exit.js';

/** The pools that a command names by key or by environment. A deployment's only pool need not be named. */
export function selectPools<Pool extends DeployedPool>(pools: Pool[], names: string[], all = false): Pool[] {
  const choices = `The pools are: ${pools.map(({ key }) => key).join(', ') || 'none'}.`;
  if (names.length === 0) {
    if (pools.length === 1 || (all && pools.length > 0)) return pools;
    throw new UsageError('name a pool, or pass --all', choices);
  }
  if (all) throw new UsageError('name pools or pass --all, but not both');
  const named = names.map((name) => {
    const pool = pools.find(({ key }) => key === name) ?? pools.find(({ environment }) => environment === name);
    if (!pool) throw new UsageError(`there is no pool ${name}`, choices);
    return pool;
  });
  return [...new Set(named)];
}
