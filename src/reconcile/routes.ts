import type { Pool } from '../fleet/pools.js';
import { route, type Route } from '../routing/route.js';

/** Finds a job's pools as the webhook would. */
export type Router = (job: { repository: string; labels: string[]; ownerType?: string }) => Route;

/** A repository that a user owns cannot use the runners of an organisation or an enterprise. */
export const routerFor =
  (pools: Pool[], allowList: string[]): Router =>
  (job) =>
    route(job.ownerType === 'User' ? pools.filter((pool) => pool.scope.type === 'Repo') : pools, allowList, job);
