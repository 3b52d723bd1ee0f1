import { jobKey, type JobRef } from '../../fleet/job.js';
import { usageOfJob, type Usage } from '../../fleet/usage.js';
import { toIsoTime } from '../../runtime/iso-time.js';
import { EXIT, type ExitCode } from '../exit.js';
import type { FleetOptions, SweptPool } from '../fleet/preview.js';
import type { Sources } from '../fleet/sources.js';
import { counted, formatDuration, formatGb, formatTime } from '../format.js';
import { categoryOfReason } from '../records/dispatch-reason.js';
import { styled, type Terminal } from '../terminal.js';
import { describeEnd } from './history-view.js';
import { causeOf, meaningOfDispatch } from './job-cause.js';
import { readJobStory, type JobStory } from './job-story.js';

export async function explainJob(
  ref: JobRef,
  sources: Sources,
  pools: SweptPool[],
  options: FleetOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  const story = await readJobStory(ref, sources, pools);
  if (!story) {
    const meaning = `There is no job ${jobKey(ref)}. A job's id is the number after /job/ in its address.`;
    if (options.json) terminal.printJson({ job: jobKey(ref), reason: 'unknown', meaning, unknown: sources.unknown });
    else terminal.print(meaning);
    return EXIT.notInFleet;
  }

  if (options.json)
    terminal.printJson({ ...viewOfJob(story, sources), ledger: sources.ledgerState, unknown: sources.unknown });
  else printJob(story, sources, terminal);
  return EXIT.ok;
}

/** The job as `--json` prints it. */
export function viewOfJob(story: JobStory, sources: Sources) {
  const { job, pool = null } = story;
  const { workflow = null, name = null, labels = null, status, conclusion = null, runnerName = null } = job;
  const usage = usageOfJob(story.ranOn?.usage, job);
  const { reason, predicate, advice } = causeOf(story, sources.aws.clock.now());
  return {
    job: jobKey(job),
    workflow,
    name,
    labels,
    status,
    conclusion,
    runnerName,
    pool,
    reason,
    meaning: `${jobKey(job)} ${predicate}.`,
    advice,
    reconciler: story.verdict?.reason ?? null,
    usage: usage ? { ...usage, from: toIsoTime(usage.from), to: toIsoTime(usage.to) } : null,
    timeline: timelineOf(story).map((entry) => ({ ...entry, at: toIsoTime(entry.at) })),
  };
}

export function printJob(story: JobStory, sources: Sources, terminal: Terminal): void {
  const { reason, meaning, advice } = viewOfJob(story, sources);
  terminal.print(styled('bold', meaning), ' ', styled('dim', `[${reason}]`));
  terminal.print(advice);
  terminal.print();
  const rows = timelineOf(story).map(({ at, event, detail }) => [
    styled('dim', formatTime(at)),
    `+${formatDuration(at - story.job.createdAt)}`,
    event,
    detail,
  ]);
  terminal.printTable(rows, { indent: '  ' });
}

const describeUsage = (used: Usage) =>
  [
    `${used.cpuMean}% of ${counted(used.cpus, 'CPU')} (peak ${used.cpuPeak}%)`,
    `${formatGb(used.memoryPeakMb)} of ${formatGb(used.memoryMb)} of memory`,
    `${formatGb(used.diskPeakMb)} of ${formatGb(used.diskMb)} of disk`,
    ...(used.oomKills > 0 ? [counted(used.oomKills, 'out-of-memory kill')] : []),
  ].join(', ');

interface Entry {
  at: number;
  event: string;
  detail: string;
}

function timelineOf({ job, pool, instances, ranOn, logged }: JobStory): Entry[] {
  const entries: Entry[] = [];
  const add = (at: number | undefined, event: string, detail = '') => {
    if (at !== undefined) entries.push({ at, event, detail });
  };
  const { lastDecision: last, runnerName } = job;
  const title = [job.workflow, job.name].filter(Boolean).join(' / ');

  add(
    job.createdAt,
    'queued',
    [title, job.labels && `with the labels ${job.labels.join(', ')}`].filter(Boolean).join(' '),
  );
  add(job.dispatchedAt, 'routed', pool && `to ${pool}`);
  for (const at of job.reconciledAt ?? []) add(at, 'dispatched', 'by the reconciler');

  // The ledger keeps only scale-up's latest reason, but the log has every one.
  const firstParked = logged.find(({ at, handler }) => at === job.firstParkedAt && handler === 'scaleUpHandler');
  const why = last?.at === job.firstParkedAt ? last : firstParked;
  add(job.firstParkedAt, 'parked', why && meaningOfDispatch(why));
  const isLaunch = last && categoryOfReason(last.reason) === 'launched';
  if (last && last.at !== job.firstParkedAt && !isLaunch) {
    add(last.at, last.waiting ? 'still parked' : 'dispatch settled', meaningOfDispatch(last));
  }

  for (const { at, instanceId } of job.launches) add(at, 'launched', instanceId);
  add(job.held?.at, 'held', job.held && `it stayed queued beside ${job.held.instanceId}, which was idle`);
  if (runnerName) add(job.startedAt, 'started', `on ${runnerName}`);
  const usage = usageOfJob(ranOn?.usage, job);
  add(usage && Math.min(usage.to, job.completedAt ?? Infinity), 'had used', usage && describeUsage(usage));
  if (job.status === 'completed') add(job.completedAt, 'ended', job.conclusion);
  for (const { id, end } of instances.values()) add(end?.at, 'instance ended', end && `${id} ${describeEnd(end)}`);
  // GitHub's times are whole seconds, so within a second the order above is the better guide.
  return entries.sort((a, b) => Math.floor(a.at / 1000) - Math.floor(b.at / 1000));
}
