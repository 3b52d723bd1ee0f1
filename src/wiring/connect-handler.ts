import type { Services } from '../fleet/ports.js';
import { needsAppCredentials } from '../github/authenticated-client.js';
import { attempt } from '../runtime/failure.js';
import type { Runtime } from '../runtime/runtime.js';
import { SCALE_UP_TIME } from '../runtime/time-budgets.js';
import type { CommonSettings, GitHubSettings } from '../settings/handlers.js';
import type { Environment } from '../settings/parse.js';
import { github as githubVariables } from '../settings/variables.js';
import {
  connectAll,
  connectAuthenticated,
  connectAws,
  missingClient,
  type Clients,
  type PartialClients,
} from './connect.js';
import { HANDLERS, readSettings, type HandlerName, type SettingsFor } from './handlers.js';
import { connectLedgerTable } from './ledger-table.js';
import { startHandler, type StartedHandler } from './start.js';

/** These variables are required, but nothing reads their parameters when the Octokit has credentials of its own. */
const UNUSED_CREDENTIALS: Environment = {
  [githubVariables.tokenParameter.name]: 'unused',
  [githubVariables.appIdParameters.name]: 'unused',
  [githubVariables.appKeyParameters.name]: 'unused',
};

/** Reads a handler's settings and starts it on the caller's clients. It rejects with a `SettingsError` for bad settings. */
export async function connectHandler<Name extends HandlerName>(
  name: Name,
  clients: PartialClients,
  environment: Environment,
  runtime: Runtime,
): Promise<StartedHandler<Name>> {
  async function start(services: Services, settings: SettingsFor<Name>) {
    return startHandler(
      name,
      services,
      settings,
      await connectLedgerTable(clients.dynamodb, settings.ledgerTable, runtime),
    );
  }

  if (!('appIdParameters' in HANDLERS[name].settings.variables)) {
    const settings = readSettings(name, environment);
    // A handler without GitHub's settings has a use case that names none of its ports.
    return start(connectAws(clients, runtime, settings) as Services, settings);
  }

  type Settings = SettingsFor<Name> & GitHubSettings;
  const { octokit } = clients;
  if (!octokit) throw missingClient('octokit');
  if (!(await needsAppCredentials(octokit))) {
    const settings = readSettings(name, { ...environment, ...UNUSED_CREDENTIALS }) as Settings;
    return start(connectAuthenticated({ ...clients, octokit }, runtime, settings), settings);
  }

  const settings = readSettings(name, environment) as Settings;
  const services = connectAll({ ...clients, octokit: octokit as Clients['octokit'] }, runtime, settings);
  const invoke = await start(services, settings);
  return async (event, deadline) => {
    // A job is waiting, so the App's key is fetched while scale-up counts its slots. The step that needs it reports a failure.
    const keyIsRead = name === 'scaleUpHandler' && attempt(services.github.apps(SCALE_UP_TIME.readAppKey(deadline)));
    try {
      return (await Promise.all([invoke(event, deadline), keyIsRead]))[0];
    } finally {
      publishQuotas(runtime, settings, services.github.quotas());
    }
  };
}

function publishQuotas(
  { metrics }: Runtime,
  settings: CommonSettings & GitHubSettings,
  quotas: { appId: string; remaining: number }[],
): void {
  if (quotas.length === 0 || !(settings.metrics || settings.rateLimitMetric)) return;
  for (const { appId, remaining } of quotas)
    metrics.publish({ GitHubAppRateLimitRemaining: remaining }, { AppId: appId });
  if (!settings.metrics) return;
  // Terraform cannot name the App id in an alarm, because the id is in SSM.
  const lowest = Math.min(...quotas.map(({ remaining }) => remaining));
  metrics.publish({ GitHubQuotaRemaining: lowest }, { Environment: settings.environment });
}
