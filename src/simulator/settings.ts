import { parseSettings, type Environment } from '../settings/parse.js';
import { layer } from '../settings/environment.js';
import { scaleUp } from '../settings/variables.js';
import { FLEET_LABELS } from './world/github.js';
import { BUILD_QUEUE, ENVIRONMENT, WEBHOOK_SECRET_PARAMETER } from './world/world.js';

export const TOKEN_PATH = '/simulated/tokens';

/** What the root Terraform module sets unless told otherwise. */
export const RECOMMENDED: Environment = {
  ENABLE_EPHEMERAL_RUNNERS: 'true',
  ENABLE_JOB_QUEUED_CHECK: 'false',
  ENABLE_RECONCILER: 'true',
  SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300',
};

/** Adds the names of the simulated world's resources, which no scenario or user can change. */
export function simulatedEnvironment(...layers: Environment[]): Environment {
  const chosen = layer({ RUNNER_OWNER: 'acme', SUBNET_IDS: 'subnet-1', INSTANCE_TYPES: 'm7g.large' }, ...layers);
  const { organizationRunners } = parseSettings(chosen, { organizationRunners: scaleUp.organizationRunners });
  const pool = { key: 'default', queueUrl: BUILD_QUEUE, environment: ENVIRONMENT, organizationRunners };
  return {
    RUNNER_POOLS: JSON.stringify([{ ...pool, labelMatchers: [FLEET_LABELS], enableDynamicLabels: true }]),
    RUNNER_LABELS: FLEET_LABELS.join(','),
    SSM_CLEANUP_CONFIG: JSON.stringify({ tokenPath: TOKEN_PATH }),
    ...chosen,
    ENVIRONMENT,
    PARAMETER_GITHUB_APP_ID_NAME: '/app/id',
    PARAMETER_GITHUB_APP_KEY_BASE64_NAME: '/app/key',
    PARAMETER_GITHUB_APP_WEBHOOK_SECRET: WEBHOOK_SECRET_PARAMETER,
    PARAMETER_RUNNER_POOLS_NAME: '',
    LAUNCH_TEMPLATE_NAME: 'simulated',
    SSM_TOKEN_PATH: TOKEN_PATH,
    JOB_QUEUE_SCALE_UP_URL: BUILD_QUEUE,
  };
}
