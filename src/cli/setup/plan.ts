// Reads from a deployment what its App must be like, and where its secrets belong.
import { functionUrl } from '../../aws/lambda.js';
import { parseSettings } from '../../settings/parse.js';
import { github } from '../../settings/variables.js';
import {
  actionsRight,
  METADATA_RIGHT,
  appOwnerTypesOf,
  RUNNER_RIGHTS,
  type AppRight,
} from '../deployment/app-rights.js';
import { allHandlers, handlerNamed, type Deployment } from '../deployment/deployment.js';
import { UsageError } from '../exit.js';
import { MANIFEST } from '../manifest.js';

const LONGEST_APP_NAME = 34;

export interface AppPlan {
  prefix: string;
  org: string;
  ghesUrl: string | undefined;
  rights: AppRight[];
  /** A deployment whose pools are all scale sets has no webhook. */
  webhook: { url: string; secretParameter: string } | undefined;
  /** The names of the SSM parameters. */
  parameters: { id: string; key: string; installationId: string | undefined };
}

export async function planApp(deployment: Deployment, org: string, givenWebhookUrl?: string): Promise<AppPlan> {
  const { name: prefix } = deployment;
  const handlers = allHandlers(deployment);
  const [caveat] = deployment.caveats;
  if (caveat) throw new UsageError(`the App's rights cannot be worked out: ${caveat.problem}`, caveat.fix);

  const firstApps = handlers
    .filter(({ source }) => source.environment[github.appIdParameters.name])
    .map(({ source }) => parseSettings(source.environment, github))
    .map(({ appIdParameters, appKeyParameters, installationIdParameters, ghesUrl }) => ({
      id: appIdParameters[0]!,
      key: appKeyParameters[0]!,
      installationId: installationIdParameters?.[0],
      ghesUrl,
    }));
  const [app] = firstApps;
  if (!app) throw new UsageError(`no function of ${prefix} names a GitHub App`, 'Finish "terraform apply" first.');
  const other = firstApps.find(({ id, key, ghesUrl }) => id !== app.id || key !== app.key || ghesUrl !== app.ghesUrl);
  if (other)
    throw new UsageError(`the functions of ${prefix} do not all name the same App first`, 'Apply again, with one App.');

  const nameOf = (parameter: string) => writableName(parameter, handlers[0]!.source.deployed!.arn);
  return {
    prefix,
    org,
    ghesUrl: app.ghesUrl,
    rights: [actionsRight(handlers), METADATA_RIGHT, ...appOwnerTypesOf(handlers).map((type) => RUNNER_RIGHTS[type])],
    webhook: await planWebhook(deployment, givenWebhookUrl),
    parameters: {
      id: nameOf(app.id),
      key: nameOf(app.key),
      installationId: app.installationId ? nameOf(app.installationId) : undefined,
    },
  };
}

async function planWebhook(deployment: Deployment, givenUrl: string | undefined): Promise<AppPlan['webhook']> {
  const { name: prefix, pools } = deployment;
  const webhook = handlerNamed(deployment.shared, 'webhookHandler')?.source.deployed ?? deployment.incumbentWebhook;
  if (!webhook && pools.length > 0 && pools.every(({ route }) => route?.scaleSet)) {
    if (givenUrl) throw new UsageError(`the pools of ${prefix} are all scale sets, so it takes no --webhook-url`);
    return undefined;
  }
  const secret = webhook?.environment.PARAMETER_GITHUB_APP_WEBHOOK_SECRET?.trim();
  if (!webhook || !secret) {
    throw new UsageError(`${prefix} has no webhook function that names a secret`, 'Finish "terraform apply" first.');
  }
  const url = givenUrl ?? (await functionUrl(await deployment.session(), webhook.name));
  if (!url) {
    throw new UsageError(`${webhook.name} has no function URL`, 'Pass the address that reaches it as --webhook-url.');
  }
  return { url, secretParameter: writableName(secret, webhook.arn) };
}

/** SSM reads a parameter by its ARN, but writes only by name, and only in the caller's own account and region. */
function writableName(parameter: string, functionArn: string): string {
  if (!parameter.startsWith('arn:')) return parameter;
  const placeOf = (arn: string) => arn.split(':').slice(3, 5).join(':');
  if (placeOf(parameter) === placeOf(functionArn)) return parameter.replace(/^.*?:parameter/, '');
  throw new UsageError(
    `${parameter} is in another account or region`,
    'Create the App by hand, as docs/setup.md describes.',
  );
}

export const creationUrl = ({ ghesUrl = 'https://github.com', org }: AppPlan, state: string): string =>
  `${ghesUrl}/organizations/${org}/settings/apps/new?state=${state}`;

/** What GitHub's form is filled with. An App's name must be unique on GitHub, and the user may change it there. */
export const manifestOf = (plan: AppPlan, redirectUrl: string) => ({
  name: `${plan.org}-${plan.prefix}-runners`.slice(0, LONGEST_APP_NAME),
  description: `Starts EC2 instances for the self-hosted jobs of ${plan.org} (${MANIFEST.name}, deployment ${plan.prefix}).`,
  url: `${plan.ghesUrl ?? 'https://github.com'}/${plan.org}`,
  public: false,
  redirect_url: redirectUrl,
  ...(plan.webhook && { hook_attributes: { url: plan.webhook.url, active: true }, default_events: ['workflow_job'] }),
  default_permissions: Object.fromEntries(plan.rights.map(({ permission, level }) => [permission, level])),
});
