// Schemas for the answers of GitHub's scale-set service, which no OpenAPI description covers.
import * as v from 'valibot';
import type { SetMessage, SetNews } from '../fleet/scale-set.js';
import { SECOND_MS } from '../runtime/clock.js';
import type { ResponseSchema } from './endpoint.js';

const MOST_ITEMS_IN_A_MESSAGE = 50;

const text = v.pipe(v.string(), v.nonEmpty());
const address = v.pipe(v.string(), v.url());

export const listOf = <T>(item: ResponseSchema<T>): ResponseSchema<T[]> =>
  v.pipe(
    v.object({ count: v.number(), value: v.nullish(v.array(item), []) }),
    v.transform(({ value }) => value),
  );

const expiryOfJwt = v.pipe(
  v.string(),
  v.transform((token) => Buffer.from(token.split('.')[1] ?? '', 'base64url').toString()),
  v.parseJson(),
  v.object({ exp: v.number() }),
  v.transform(({ exp }) => exp * SECOND_MS),
);

/** A token whose expiry cannot be read is used until the service refuses it. */
export const adminToken = v.pipe(
  v.object({ url: address, token: text }),
  v.transform((body) => ({ ...body, expiresAt: v.parse(v.fallback(expiryOfJwt, Infinity), body.token) })),
);

export const group = v.object({ id: v.number(), name: v.string() });

/** The service counts running jobs among the assigned ones. */
const waitingCount = v.nullish(
  v.pipe(
    v.object({ totalAssignedJobs: v.optional(v.number(), 0), totalRunningJobs: v.optional(v.number(), 0) }),
    v.transform(({ totalAssignedJobs, totalRunningJobs }) => Math.max(0, totalAssignedJobs - totalRunningJobs)),
  ),
);

const setting = v.nullish(v.object({ disableUpdate: v.nullish(v.boolean()) }));

export const scaleSet = v.pipe(
  v.object({ id: v.number(), runnerSetting: setting, RunnerSetting: setting, statistics: waitingCount }),
  v.transform((body) => ({
    id: body.id,
    disableAutoUpdate: (body.runnerSetting ?? body.RunnerSetting)?.disableUpdate ?? false,
    count: body.statistics ?? undefined,
  })),
);

export const session = v.object({
  sessionId: text,
  messageQueueUrl: address,
  messageQueueAccessToken: text,
  statistics: waitingCount,
});

export const jitConfig = v.pipe(
  v.object({ runner: v.object({ id: v.number() }), encodedJITConfig: text }),
  v.transform((body) => ({ runnerId: body.runner.id, config: body.encodedJITConfig })),
);

const NEWS_TYPES = { JobAssigned: 'assigned', JobStarted: 'started', JobCompleted: 'completed' } as const;

const item = v.variant('messageType', [
  v.object({ messageType: v.literal('JobAvailable'), runnerRequestId: v.number() }),
  v.object({
    messageType: v.picklist(['JobAssigned', 'JobStarted', 'JobCompleted']),
    jobId: v.nullish(v.string()),
    runnerRequestId: v.nullish(v.number(), 0),
    ownerName: text,
    repositoryName: text,
    workflowRunId: v.pipe(v.number(), v.safeInteger(), v.minValue(0)),
    scaleSetAssignTime: v.nullish(v.string(), ''),
    runnerName: v.nullish(v.string()),
  }),
]);

/** An item that cannot be read is skipped, because its message would otherwise come again for ever. The count remains. */
function toNews(unread: unknown, now: number): SetNews[] {
  const parsed = v.safeParse(item, unread);
  if (!parsed.success) return [];
  const { output } = parsed;
  if (output.messageType === 'JobAvailable') return [{ type: 'available', requestId: output.runnerRequestId }];
  // A time that is not set is sent as the year 1.
  const assignedAt = Date.parse(output.scaleSetAssignTime);
  const job = {
    key: output.jobId || String(output.runnerRequestId),
    repository: `${output.ownerName}/${output.repositoryName}`,
    runId: output.workflowRunId,
    assignedAt: assignedAt > 0 ? Math.min(assignedAt, now) : now,
  };
  const type = NEWS_TYPES[output.messageType];
  return [type === 'assigned' ? { type, job } : { type, job, runnerName: output.runnerName || undefined }];
}

/** The body is a JSON array inside a string, or is empty. */
const items = v.fallback(v.pipe(v.string(), v.parseJson(), v.array(v.unknown())), []);

export const message = (now: number): ResponseSchema<SetMessage> =>
  v.pipe(
    v.object({ messageId: v.number(), statistics: waitingCount, body: v.optional(items, '') }),
    v.transform(({ messageId, statistics, body }) => ({
      id: messageId,
      count: statistics ?? undefined,
      news: body.flatMap((one) => toNews(one, now)),
      hasMore: body.length >= MOST_ITEMS_IN_A_MESSAGE,
    })),
  );
