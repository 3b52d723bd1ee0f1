import * as v from 'valibot';
import { parseIsoTime } from '../runtime/iso-time.js';
import { optionalOrIgnored, wholeNumber } from '../runtime/schemas.js';
import type { JobRef } from './job.js';
import { ACCOUNT_NAME, REPOSITORY_NAME } from './owner.js';

/** Unknown fields are kept, so that a message passes through whole. */
const messageSchema = v.looseObject({
  /** The job's id. Only this and the repository are required. */
  id: v.pipe(wholeNumber, v.minValue(1)),
  /** `workflow_job`. */
  eventType: optionalOrIgnored(v.string()),
  /** The repository's account. */
  repositoryOwner: v.pipe(v.string(), v.regex(ACCOUNT_NAME, 'not an account name')),
  /** Its name, without the account. */
  repositoryName: v.pipe(v.string(), v.regex(REPOSITORY_NAME, 'not a repository name')),
  /** `Organization` or `User`. */
  repoOwnerType: optionalOrIgnored(v.string()),
  /** A hint: the first App's installation, or 0. */
  installationId: optionalOrIgnored(wholeNumber),
  /** The build queue's URL. */
  queueId: optionalOrIgnored(v.string()),
  /** The job's labels. */
  labels: v.nullish(v.array(v.string())),
  /** `true` from our webhook and reconciler, whose policy checks each item of a list in a label. */
  labelsCheckedByItem: optionalOrIgnored(v.boolean()),
  /** On a retry: 0 for the first. A retry also has the `messageId` of the message before it. */
  retryCounter: optionalOrIgnored(wholeNumber),
  /** On a retry: the launches so far. If absent, `retryCounter` + 1, leaving at least one. */
  launches: optionalOrIgnored(wholeNumber),
  /** On a retry, when the first message was sent. From the reconciler or a late webhook, when the job was created. */
  firstSeenAt: optionalOrIgnored(v.string()),
  /** From the reconciler or the instance event handler: the number of the attempt, from 1. */
  reconcileAttempt: optionalOrIgnored(wholeNumber),
});

/** The body of a build or retry message. */
export type DispatchMessage = v.InferOutput<typeof messageSchema>;

/** The part of Lambda's SQS record that is read. */
export interface QueueRecord {
  messageId: string;
  body: string;
  receiptHandle?: string;
  attributes?: { SentTimestamp?: string; ApproximateReceiveCount?: string };
}

export interface QueueEvent {
  Records: QueueRecord[];
}

export interface Dispatch {
  messageId: string;
  message: DispatchMessage;
  job: JobRef;
  sentAt: number;
  firstSeenAt: number;
  redelivered: boolean;
}

export function parseDispatch(record: QueueRecord, now: number): Dispatch | { problem: string } {
  let body: unknown;
  try {
    body = JSON.parse(record.body);
  } catch (error) {
    return { problem: `the body is not JSON: ${(error as SyntaxError).message}` };
  }
  const parsed = v.safeParse(messageSchema, body);
  if (!parsed.success) {
    return { problem: parsed.issues.map((issue) => `${v.getDotPath(issue) ?? 'body'}: ${issue.message}`).join('; ') };
  }
  const message = parsed.output;
  const sentAt = Number(record.attributes?.SentTimestamp) || now;
  return {
    messageId: record.messageId,
    message,
    job: {
      repository: `${message.repositoryOwner}/${message.repositoryName}`,
      id: message.id,
      installationId: message.installationId || undefined,
    },
    sentAt,
    firstSeenAt: Math.min(sentAt, parseIsoTime(message.firstSeenAt) ?? sentAt),
    redelivered: Number(record.attributes?.ApproximateReceiveCount) > 1,
  };
}

/** The stock build message. */
export function buildMessage(job: JobRef, labels: string[], repoOwnerType: string, queueUrl: string): DispatchMessage {
  const [repositoryOwner = '', repositoryName = ''] = job.repository.split('/');
  return {
    id: job.id,
    eventType: 'workflow_job',
    repositoryOwner,
    repositoryName,
    repoOwnerType,
    installationId: job.installationId ?? 0,
    queueId: queueUrl,
    labels,
  };
}

/** Whether it comes from job retry or the reconciler, and not from a webhook. */
export const isLaterDispatch = (message: DispatchMessage): boolean =>
  message.retryCounter !== undefined || message.reconcileAttempt !== undefined;

/** The same for every copy of a dispatch, and different for each retry: the value of the `ghr:dispatch` tag. */
export function dispatchKey({ id, retryCounter, reconcileAttempt }: DispatchMessage): string {
  if (reconcileAttempt !== undefined) return `${id}:reconcile-${reconcileAttempt}`;
  return `${id}:${retryCounter ?? 'first'}`;
}

/** Only the key of a dispatch from the reconciler has an `attempt`. */
export function parseDispatchKey(key: string | undefined): { jobId: number; attempt?: number } | undefined {
  const match = /^(\d+):(?:first|\d+|reconcile-(\d+))$/.exec(key ?? '');
  return match ? { jobId: Number(match[1]), attempt: match[2] ? Number(match[2]) : undefined } : undefined;
}
