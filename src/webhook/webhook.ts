import { jobKey } from '../fleet/job.js';
import type { Pool } from '../fleet/pools.js';
import { parseJobEvent, type JobEvent } from '../job-events/payload.js';
import { recordJobEvent } from '../job-events/record.js';
import { waitMetric, type JobWait } from '../job-events/wait-metric.js';
import { withFacts, type JobRecord } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { Report, ReportFormat } from '../report/decision.js';
import { choosePools, route, routedMessage } from '../routing/route.js';
import { cached } from '../runtime/cached.js';
import { SECOND_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { toIsoTime } from '../runtime/iso-time.js';
import { WEBHOOK_TIME } from '../runtime/time-budgets.js';
import type { WebhookSettings } from '../settings/handlers.js';
import { allowListLoader, poolsLoader } from '../settings/load-pools.js';
import { headerOf, openRequest, reply, type HttpRequest, type HttpResponse, type Reply } from './request.js';

/** With the ten seconds that this handler may take, an event that is on time is queued within a minute of its job. */
const LATE_MS = 50 * SECOND_MS;

type Answer = Reply & { wait?: JobWait };

export interface WebhookDecision extends Reply {
  /** GitHub's id for the delivery. */
  delivery?: string;
  error?: string;
}

export const WEBHOOK_REPORT: ReportFormat<WebhookDecision, Reply['reason']> = {
  describe: ({ statusCode, reason, message, job, delivery, error }) => ({
    reason,
    level: statusCode >= 500 ? 'error' : statusCode >= 400 ? 'warn' : 'info',
    message: `${reason}: ${message}`,
    job,
    error,
    details: { statusCode, delivery },
  }),
};

export function createWebhook(
  services: LedgerServices<'parameters' | 'queues' | 'instances'>,
  settings: WebhookSettings,
): (request: HttpRequest, deadline: Deadline) => Promise<Report<WebhookDecision, HttpResponse>> {
  const { clock, ledger, parameters, queues } = services;
  const loadPools = poolsLoader(services, settings);
  const loadAllowList = allowListLoader(services, settings);
  const loadSecret = cached(
    clock,
    async (deadline) => (await parameters.read([settings.secretParameter], deadline))[0]!,
  );

  async function dispatch({ job }: JobEvent, deadline: Deadline): Promise<Reply> {
    const { ownerType, createdAt } = job;
    const { pools, refusal } = route(await loadPools(deadline), await loadAllowList(deadline), job);
    if (refusal) return reply(202, refusal.reason, `${jobKey(job)}: ${refusal.detail}`);
    const chosen = choosePools(pools, settings.selectionStrategy, services.random);
    const summary = `${jobKey(job)} to ${chosen.map((pool) => pool.key).join(', ')}`;
    if (settings.dryRun) return reply(202, 'would-dispatch', summary);

    // A late or redelivered event would otherwise pass for fresh, and boot a runner unchecked.
    const lateness = createdAt !== undefined &&
      clock.now() - createdAt > LATE_MS && { firstSeenAt: toIsoTime(createdAt) };
    const now = clock.now();
    const withDispatch = (record?: JobRecord) =>
      Object.assign(withFacts(record, job, now), { environment: chosen[0]!.environment, dispatchedAt: now });
    const send = (pool: Pool) => {
      const body = JSON.stringify(Object.assign(routedMessage(job, ownerType, pool), lateness));
      return attempt(queues.send(pool.queueUrl, body, undefined, deadline));
    };
    const [sent, stored] = await Promise.all([
      Promise.all(chosen.map(send)),
      ledger.updateJob(job.id, withDispatch, deadline),
    ]);
    // An event that the table has missed is refused, so that it is sent again. Its dispatch is out, and a copy costs nothing.
    const failure = [...sent, stored].find(failed) ?? ledger.outage;
    if (failure) throw failure;
    return reply(201, 'dispatched', summary);
  }

  /** Whatever the allow list says: an organisation's runner can take a job from any of its repositories. */
  async function record(event: JobEvent, deadline: Deadline): Promise<Answer> {
    const pools = await loadPools(deadline);
    const ours = route(pools, [], event.job).pools.length > 0;
    const environments = pools.map((pool) => pool.environment);
    const { reason, wait } = await recordJobEvent(
      services,
      { environments, ours, dryRun: settings.dryRun },
      event,
      deadline,
    );
    return { wait, ...reply(reason === 'recorded' ? 200 : 202, reason, `${jobKey(event.job)} ${event.action}`) };
  }

  async function answer(request: HttpRequest, deadline: Deadline): Promise<Answer> {
    const opened = await openRequest(request, () => loadSecret(deadline));
    if ('statusCode' in opened) return opened;
    const eventName = headerOf(request, 'x-github-event');
    if (!eventName) return reply(400, 'malformed', 'there is no X-GitHub-Event header');
    if (eventName === 'ping') return reply(200, 'ping', 'pong');
    if (eventName !== 'workflow_job') return reply(202, 'other-event', 'only workflow_job events are used');

    const event = parseJobEvent(opened.payload);
    if ('problem' in event) return reply(400, 'malformed', event.problem);
    return { job: jobKey(event.job), ...(await (event.action === 'queued' ? dispatch : record)(event, deadline)) };
  }

  return async (request, deadline) => {
    const result = await attempt(answer(request, WEBHOOK_TIME.answer(deadline)));
    // The cause names AWS resources, and the caller may be anyone, so it goes to the log alone.
    const { wait, ...decision }: Answer & { error?: string } = failed(result)
      ? { ...reply(503, 'failed', 'the event could not be handled'), error: result.message }
      : result;
    const { statusCode, reason, message } = decision;
    return {
      decisions: [{ delivery: headerOf(request, 'x-github-delivery')?.slice(0, 64), ...decision }],
      metrics: statusCode < 400 ? {} : { [statusCode >= 500 ? 'WebhookFailed' : 'WebhookRefused']: 1 },
      otherMetrics: waitMetric(wait, settings),
      result: {
        statusCode,
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify({ reason, message }),
      },
    };
  };
}
