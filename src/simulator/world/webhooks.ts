import { createHmac, createSecretKey } from 'node:crypto';
import type { Delivery } from '../../fleet/ports.js';
import { MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import { toIsoTime } from '../../runtime/iso-time.js';
import type { HttpRequest } from '../../webhook/request.js';
import type { Context } from './context.js';
import type { TrueJob } from './truth.js';

export const WEBHOOK_SECRET = 'simulated';
const SIGNING_KEY = createSecretKey(WEBHOOK_SECRET, 'utf8');

const CONCLUSIONS = {
  success: 'success',
  cancelled: 'cancelled',
  expired: 'cancelled',
  lost: 'failure',
  killed: 'failure',
};

interface Webhook {
  job: TrueJob;
  guid: string;
  action: TrueJob['status'];
  body: string;
}

/** GitHub's `workflow_job` webhooks, and its log of their deliveries. */
export class Webhooks {
  /** GitHub's log, as it is listed with `status=failure`. Oldest first, and a delivery's id is its index. */
  readonly failedDeliveries: Delivery[] = [];
  inTransit = 0;
  /** The endpoint that GitHub delivers to. It is told whose `queued` event this is, and resolves to the HTTP status. */
  receiver: ((request: HttpRequest, queued: TrueJob | undefined) => Promise<number>) | undefined;
  readonly #context: Context;
  readonly #sent: Webhook[] = [];

  constructor(context: Context) {
    this.#context = context;
  }

  announce(job: TrueJob): void {
    const { clock, faults, random, observer, startAt } = this.#context;
    const { repository, webhookAtMs } = job.spec;
    const createdAt = toIsoTime(job.createdAt);
    const workflow_job = {
      id: job.id,
      run_id: job.runId,
      run_attempt: 1,
      status: job.status,
      conclusion: job.ending ? CONCLUSIONS[job.ending] : null,
      labels: job.labels,
      runner_name: job.runnerName ?? null,
      created_at: createdAt,
      started_at: job.startedAt === undefined ? createdAt : toIsoTime(job.startedAt),
      completed_at: job.endedAt === undefined ? null : toIsoTime(job.endedAt),
    };
    const body = JSON.stringify({
      action: job.status,
      workflow_job,
      repository: { full_name: repository, owner: { type: 'Organization' } },
    });
    const webhook = { job, guid: `${job.id}-${job.status}`, action: job.status, body };

    if (faults.strikes('lostWebhook')) {
      if (job.status === 'queued') observer.dispatchHarmed?.(job, 'lost-webhook');
      // Half of them fail on the way and can be redelivered; the others are never sent.
      if (random.chance(0.5)) this.#log(webhook, 502, false);
      return;
    }
    const dueMs =
      job.status === 'queued' && webhookAtMs !== undefined
        ? startAt + webhookAtMs - clock.now()
        : random.between(200, 2000);
    const lateMs = () => random.between(10 * SECOND_MS, 10 * MINUTE_MS);
    const isLate = faults.strikes('lateWebhook');
    const delayMs = isLate ? dueMs + lateMs() : dueMs;
    if (job.status === 'queued' && (isLate || webhookAtMs !== undefined))
      observer.dispatchHarmed?.(job, 'late-webhook', clock.now() + delayMs);
    this.#deliver(webhook, delayMs, false);
    if (faults.strikes('duplicateWebhook')) this.#deliver(webhook, dueMs + (random.chance(0.5) ? lateMs() : 0), false);
  }

  redeliver(id: string): void {
    this.#deliver(this.#sent[Number(id)]!, SECOND_MS, true);
  }

  #deliver(webhook: Webhook, delayMs: number, redelivery: boolean): void {
    const { body } = webhook;
    const signature = `sha256=${createHmac('sha256', SIGNING_KEY).update(body).digest('hex')}`;
    const request = { body, headers: { 'x-github-event': 'workflow_job', 'x-hub-signature-256': signature } };
    this.inTransit += 1;
    this.#context.clock.after(delayMs, () => {
      void (
        this.receiver?.(request, webhook.action === 'queued' ? webhook.job : undefined) ?? Promise.resolve(404)
      ).then((statusCode) => {
        this.inTransit -= 1;
        if (statusCode < 300) webhook.job.acceptedAt[webhook.action] ??= this.#context.clock.now();
        this.#log(webhook, statusCode, redelivery);
      });
    });
  }

  #log(webhook: Webhook, statusCode: number, redelivery: boolean): void {
    if (statusCode < 300) return;
    const { guid, action } = webhook;
    const id = String(this.#sent.push(webhook) - 1);
    this.failedDeliveries.push({
      id,
      guid,
      action,
      event: 'workflow_job',
      statusCode,
      redelivery,
      deliveredAt: this.#context.clock.now(),
    });
  }
}
