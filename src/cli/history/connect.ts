// Chooses the credentials with which the history is read.
import { connectAll } from '../../wiring/connect.js';
import { defaultClients } from '../../wiring/default-clients.js';
import { historyAsApp, historyWithToken, type HistoryApi } from '../../github/history.js';
import { parseSettings } from '../../settings/parse.js';
import { common, github, scaleDown } from '../../settings/variables.js';
import { SILENT_RUNTIME, sweepSource } from '../deployment/deployment.js';
import { findDeployment } from '../deployment/find.js';
import { UsageError } from '../exit.js';
import type { SourceOptions } from '../settings/source.js';
import type { Terminal } from '../terminal.js';

const TOKEN_VARIABLES = ['GH_TOKEN', 'GITHUB_TOKEN'];
/** Leaves the token's owner able to use `gh` meanwhile. */
const RESERVE_OF_A_TOKEN = 200;
/** The handlers stop looking for jobs at GITHUB_QUOTA_RESERVE, so the history has to stop well above that. */
const HEADROOM_FOR_THE_HANDLERS = 1500;

export interface Connection {
  api: HistoryApi;
  /** Names the credentials in messages. */
  description: string;
  /** How many of the hour's requests to leave for others. */
  reserve: number;
}

/** A deployment that the user names is read as its App. Otherwise a personal token comes first. */
export async function connect(organization: string, options: SourceOptions, terminal: Terminal): Promise<Connection> {
  const deployment = await findDeployment(options, terminal);
  const { environment, declared, caveats, description, deployed } = sweepSource(deployment);
  for (const { problem } of caveats) terminal.warn(problem);
  const { clock } = SILENT_RUNTIME;
  const appVariable = github.appIdParameters.name;

  const tokenVariable = TOKEN_VARIABLES.find((name) => environment[name]?.trim());
  if (tokenVariable && !deployed && !declared.includes(appVariable)) {
    const token = environment[tokenVariable]!.trim();
    // An HTTP client would refuse such a header with a message that quotes it.
    if (!/^[!-~]+$/.test(token)) throw new UsageError(`${tokenVariable} holds characters that no token has`);
    const { ghesUrl, userAgent, pointsPerMinute } = github;
    const settings = parseSettings(environment, { ghesUrl, userAgent, pointsPerMinute });
    const api = historyWithToken(token, settings, organization, clock);
    return { api, description: `the token in ${tokenVariable}`, reserve: RESERVE_OF_A_TOKEN };
  }

  if (!environment[appVariable]?.trim()) {
    throw new UsageError(
      `there are no GitHub credentials in ${description}`,
      'Set GH_TOKEN to a token that can read Actions, for example: export GH_TOKEN=$(gh auth token)',
      "Or use a deployment's App, by naming the deployment with --prefix.",
    );
  }
  const settings = parseSettings(environment, { ...common, ...github, quotaReserve: scaleDown.quotaReserve });
  const services = connectAll(defaultClients(await deployment.session()), SILENT_RUNTIME, settings);
  return {
    api: historyAsApp(services.github, organization, clock),
    description: `the App of ${description}`,
    reserve: settings.quotaReserve + HEADROOM_FOR_THE_HANDLERS,
  };
}
