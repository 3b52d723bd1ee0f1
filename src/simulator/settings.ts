import { parseSettings, type Environment } from '../settings/parse.js';
import { layer } from '../settings/environment.js';
import { scopeFields } from '../settings/pools.js';
import { runnerScope } from '../settings/variables.js';
import type { PoolSpec, Setup } from './scenario.js';
import { FLEET_LABELS } from './world/github.js';
import { BUILD_QUEUE, ENVIRONMENT, RETRY_QUEUE, WEBHOOK_SECRET_PARAMETER } from './world/world.js';

export const SET_NAME = 'ci-linux';
const TOKEN_PATH = '/simulated/tokens';

/** What the root Terraform module sets unless told otherwise. */
export const RECOMMENDED: Environment = {
  ENABLE_EPHEMERAL_RUNNERS: 'true',
  ENABLE_JOB_QUEUED_CHECK: 'false',
  SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300',
};

/** A pool, with the names of its resources. */
export interface SimulatedPool extends PoolSpec {
  environment: string;
  queueUrl: string;
  retryQueueUrl: string;
  exactMatch: boolean;
  scaleSet?: { name: string; owner: string };
}

/** The default pool, and then the setup's others. */
export function poolsOf({
  otherPools = [],
  exactMatch = true,
  scaleSet,
}: Pick<Setup, 'otherPools' | 'exactMatch' | 'scaleSet'>): SimulatedPool[] {
  const others = otherPools.map((pool) => ({
    ...pool,
    environment: `${ENVIRONMENT}-${pool.key}`,
    queueUrl: `${BUILD_QUEUE}-${pool.key}`,
    retryQueueUrl: `${RETRY_QUEUE}-${pool.key}`,
    exactMatch,
  }));
  const names = { environment: ENVIRONMENT, queueUrl: BUILD_QUEUE, retryQueueUrl: RETRY_QUEUE };
  const source = scaleSet
    ? { labels: [SET_NAME], scaleSet: { name: SET_NAME, owner: scaleSet.owner } }
    : { labels: FLEET_LABELS };
  return [{ key: 'default', ...source, ...names, exactMatch }, ...others];
}

/** The environment of one pool's functions: the layers, and the names of the resources, which no layer can change. */
export function poolEnvironment(
  layers: Environment[],
  { pool, pools, ledger }: { pool: SimulatedPool; pools: SimulatedPool[]; ledger: boolean },
): Environment {
  const chosen = layer({ RUNNER_OWNER: 'acme', SUBNET_IDS: 'subnet-1', INSTANCE_TYPES: 'm7g.large' }, ...layers);
  const { scope } = parseSettings(chosen, runnerScope);
  const routes = pools.map(({ key, queueUrl, environment, labels, exactMatch, scaleSet }, priority) => ({
    key,
    scaleSet,
    queueUrl,
    environment,
    ...scopeFields(scope),
    labelMatchers: [labels],
    exactMatch,
    priority,
    enableDynamicLabels: true,
  }));
  return {
    RUNNER_POOLS: JSON.stringify(routes),
    RUNNER_LABELS: pool.labels.join(','),
    SSM_CLEANUP_CONFIG: JSON.stringify({ tokenPath: TOKEN_PATH }),
    ...chosen,
    ENVIRONMENT: pool.environment,
    LEDGER_TABLE: ledger ? 'simulated' : '',
    PARAMETER_GITHUB_APP_ID_NAME: '/app/id',
    PARAMETER_GITHUB_APP_KEY_BASE64_NAME: '/app/key',
    PARAMETER_GITHUB_APP_WEBHOOK_SECRET: WEBHOOK_SECRET_PARAMETER,
    PARAMETER_GITHUB_TOKEN_NAME: '/app/token',
    PARAMETER_RUNNER_POOLS_NAME: '',
    LAUNCH_TEMPLATE_NAME: 'simulated',
    SSM_TOKEN_PATH: TOKEN_PATH,
    JOB_QUEUE_SCALE_UP_URL: pool.queueUrl,
  };
}

/** The environment of a deployment with one pool and no table. */
export function simulatedEnvironment(...layers: Environment[]): Environment {
  const pools = poolsOf({});
  return poolEnvironment(layers, { pool: pools[0]!, pools, ledger: false });
}
