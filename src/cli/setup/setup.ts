import { ssmSecrets, type SecretStore } from '../../aws/secrets.js';
import { ACCOUNT_NAME } from '../../fleet/owner.js';
import { appSetupApi, type AppSetupApi } from '../../github/app-setup.js';
import { SECOND_MS, systemClock } from '../../runtime/clock.js';
import { Deadline } from '../../runtime/deadline.js';
import { attempt, failed, type Failure } from '../../runtime/failure.js';
import { isTransient, retry } from '../../runtime/retry.js';
import { settingsOf, type Deployment } from '../deployment/deployment.js';
import { findDeployment } from '../deployment/find.js';
import { diagnose, printDiagnosis } from '../doctor/doctor.js';
import { EXIT, UsageError, type ExitCode } from '../exit.js';
import { styled, type Terminal } from '../terminal.js';
import { createAppInBrowser, installationUrl } from './browser-flow.js';
import { insistOnNamed, insistOnNoStrangers, otherOwnerOf, readAllowList, type AllowList } from './owners.js';
import { planApp, type AppPlan } from './plan.js';
import { credentialsOf, findStoredApp, storeApp, webhookSecret, type StoredApp } from './stored-app.js';

const POLL_MS = 2 * SECOND_MS;

export interface SetupOptions {
  prefix: string;
  org: string;
  webhookUrl?: string;
  kmsKeyId?: string;
  overwrite?: boolean;
  port: number;
  waitSeconds: number;
  profile?: string;
  region?: string;
  json?: boolean;
}

interface Setup {
  plan: AppPlan;
  allowList: AllowList | undefined;
  secrets: SecretStore;
  api: AppSetupApi;
  options: SetupOptions;
  terminal: Terminal;
}

