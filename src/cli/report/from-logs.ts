// Without a ledger, the handlers' logs are the only trace of an instance that EC2 no longer lists.
import * as v from 'valibot';
import { parseJobKey } from '../../fleet/job.js';
import { parseIsoTime } from '../../runtime/iso-time.js';
import type { Histories } from './history.js';

const decisionSchema = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    message: v.string(),
    instanceId: v.string(),
    reason: v.optional(v.string()),
    launchedFor: v.optional(v.string()),
    evidence: v.optional(v.object({ launchedAt: v.string() })),
  }),
);

/** Takes a launch or a sweep's decision into the histories. Lines may come in any order, and others are ignored. */
export function addLogLine(
  histories: Histories,
  environment: string,
  { at, text }: { at: number; text: string },
): void {
  const parsed = v.safeParse(decisionSchema, text);
  if (!parsed.success) return;
  const { message, instanceId: id, reason, launchedFor, evidence } = parsed.output;
  const launchedAt = message.startsWith('launched ') ? at : parseIsoTime(evidence?.launchedAt);
  // Sweeps go on logging a stopped instance or a standby, which costs no instance-hours.
  if (launchedAt === undefined || reason === 'stopped' || reason?.startsWith('standby-')) return;

  const instance = histories.get(id) ?? { id, environment, source: 'logs', launchedAt, hasAllJobs: false, jobs: [] };
  histories.set(id, instance);
  instance.launchedAt = Math.min(instance.launchedAt, launchedAt);
  instance.launchedFor ??= parseJobKey(launchedFor)?.repository;
  instance.lastSeenAt = Math.max(instance.lastSeenAt ?? at, at);
  if (message.startsWith('terminated ')) instance.endedAt = at;
}
