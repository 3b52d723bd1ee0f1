// Fills the fake account of `startDeployment` as our Terraform module, or the incumbent's, would.
import { arnOf } from '../support/fake-aws-account.js';

const everyMinute = [{ expression: 'rate(1 minute)' }];

const appSettings = ({ settings }) => ({
  GHES_URL: settings.GHES_URL,
  PARAMETER_GITHUB_APP_ID_NAME: settings.PARAMETER_GITHUB_APP_ID_NAME,
  PARAMETER_GITHUB_APP_KEY_BASE64_NAME: settings.PARAMETER_GITHUB_APP_KEY_BASE64_NAME,
});

const launchSettings = (environment) => ({
  LAUNCH_TEMPLATE_NAME: environment,
  SUBNET_IDS: 'subnet-1',
  INSTANCE_TYPES: 'm5.large',
  SSM_TOKEN_PATH: `/${environment}/tokens`,
});

export function storeRelease({ aws }, prefix, changes) {
  const check = { version: '2.330.0', pinned: false, latest: '2.330.0', checkedAt: new Date().toISOString() };
  aws.addParameter(`/${prefix}/runner-release`, JSON.stringify({ ...check, ...changes }));
}

/** The App's webhook leads to the deployment, which has one quiet alarm with a listener. */
function connect({ account, github }, prefix) {
  github.app.hook = { url: `https://${prefix}.lambda-url.test/` };
  const topic = arnOf('sns', `${prefix}-alarms`);
  account.topics.set(topic, [`${topic}:1`]);
  account.alarms.push({
    AlarmName: `${prefix}-lost-table`,
    StateValue: 'OK',
    Dimensions: [{ Name: 'Environment', Value: prefix }],
    AlarmActions: [topic],
  });
}

/** `pools` maps each key to its `{ organizationRunners, scaleSet }`. */
export function applyOurModule(deployment, prefix, pools = { linux: {} }) {
  const { aws, account } = deployment;
  connect(deployment, prefix);
  const common = { LEDGER_TABLE: `${prefix}-ledger` };
  const github = { ...common, ...appSettings(deployment) };
  const keys = [
    ['pk', 'S'],
    ['sk', 'S'],
  ];
  account.tables.set(common.LEDGER_TABLE, { keys, ttl: 'expiresAt' });

  const routes = Object.entries(pools).map(([key, { organizationRunners = true, scaleSet }]) => {
    const ENVIRONMENT = `${prefix}-${key}`;
    const queue = `${ENVIRONMENT}-builds`;
    aws.deadLetterArns.set(queue, arnOf('sqs', `${queue}-dlq`));
    account.addFunction(
      `${ENVIRONMENT}-scale-up`,
      'scaleUpHandler',
      { ...github, ...launchSettings(ENVIRONMENT), ENVIRONMENT, ENABLE_ORGANIZATION_RUNNERS: `${organizationRunners}` },
      { queues: [{ name: queue }] },
    );
    account.addFunction(
      `${ENVIRONMENT}-scale-down`,
      'scaleDownHandler',
      { ...github, ENVIRONMENT, SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300' },
      { schedules: everyMinute },
    );
    account.addFunction(
      `${ENVIRONMENT}-housekeeper`,
      'ssmHousekeeper',
      { ENVIRONMENT, SSM_CLEANUP_CONFIG: JSON.stringify({ tokenPath: `/${ENVIRONMENT}/tokens` }) },
      { schedules: [{ expression: 'rate(6 hours)' }] },
    );
    const queueUrl = `${aws.url}/123456789012/${queue}`;
    return {
      key,
      environment: ENVIRONMENT,
      queueUrl,
      organizationRunners,
      scaleSet,
      labelMatchers: [['self-hosted', key]],
    };
  });

  storeRelease(deployment, prefix);
  const release = { ENVIRONMENT: prefix, PARAMETER_RUNNER_RELEASE_NAME: `/${prefix}/runner-release` };
  account.addFunction(`${prefix}-runner-release`, 'runnerReleaseHandler', release, { schedules: everyMinute });

  aws.addParameter(`/${prefix}/pools`, JSON.stringify(routes));
  const routing = { ENVIRONMENT: prefix, PARAMETER_RUNNER_POOLS_NAME: `/${prefix}/pools` };
  if (routes.some(({ scaleSet }) => scaleSet))
    account.addFunction(
      `${prefix}-scale-sets`,
      'scaleSetHandler',
      { ...github, ...routing },
      { schedules: everyMinute },
    );
  if (routes.some(({ scaleSet }) => !scaleSet))
    account.addFunction(
      `${prefix}-webhook`,
      'webhookHandler',
      { ...common, ...routing, PARAMETER_GITHUB_APP_WEBHOOK_SECRET: '/app/webhook-secret' },
      { url: `https://${prefix}.lambda-url.test/` },
    );
  account.addFunction(
    `${prefix}-removed-pools`,
    'removedPoolsHandler',
    { ...github, ...routing, SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300' },
    { schedules: everyMinute },
  );
  account.addFunction(
    `${prefix}-reconciler`,
    'reconcileHandler',
    { ...github, ...routing },
    { schedules: everyMinute },
  );
}

/** With `keys` it is the multi-runner module, and without them the root module. */
export function applyIncumbent(deployment, prefix, keys) {
  const { account } = deployment;
  connect(deployment, prefix);
  account.addFunction(`${prefix}-webhook`, 'directWebhook', {
    PARAMETER_GITHUB_APP_WEBHOOK_SECRET: '/app/webhook-secret',
  });
  for (const path of keys?.map((key) => `${prefix}/${key}`) ?? [prefix]) {
    const ENVIRONMENT = path.replace('/', '-');
    const github = { ...appSettings(deployment), ENVIRONMENT };
    const launch = {
      ...github,
      ...launchSettings(ENVIRONMENT),
      SSM_TOKEN_PATH: `/github-action-runners/${path}/runners/tokens`,
      SSM_CONFIG_PATH: `/github-action-runners/${path}/runners/config`,
    };
    account.addFunction(`${ENVIRONMENT}-scale-up`, 'scaleUpHandler', launch, {
      queues: [{ name: `${ENVIRONMENT}-queued-builds` }],
    });
    account.addFunction(`${ENVIRONMENT}-scale-down`, 'scaleDownHandler', github, {
      schedules: [{ expression: 'cron(*/5 * * * ? *)' }],
      files: { 'settings.env': 'SCALE_DOWN_IDLE_CONFIRMATION_SECONDS=600' },
    });
    account.addFunction(
      `${ENVIRONMENT}-pool`,
      'adjustPool',
      { ...launch, RUNNER_OWNER: 'acme' },
      { schedules: [{ service: 'scheduler', expression: 'cron(0 8 * * ? *)', input: '{"poolSize":2}' }] },
    );
  }
}
