import { routerFor, type Router } from '../../reconcile/routes.js';
import { allowListLoader, poolsLoader } from '../../settings/load-pools.js';
import { settingsOf } from '../deployment/deployment.js';
import type { Sources } from './sources.js';

/** Routes jobs by the deployment's own table and allow list. It is undefined if those are not known. */
export async function readRouter(sources: Sources): Promise<Router | undefined> {
  const { shared } = sources.deployment;
  const settings = settingsOf(shared, 'webhookHandler') ?? settingsOf(shared, 'reconcileHandler');
  const table = settings ?? settingsOf(shared, 'scaleSetHandler');
  if (!table) return undefined;
  return sources.read('the routing table', async (deadline) =>
    routerFor(
      await poolsLoader(sources.aws, table)(deadline),
      settings ? await allowListLoader(sources.aws, settings)(deadline) : [],
    ),
  );
}
