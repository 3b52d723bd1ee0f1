// The App's id and key in SSM. A run that was cut short at any point leaves something that the next run can go on from.
import { randomBytes } from 'node:crypto';
import type { SecretStore } from '../../aws/secrets.js';
import type { App, AppSetupApi, CreatedApp } from '../../github/app-setup.js';
import { parseKey, type Credentials } from '../../github/credentials.js';
import { attempt, failed } from '../../runtime/failure.js';
import { UsageError } from '../exit.js';
import type { AppPlan } from './plan.js';

export interface StoredApp {
  app: App;
  credentials: Credentials;
}

const REPLACE = 'To replace what is stored with a new App, pass --overwrite.';

const storeId = (secrets: SecretStore, { parameters }: AppPlan, app: App, overwrite: boolean) =>
  secrets.write(parameters.id, String(app.id), { description: 'Id of the GitHub App', overwrite });

/** The key goes first, since only it cannot be had again. Its description holds the id, in case the second write never comes. */
export async function storeApp(
  secrets: SecretStore,
  plan: AppPlan,
  app: CreatedApp,
  overwrite: boolean,
): Promise<void> {
  const description = `Private key of GitHub App ${app.id}, in base64`;
  await secrets.write(plan.parameters.key, Buffer.from(app.pem).toString('base64'), { description, overwrite });
  await storeId(secrets, plan, app, overwrite);
}

export const credentialsOf = (plan: AppPlan, appId: number | string, key: string): Credentials => ({
  appId: String(appId),
  key: parseKey(plan.parameters.key, key),
  installationId: undefined,
});

/** Returns undefined if nothing is stored. Throws a `UsageError` if what is stored does not work. */
export async function findStoredApp(
  secrets: SecretStore,
  api: AppSetupApi,
  plan: AppPlan,
): Promise<StoredApp | undefined> {
  const { parameters } = plan;
  const id = (await secrets.read(parameters.id))?.trim();
  const key = (await secrets.read(parameters.key))?.trim();
  if (key === undefined) {
    if (id === undefined) return undefined;
    throw new UsageError(
      `${parameters.id} exists, but ${parameters.key} does not`,
      "Store that App's key there.",
      REPLACE,
    );
  }

  async function signInAs(appId: string | undefined): Promise<StoredApp | undefined> {
    if (!appId) return undefined;
    const credentials = usableCredentials(plan, appId, key!);
    const app = await attempt(api.getApp(credentials));
    if (!failed(app)) return { app, credentials };
    if (app.kind === 'denied' || app.kind === 'not-found') return undefined;
    throw app;
  }

  const asStored = await signInAs(id);
  if (asStored) return asStored;
  const asDescribed = await signInAs(
    /GitHub App (\d+)/.exec((await secrets.readDescription(parameters.key)) ?? '')?.[1],
  );
  if (!asDescribed) {
    throw new UsageError(
      `GitHub does not accept the id in ${parameters.id} with the key in ${parameters.key}`,
      "Check both, and this machine's clock.",
      REPLACE,
    );
  }
  // GitHub has just proved that the key is this App's, so an id that differs is left over from the App that it replaced.
  await storeId(secrets, plan, asDescribed.app, id !== undefined);
  return asDescribed;
}

function usableCredentials(plan: AppPlan, appId: string, key: string): Credentials {
  try {
    return credentialsOf(plan, appId, key);
  } catch (error) {
    throw failed(error) ? new UsageError(error.message, REPLACE) : error;
  }
}

/** Returns the secret that the webhook checks. It makes one if there is none, or if `renew` is set. */
export async function webhookSecret(secrets: SecretStore, parameter: string, renew: boolean): Promise<string> {
  const stored = renew ? undefined : await secrets.read(parameter);
  if (stored !== undefined) return stored;
  const secret = randomBytes(32).toString('hex');
  await secrets.write(parameter, secret, {
    description: "Secret of the GitHub App's webhook",
    overwrite: renew,
  });
  return secret;
}