/** Each step looks at what is already there, so the command can be run again at any time. */
export async function setup(options: SetupOptions, terminal: Terminal): Promise<ExitCode> {
  const { org, webhookUrl } = options;
  if (!ACCOUNT_NAME.test(org)) {
    throw new UsageError(`--org ${org} is not an organisation's name`, 'For https://github.com/acme, pass --org acme.');
  }
  if (webhookUrl !== undefined && !(URL.canParse(webhookUrl) && /^https?:\/\//.test(webhookUrl))) {
    throw new UsageError(`--webhook-url ${webhookUrl} is not an http or https address`);
  }
  const deployment = await findDeployment(options, terminal);
  const plan = await planApp(deployment, org, webhookUrl);
  const secrets = ssmSecrets(await deployment.session(), options.kmsKeyId);
  // A scale set names its owner, so without a webhook no stranger's job can arrive.
  const allowList = plan.webhook && (await readAllowList(deployment));
  insistOnNamed(allowList, org);
  const run: Setup = { plan, allowList, secrets, api: appSetupApi(plan.ghesUrl, systemClock), options, terminal };

  const found = options.overwrite ? undefined : await findStoredApp(secrets, run.api, plan);
  if (found) terminal.printError(`Using the App ${found.app.name}, which is already stored.`);
  const stored = found ?? (await createApp(run));
  if (!stored) return unfinished(run, 'no App was stored in time');

  await connectWebhook(run, stored);
  const installationId = await awaitInstallation(run, stored);
  if (installationId === undefined) return unfinished(run, `the App is not installed on ${org} yet`);
  await storeInstallationId(run, installationId);
  await narrowAllowList(run, stored);
  terminal.printError(`The App is installed on ${org}.`);

  const diagnosis = await diagnose(
    deployment,
    { profile: options.profile, namedOwners: [], iam: true, webhookUrl },
    terminal,
  );
  const { id, name, html_url: url } = stored.app;
  if (options.json) terminal.printJson({ ...diagnosis, app: { id, name, url, created: !found, installationId } });
  else printDiagnosis(diagnosis, terminal);
  if (diagnosis.ok) offerBootTest(run, deployment);
  return diagnosis.ok ? EXIT.ok : EXIT.findings;
}

function offerBootTest({ options: { prefix, org, profile, region }, terminal }: Setup, { pools }: Deployment): void {
  const account = `${profile ? ` --profile ${profile}` : ''}${region ? ` --region ${region}` : ''}`;
  terminal.printError('To prove that a pool boots, with one instance that no job can use:');
  for (const { key, route, handlers } of pools) {
    const scope = route?.scaleSet ? undefined : settingsOf(handlers, 'scaleUpHandler')?.scope.type;
    const owner = scope === 'Org' ? ` --owner ${org}` : scope === 'Repo' ? ` --owner ${org}/REPOSITORY` : '';
    terminal.printError(styled('cyan', `  runnerctl doctor --prefix ${prefix}${account} --boot ${key}${owner}`));
  }
}

function unfinished({ options, terminal }: Setup, reason: string): ExitCode {
  terminal.printError(
    styled('red', 'error: '),
    `${reason}. Run the command again, without --overwrite once an App is stored.`,
  );
  if (options.json) terminal.printJson({ ok: false, unfinished: reason });
  return EXIT.findings;
}

async function createApp({ plan, secrets, api, options, terminal }: Setup): Promise<StoredApp | undefined> {
  // Writing this first finds missing AWS rights before GitHub hands over a key that could not be stored.
  if (plan.webhook) await webhookSecret(secrets, plan.webhook.secretParameter, false);

  const app = await createAppInBrowser(plan, {
    port: options.port,
    timeoutMs: options.waitSeconds * SECOND_MS,
    onListening(url) {
      terminal.printError(`The App will have ${plan.rights.map(({ label }) => label).join(', ')}.`);
      terminal.printError(plan.webhook ? `Its webhook will be ${plan.webhook.url}` : 'It will have no webhook.');
      terminal.printError(`Open this in a browser on this machine, as an owner of ${plan.org}:`);
      terminal.printError(styled('cyan', `  ${url}`));
    },
    convert: (code) => api.convertManifest(code),
    store: (created) => storeApp(secrets, plan, created, options.overwrite ?? false),
    onProblem: (message) => terminal.warn(message),
  });
  if (!app) return undefined;
  terminal.printError(
    `Created the App ${app.name}, and stored it in ${plan.parameters.id} and ${plan.parameters.key}.`,
  );
  return { app, credentials: credentialsOf(plan, app.id, app.pem) };
}

/** For a few seconds, parts of GitHub may not know a new App. */
const isWorthWaitingFor = (failure: Failure) => isTransient(failure) || failure.code === '401';

/** GitHub never shows an App's webhook secret, so the only way to know that it matches ours is to set it. */
async function connectWebhook({ plan, secrets, api, options }: Setup, { app, credentials }: StoredApp): Promise<void> {
  const { webhook } = plan;
  if (!webhook) return;
  const patiently = <T>(request: () => Promise<T>) =>
    retry(systemClock, new Deadline(systemClock, 30 * SECOND_MS), { attempts: 8, when: isWorthWaitingFor }, request);

  const url = await patiently(() => api.webhookUrl(credentials));
  const withoutSlash = (text = '') => text.replace(/\/$/, '');
  if (withoutSlash(url) !== withoutSlash(webhook.url)) {
    throw new UsageError(
      `the App ${app.name} ${url ? `sends its events to ${url}` : 'has no webhook'}, so its webhook was left alone`,
      `To move it to ${plan.prefix}, set its webhook URL to ${webhook.url} on GitHub, and run this again.`,
      'If its address does reach this deployment, pass it as --webhook-url.',
    );
  }
  const secret = await webhookSecret(secrets, webhook.secretParameter, options.overwrite ?? false);
  await patiently(() => api.setWebhookSecret(credentials, secret));
}

async function awaitInstallation(run: Setup, stored: StoredApp): Promise<number | undefined> {
  const { plan, api, options, terminal } = run;
  const deadline = new Deadline(systemClock, options.waitSeconds * SECOND_MS);
  for (let isFirst = true; ; isFirst = false) {
    const id = await attempt(api.installationId(stored.credentials, plan.org));
    if (typeof id === 'number') return id;
    if (failed(id) && (deadline.expired || !isWorthWaitingFor(id))) throw id;
    if (isFirst) askForInstallation(run, stored);
    if (deadline.expired) return undefined;
    terminal.progress('Waiting for the installation...');
    await systemClock.sleep(Math.min(POLL_MS, deadline.remainingMs));
  }
}

function askForInstallation({ plan: { org, webhook }, allowList, terminal }: Setup, { app }: StoredApp): void {
  const appOwner = otherOwnerOf(app, org);
  if (appOwner) {
    insistOnNoStrangers(allowList, appOwner, org);
    if (!allowList && webhook)
      terminal.warn("Anyone can install a public App, so first set the incumbent's repository_white_list.");
    terminal.printError(`The App belongs to ${appOwner}, and ${org} cannot install it while it is private.`);
    terminal.printError(`As an owner of ${appOwner}, click "Make public" under "Advanced" in the App's settings.`);
  }
  terminal.printError(`Now install it on ${org}, for every repository that will use the runners:`);
  terminal.printError(styled('cyan', `  ${installationUrl(app)}`));
}

/** From now on, making the App public lets nobody in. Another account that has installed it already may be in use. */
async function narrowAllowList({ plan: { org }, allowList, api, terminal }: Setup, { app, credentials }: StoredApp) {
  if (!allowList?.narrowTo || !app.owner?.login) return;
  if ((await api.installedOn(credentials)).some((login) => login.toLowerCase() !== org.toLowerCase())) return;
  await allowList.narrowTo(org);
  terminal.printError(`Only ${org} gets runners. To serve others too, name them all in repository_allow_list.`);
}

/** The parameter is optional, but the handlers cannot sign in while one that they name is missing. */
async function storeInstallationId({ plan, secrets, options }: Setup, id: number): Promise<void> {
  const name = plan.parameters.installationId;
  const overwrite = options.overwrite ?? false;
  if (!name || (!overwrite && (await secrets.read(name)) !== undefined)) return;
  await secrets.write(name, String(id), { description: "Id of the GitHub App's installation", overwrite });
}
