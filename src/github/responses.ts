// Schemas that check the bodies of GitHub's responses and turn them into the fleet's own types.
import * as v from 'valibot';
import type { Job, Repository, WorkflowRun } from '../fleet/job.js';
import type { Delivery, Page } from '../fleet/ports.js';
import type { Runner, RunnerGroup } from '../fleet/runner.js';
import type { ResponseSchema } from './endpoint.js';

const time = v.pipe(v.string(), v.transform(Date.parse), v.number());

export const page = <T>(key: string, item: ResponseSchema<T>): ResponseSchema<Page<T>> =>
  v.pipe(
    v.object({ total_count: v.number(), [key]: v.array(item) }),
    v.transform((body) => ({ total: body.total_count as number, items: body[key] as T[] })),
  );

export const runner: ResponseSchema<Runner> = v.pipe(
  v.object({
    id: v.number(),
    name: v.string(),
    status: v.string(),
    busy: v.boolean(),
    os: v.nullish(v.string()),
    ephemeral: v.nullish(v.boolean()),
    version: v.nullish(v.string()),
    labels: v.nullish(v.array(v.object({ name: v.string() })), []),
  }),
  v.transform(({ id, name, status, busy, os, ephemeral, version, labels }) => ({
    id,
    name,
    busy,
    online: status !== 'offline',
    labels: labels.map((label) => label.name),
    neverConnected: status === 'offline' && !version && (os === 'unknown' || ephemeral === true),
    ephemeral: ephemeral || undefined,
  })),
);

export const runnerGroup: ResponseSchema<RunnerGroup> = v.pipe(
  v.object({
    id: v.number(),
    name: v.string(),
    default: v.optional(v.boolean(), false),
    visibility: v.nullish(v.string(), 'all'),
    allows_public_repositories: v.nullish(v.boolean(), true),
  }),
  v.transform((group) => ({
    id: group.id,
    name: group.name,
    isDefault: group.default,
    restricted: group.visibility !== 'all' || !group.allows_public_repositories,
    isPrivateOnly: !group.allows_public_repositories || undefined,
  })),
);

export const organizationName = v.pipe(
  v.object({ login: v.string() }),
  v.transform(({ login }) => login),
);

export const jitConfig = v.pipe(
  v.object({ runner: v.object({ id: v.number() }), encoded_jit_config: v.pipe(v.string(), v.nonEmpty()) }),
  v.transform((body) => ({ runnerId: body.runner.id, config: body.encoded_jit_config })),
);

export const registrationToken = v.pipe(
  v.object({ token: v.pipe(v.string(), v.nonEmpty()) }),
  v.transform((body) => body.token),
);

export const jobIn = (repository: string): ResponseSchema<Job> =>
  v.pipe(
    v.object({
      id: v.number(),
      run_id: v.number(),
      status: v.string(),
      labels: v.nullish(v.array(v.string()), []),
      // Older GHES releases have no `created_at`, but they set `started_at` as soon as the job is queued.
      created_at: v.nullish(time),
      started_at: v.nullish(time),
      completed_at: v.nullish(time),
      runner_name: v.nullish(v.string()),
      run_attempt: v.nullish(v.number()),
      name: v.nullish(v.string()),
      workflow_name: v.nullish(v.string()),
      conclusion: v.nullish(v.string()),
    }),
    v.transform((job) => ({
      repository,
      id: job.id,
      runId: job.run_id,
      status: job.status,
      labels: job.labels,
      createdAt: job.created_at ?? job.started_at ?? Infinity,
      runnerName: job.runner_name || undefined,
      runAttempt: job.run_attempt ?? undefined,
      name: job.name ?? undefined,
      workflow: job.workflow_name ?? undefined,
      startedAt: job.started_at ?? undefined,
      completedAt: job.completed_at ?? undefined,
      conclusion: job.conclusion ?? undefined,
    })),
  );

export const run: ResponseSchema<WorkflowRun> = v.pipe(
  v.object({
    id: v.number(),
    status: v.nullish(v.string(), 'unknown'),
    run_attempt: v.nullish(v.number()),
    conclusion: v.nullish(v.string()),
    workflow_id: v.nullish(v.number()),
    event: v.nullish(v.string()),
    head_branch: v.nullish(v.string()),
    head_sha: v.nullish(v.string()),
    head_repository: v.nullish(v.object({ full_name: v.nullish(v.string()) })),
  }),
  v.transform((body) => ({
    id: body.id,
    status: body.status,
    attempt: body.run_attempt ?? undefined,
    conclusion: body.conclusion ?? undefined,
    workflowId: body.workflow_id ?? undefined,
    event: body.event ?? undefined,
    branch: body.head_branch ?? undefined,
    commit: body.head_sha ?? undefined,
    headRepository: body.head_repository?.full_name ?? undefined,
  })),
);

export const repository: ResponseSchema<Repository> = v.pipe(
  v.object({
    full_name: v.string(),
    pushed_at: v.nullish(time),
    archived: v.nullish(v.boolean()),
    disabled: v.nullish(v.boolean()),
    private: v.nullish(v.boolean()),
  }),
  v.transform((body) => ({
    name: body.full_name,
    pushedAt: body.pushed_at ?? 0,
    dormant: !!(body.archived || body.disabled),
    isPublic: body.private === false || undefined,
  })),
);

export const installations = v.array(
  v.object({
    id: v.number(),
    suspended_at: v.nullish(v.string()),
    // An enterprise's installation has no login, and no repositories.
    account: v.nullish(v.object({ login: v.optional(v.string()), type: v.optional(v.string()) })),
  }),
);

export const deliveries: ResponseSchema<Delivery[]> = v.array(
  v.pipe(
    v.object({
      id: v.union([v.number(), v.bigint()]),
      guid: v.string(),
      event: v.string(),
      action: v.nullish(v.string()),
      status_code: v.number(),
      redelivery: v.boolean(),
      delivered_at: time,
    }),
    v.transform((body) => ({
      id: String(body.id),
      guid: body.guid,
      event: body.event,
      action: body.action ?? undefined,
      statusCode: body.status_code,
      redelivery: body.redelivery,
      deliveredAt: body.delivered_at,
    })),
  ),
);

export const noContent = v.pipe(
  v.unknown(),
  v.transform(() => undefined),
);
