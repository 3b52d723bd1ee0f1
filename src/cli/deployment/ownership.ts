// Decides which deployment a pool belongs to. Names cannot: the environment `ci-prod-linux` could be the pool
// `prod-linux` of `ci`, the pool `linux` of `ci-prod`, or a deployment of its own.
import type { DeployedFunction } from '../../aws/lambda.js';
import type { Pool } from '../../fleet/pools.js';

/** One of our deployments, with its routing table if that was read. */
export interface Router {
  name: string;
  routes: Pool[] | undefined;
}

/** `functions` are those whose `ENVIRONMENT` is the pool's. An earlier router has the better claim. */
export function deploymentOwning(environment: string, functions: DeployedFunction[], routers: Router[]): string {
  const listedBy = routers.find(({ routes }) => routes?.some((route) => route.environment === environment));
  if (listedBy) return listedBy.name;

  // Only the incumbent sets this variable.
  const configPath = functions.map((one) => one.environment.SSM_CONFIG_PATH).find(Boolean);
  if (configPath) return multiRunnerPrefix(environment, configPath) ?? environment;

  const [closest] = routers
    .filter(({ name, routes }) => !routes && environment.startsWith(`${name}-`))
    .sort((a, b) => b.name.length - a.name.length);
  return closest?.name ?? environment;
}

/** The multi-runner module keeps a pool's parameters under `/ROOT/PREFIX/KEY/runners/config`. */
function multiRunnerPrefix(environment: string, configPath: string): string | undefined {
  const folders = configPath.split('/').slice(0, -2);
  return folders.find((folder, index) => `${folder}-${folders[index + 1]}` === environment);
}
