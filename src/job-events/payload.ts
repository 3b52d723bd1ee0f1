import * as v from 'valibot';
import { parseOwner } from '../fleet/owner.js';
import type { JobFacts } from '../ledger/job-record.js';
import { parseIsoTime } from '../runtime/iso-time.js';
import { optionalOrIgnored, wholeNumber } from '../runtime/schemas.js';

const id = v.pipe(wholeNumber, v.minValue(1));

const payloadSchema = v.object({
  action: v.string(),
  workflow_job: v.object({
    id,
    labels: v.array(v.string()),
    runner_name: v.nullish(v.string()),
    created_at: v.nullish(v.string(), ''),
    started_at: v.nullish(v.string(), ''),
    completed_at: optionalOrIgnored(v.string()),
    status: optionalOrIgnored(v.string()),
    conclusion: optionalOrIgnored(v.string()),
    run_id: optionalOrIgnored(id),
    run_attempt: optionalOrIgnored(id),
    name: optionalOrIgnored(v.string()),
    workflow_name: optionalOrIgnored(v.string()),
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
  job: JobFacts & { status: string; labels: string[]; ownerType: string };
}

export function parseJobEvent(payload: unknown): JobEvent | { problem: string } {
  const parsed = v.safeParse(payloadSchema, payload, { abortEarly: true });
  if (!parsed.success) {
    const [issue] = parsed.issues;
    return { problem: `not a workflow_job payload: ${v.getDotPath(issue) ?? 'body'}: ${issue.message.slice(0, 200)}` };
  }
  const { action, workflow_job: job, repository, installation } = parsed.output;
  // A `queued` event can be for a job that still waits for an approval. The other two actions outrank a stale status.
  const hasMovedOn = action === 'in_progress' || action === 'completed';
  return {
    action,
    job: {
      repository: repository.full_name,
      id: job.id,
      installationId: installation?.id,
      ownerType: repository.owner.type,
      announced: true,
      status: !hasMovedOn && job.status === 'waiting' ? 'waiting' : action,
      labels: job.labels,
      runId: job.run_id,
      runAttempt: job.run_attempt,
      name: job.name,
      workflow: job.workflow_name,
      runnerName: job.runner_name || undefined,
      createdAt: parseIsoTime(job.created_at),
      startedAt: parseIsoTime(job.started_at),
      completedAt: parseIsoTime(job.completed_at),
      conclusion: job.conclusion,
    },
  };
}
