import * as v from 'valibot';
import type { JobRef } from '../fleet/job.js';
import { parseOwner } from '../fleet/owner.js';
import { parseIsoTime } from '../runtime/iso-time.js';

const id = v.pipe(v.number(), v.safeInteger(), v.minValue(1));

const payloadSchema = v.object({
  action: v.string(),
  workflow_job: v.object({
    id,
    labels: v.array(v.string()),
    runner_name: v.nullish(v.string()),
    created_at: v.nullish(v.string(), ''),
    started_at: v.nullish(v.string(), ''),
  }),
  repository: v.object({
    full_name: v.pipe(
      v.string(),
      v.check((name) => parseOwner(name)?.type === 'Repo', 'expected owner/name'),
    ),
    owner: v.object({ type: v.optional(v.string(), 'Organization') }),
  }),
  installation: v.nullish(v.object({ id })),
});

/** A `workflow_job` webhook. */
export interface JobEvent {
  action: string;
  job: JobRef & { labels: string[] };
  ownerType: string;
  runnerName: string | undefined;
  createdAt: number | undefined;
  startedAt: number | undefined;
}

export function parseJobEvent(payload: unknown): JobEvent | { problem: string } {
  const parsed = v.safeParse(payloadSchema, payload, { abortEarly: true });
  if (!parsed.success) {
    const [issue] = parsed.issues;
    return { problem: `not a workflow_job payload: ${v.getDotPath(issue) ?? 'body'}: ${issue.message.slice(0, 200)}` };
  }
  const { action, workflow_job: job, repository, installation } = parsed.output;
  return {
    action,
    job: { repository: repository.full_name, id: job.id, installationId: installation?.id, labels: job.labels },
    ownerType: repository.owner.type,
    runnerName: job.runner_name ?? undefined,
    createdAt: parseIsoTime(job.created_at),
    startedAt: parseIsoTime(job.started_at),
  };
}
