// Checks that GitHub sends its events to this deployment, and that they are accepted.
import { functionUrl, type DeployedFunction } from '../../aws/lambda.js';
import { searchLog } from '../../aws/log-lines.js';
import type { AwsSession } from '../../aws/session.js';
import type { Delivery } from '../../fleet/ports.js';
import { appSetupApi } from '../../github/app-setup.js';
import { MINUTE_MS, systemClock } from '../../runtime/clock.js';
import { attempt, failed, tolerate } from '../../runtime/failure.js';
import { connectAll } from '../../wiring/connect.js';
import { SILENT_RUNTIME } from '../deployment/deployment.js';
import { formatTime } from '../format.js';
import { commandFor, inAMinute, only, type Examination, type ValidHandler } from './examination.js';
import { findingsOf, type Finding } from './finding.js';
import type { LedgerView } from './ledger.js';

const { ok, warn, fail, skip, unasked } = findingsOf('webhook');

/** The reconciler has a failed delivery sent again, so one or two are no outage. */
const FAILURES_IN_AN_OUTAGE = 3;
/** A function's log lines take a moment to become searchable. */
const LOG_DELAY_MS = MINUTE_MS;

const isAccepted = ({ statusCode }: Delivery) => statusCode >= 200 && statusCode < 300;

/** A password or a query in the address may be a secret. */
function withoutSecrets(url: string): string {
  if (!URL.canParse(url)) return url;
  const { origin, pathname } = new URL(url);
  return origin + pathname;
}

async function readHook({ clients }: Examination, { settings }: ValidHandler<'reconcileHandler' | 'scaleDownHandler'>) {
  const [app] = await connectAll(clients, SILENT_RUNTIME, settings).github.apps(inAMinute());
  const { credentials } = app!;
  const api = appSetupApi(settings.ghesUrl, systemClock);
  const url = await api.webhookUrl(credentials);
  const deliveries = url ? await api.latestDeliveries(credentials) : [];
  return {
    url,
    // A new App's ping is refused, because it comes before the secret is set.
    deliveries: deliveries.filter(({ event }) => event === 'workflow_job'),
    urlOf: ({ id }: Delivery) => api.deliveryUrl(credentials, id),
  };
}

type Hook = Awaited<ReturnType<typeof readHook>>;

/** `knownUrl` is an address that the operator has said reaches the webhook's function. */
export async function checkWebhook(
  examination: Examination,
  stored: LedgerView | undefined,
  knownUrl: string | undefined,
): Promise<Finding[]> {
  const { deployment, handlers } = examination;
  const [webhook] = only(handlers, 'webhookHandler');
  const [withApp] = only(handlers, 'reconcileHandler', 'scaleDownHandler');
  if (!deployment.isWhole || !withApp || !(webhook ?? deployment.incumbentWebhook)) return [];

  const hook = await attempt(readHook(examination, withApp));
  if (failed(hook)) return [skip(`could not read the App's webhook: ${hook.message}`, 'Put the App right first.')];

  // The incumbent's webhook is behind an API gateway, whose address is not known.
  if (!webhook && !hook.url) return [fail('the App has no webhook', 'Turn it on in the settings of the App.')];
  const address = webhook && (await checkAddress(examination, webhook, hook, knownUrl));
  if (address?.level === 'fail') return [address];
  const delivered = checkDeliveries(examination, hook.deliveries);
  return [address ?? [], delivered, webhook && delivered.level === 'ok' ? checkSilence(stored) : []].flat();
}

/** GitHub does not say whether a webhook is active. One that is not has no failures, but the reconciler finds its jobs. */
function checkSilence(stored: LedgerView | undefined): Finding[] {
  return [...(stored?.scans ?? [])]
    .filter(([, { eventsArrive }]) => eventsArrive === false)
    .map(([account]) =>
      warn(
        `the reconciler's last scan of ${account} found a job of which no event had told`,
        'Check that the webhook is active, and that the App subscribes to "Workflow job".',
      ),
    );
}

async function checkAddress(
  { session }: Examination,
  { source }: ValidHandler<'webhookHandler'>,
  hook: Hook,
  knownUrl: string | undefined,
): Promise<Finding> {
  const deployed = source.deployed!;
  const { name } = deployed;
  const ours = knownUrl ?? (await attempt(functionUrl(session, name)));
  if (failed(ours)) return unasked(`the address of ${name}`, ours, 'lambda:GetFunctionUrlConfig');
  const fix = `In the App's settings on GitHub, set the webhook URL to ${ours ? withoutSecrets(ours) : `one that reaches ${name}`}`;
  if (!hook.url) return fail('the App has no webhook', fix);
  const url = withoutSecrets(hook.url);
  const sends = `the App sends its events to ${url}`;
  if (url === withoutSecrets(ours ?? '')) return ok(sends);

  const isProxy = await attempt(passesEventsOn(session, hook, deployed));
  if (failed(isProxy)) return unasked(`whether ${url} leads to ${name}`, isProxy, 'logs:FilterLogEvents');
  if (isProxy) return ok(`${sends}, which passes them on`);
  if (/^(warn|error|fatal|critical|silent)$/i.test(source.environment.LOG_LEVEL ?? ''))
    return skip(`${sends}, and ${name} logs too little to show whether they arrive`, 'Set log_level to "info".');
  return fail(`${sends}, and not to ${name}`, fix, ["No recent delivery to that address is in the function's log."]);
}

/** Another address may be a proxy in front of the function, which has then logged the id of each delivery. */
async function passesEventsOn(session: AwsSession, hook: Hook, { logGroup }: DeployedFunction): Promise<boolean> {
  const { deliveries } = hook;
  const delivery =
    deliveries.find(({ deliveredAt }) => systemClock.now() - deliveredAt > LOG_DELAY_MS) ?? deliveries.at(-1);
  if (!delivery || (await hook.urlOf(delivery)) !== hook.url) return false;
  const period = { from: delivery.deliveredAt - LOG_DELAY_MS, to: delivery.deliveredAt + LOG_DELAY_MS };
  const search = await searchLog(session, logGroup, delivery.guid, period).catch(tolerate('not-found'));
  return !!search?.lines.length;
}

/** `deliveries` is newest first. */
function checkDeliveries({ deployment }: Examination, deliveries: Delivery[]): Finding {
  const [latest] = deliveries;
  if (!latest) return ok('GitHub lists no recent delivery of a job event');
  const when = formatTime(latest.deliveredAt);
  if (isAccepted(latest)) return ok(`the latest delivery, at ${when}, was accepted`);

  const lastAccepted = deliveries.findIndex(isAccepted);
  const inARow = lastAccepted === -1 ? deliveries.length : lastAccepted;
  const details = [`Failed in a row: ${inARow}, the latest at ${when}.`];
  if (latest.statusCode === 401) {
    const message = "deliveries are answered 401: the App's webhook secret is not the stored one";
    return fail(message, commandFor(deployment, 'setup', '--org ORG'), details);
  }
  return (inARow < FAILURES_IN_AN_OUTAGE ? warn : fail)(
    latest.statusCode > 0 ? `deliveries are answered ${latest.statusCode}` : 'deliveries get no answer',
    `aws logs tail /aws/lambda/${deployment.name}-webhook --since 1h`,
    details,
  );
}
