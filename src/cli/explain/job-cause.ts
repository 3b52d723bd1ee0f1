// Decides why a job is where it is, and what to do about that.
import { ranOutOfDisk, ranOutOfMemory, usageOfJob } from '../../fleet/usage.js';
import type { Refusal } from '../../routing/route.js';
import { isSpotReclaim } from '../../ledger/instance-record.js';
import { MINUTE_MS } from '../../runtime/clock.js';
import type { DispatchReason } from '../../scale-up/decision.js';
import { describePause } from '../fleet/pause-state.js';
import { counted, formatDuration, formatGb } from '../format.js';
import { categoryOfReason, meaningOfReason } from '../records/dispatch-reason.js';
import type { InstanceHistory, KnownEnd } from '../records/instance-history.js';
import { describeEnd } from './history-view.js';
import type { Verdict } from './job-decision.js';
import type { JobStory } from './job-story.js';
import { hasRunnerComing, type SetStory } from './set-story.js';

export interface Cause {
  /** A stable code: one of those in this file, or a handler's reason. */
  reason: string;
  /** One sentence, without its subject, which is the job. */
  predicate: string;
  advice: string;
}

const cause = (reason: string, predicate: string, advice: string): Cause => ({ reason, predicate, advice });

const NOTHING = 'Nothing needs to be done.';
const RUN_AGAIN = 'Cancel the run and start it again.';
const RUN_DOCTOR = 'Run "runnerctl doctor".';
const FREE_A_SLOT = 'Wait for a slot, or raise the maximum. "runnerctl status --instances" shows what holds the slots.';

/** A reclaimed instance's runner can report the job as ended a little before the instance is known to have gone. */
const NOTICED_WITHIN_MS = 10 * MINUTE_MS;

const REFUSAL_ADVICE: Record<Refusal['reason'], string> = {
  'no-matching-pool':
    "Correct the job's runs-on, or give a pool these labels, unless the job is meant for other runners.",
  'scale-set-job': 'Run "runnerctl status", which shows what the set last counted.',
  'repository-not-allowed': 'Add the repository to the allow list.',
  'invalid-label': "Correct the label in the job's runs-on.",
  'dynamic-labels-refused': "Remove the label from the job's runs-on, or allow it in the pool's policy.",
};

const DISPATCH_ADVICE: Partial<Record<DispatchReason, string>> = {
  'at-maximum': FREE_A_SLOT,
  overdue: FREE_A_SLOT,
  'pool-paused': 'The pool has been resumed since, so the dispatch is about to be read again.',
  'repository-not-in-group': "Give the repository access to the pool's runner group on GitHub.",
  'token-writes-limited':
    "Wait for the burst to pass. If it recurs, turn on SSM's higher throughput and set SSM_WRITES_PER_SECOND to 5.",
  'registration-limited': "Wait for GitHub's limit to pass. If it recurs, add a second App.",
  'launch-in-progress': NOTHING,
  'set-count-doubted': 'GitHub has left a runner of the set idle. Look at its status page, and at the runner group.',
  'no-capacity': 'Give the pool more instance types or subnets, let it fall back to on-demand, or raise the EC2 quota.',
  'launch-cap': `Find out why its instances did not take it. ${RUN_AGAIN}`,
  'invalid-label': REFUSAL_ADVICE['invalid-label'],
  'user-repository': 'Send the job to a pool of repository runners.',
};

export function causeOf(story: JobStory, now: number): Cause {
  const { job, ranOn, isMissing } = story;
  if (job.status === 'completed' || job.status === 'in_progress')
    return (ranOn && causeOnInstance(story, ranOn)) ?? outcome(story);
  if (isMissing) return cause('job-missing', 'no longer exists on GitHub', NOTHING);
  if (story.runHasEnded)
    return cause('run-finished', 'is shown as queued, but its run has ended', 'Start the run again.');
  if (job.status !== 'queued') {
    const advice = 'Approve the deployment, or wait for the run that is ahead of it.';
    return cause('not-ready', `waits for an approval or for its concurrency group (${job.status})`, advice);
  }
  return story.scaleSet ? whyQueuedForSet(story, story.scaleSet) : whyQueued(story, now);
}

const whilePaused = (pool: string, pause: NonNullable<JobStory['pause']>) =>
  cause('pool-paused', `waits because ${describePause(pool, pause)}`, `Run "runnerctl resume ${pool}".`);

function whyQueuedForSet({ pool = 'its pool', pause }: JobStory, set: SetStory): Cause {
  const { name, owner, problem, lastDecision } = set;
  const waits = `waits for the scale set ${name} of ${owner}`;
  if (pause) return whilePaused(pool, pause);
  if (problem) return cause(problem.reason, `${waits}: ${problem.text}`, RUN_DOCTOR);
  const unassigned =
    "GitHub assigns no job above the pool's maximum, none that max-parallel holds back, and none from a repository outside the runner group.";
  if (set.waiting === 0) return cause('not-assigned', `${waits}, to which GitHub has not assigned it`, unassigned);
  if (!lastDecision)
    return cause(
      'dispatch-waiting',
      `${waits}, about which scale-up has not decided lately`,
      `${unassigned} If none of these applies: ${RUN_DOCTOR}`,
    );
  if (!hasRunnerComing(lastDecision)) return afterDecision(waits, lastDecision);
  return cause(
    'set-served',
    `${waits}, which has a runner coming for each assigned job`,
    `The set does not say whether this is one of them. ${unassigned}`,
  );
}

function outcome({ job: { status, conclusion = 'unknown', runnerName }, ranOn }: JobStory): Cause {
  if (status === 'in_progress') return cause('running', `is running on ${runnerName ?? 'a runner'}`, NOTHING);
  if (!runnerName) return cause('ended-unstarted', `ended as ${conclusion} before any runner took it`, NOTHING);
  if (conclusion === 'success') return cause('finished', `succeeded on ${runnerName}`, NOTHING);

  const advice = "Read the job's own log on GitHub.";
  const ended = `ended as ${conclusion} on ${runnerName}`;
  if (!ranOn) return cause('finished', `${ended}, which is not an EC2 instance`, advice);
  const isEndUnknown = ranOn.end ? ranOn.end.at === undefined : ranOn.launchedAt === undefined;
  return isEndUnknown
    ? cause('end-unknown', `${ended}, and it is not known whether that instance ended first`, advice)
    : cause('finished', `${ended}, and nothing shows that the instance ended under it`, advice);
}

/** An end from outside outranks the instance's own figures. They may well explain why it shut itself down. */
const causeOnInstance = (story: JobStory, ranOn: InstanceHistory) =>
  ranOn.end?.by === 'itself'
    ? (shortage(story, ranOn) ?? death(story, ranOn))
    : (death(story, ranOn) ?? shortage(story, ranOn));

/** The cause, if the job did not succeed and its instance reported that memory or disk ran out. */
function shortage({ job }: JobStory, { id, usage }: InstanceHistory): Cause | undefined {
  const used = usageOfJob(usage, job);
  if (!used || job.status !== 'completed' || job.conclusion === 'success') return undefined;
  // A job whose runner is killed can read as cancelled. Without a kill, somebody is more likely to have cancelled it.
  if (job.conclusion === 'cancelled' && used.oomKills === 0) return undefined;
  const ended = `ended as ${job.conclusion ?? 'unknown'}, probably for lack of`;
  if (ranOutOfDisk(used) && used.oomKills === 0) {
    const predicate = `${ended} disk: ${id} reported that its disk of ${formatGb(used.diskMb)} was full`;
    return cause(
      'out-of-disk',
      predicate,
      'Give the pool a larger disk, or have the job delete what it no longer needs.',
    );
  }
  if (!ranOutOfMemory(used)) return undefined;
  const kills = used.oomKills > 0 ? `${counted(used.oomKills, 'out-of-memory kill')} and ` : '';
  return cause(
    'out-of-memory',
    `${ended} memory: ${id} reported ${kills}a peak of ${formatGb(used.memoryPeakMb)} of ${formatGb(used.memoryMb)}`,
    "Run it on a pool with more memory, or run less at once. If the peak is far below the total, look at a container's own limit.",
  );
}

/** The cause, if the job's instance ended while the job was running on it. */
function death({ job }: JobStory, { id, end }: InstanceHistory): Cause | undefined {
  if (!end || job.conclusion === 'success') return undefined;
  // GitHub shows a job as running for some minutes after its runner has gone.
  const isCertain = job.status === 'in_progress' || (end.at ?? Infinity) < (job.completedAt ?? -Infinity);
  const isLikely = end.by === 'ec2' && (end.at ?? -Infinity) < (job.completedAt ?? Infinity) + NOTICED_WITHIN_MS;
  if (!isCertain && !isLikely) return undefined;
  const [reason, advice] = afterDeath(id, end);
  return cause(reason, `${isCertain ? 'was' : 'was probably'} killed: its instance ${id} ${describeEnd(end)}`, advice);
}

function afterDeath(id: string, end: KnownEnd): [reason: string, advice: string] {
  if (isSpotReclaim(end))
    return ['spot-reclaimed', 'Run it again. Give jobs that cannot be repeated an on-demand pool.'];
  if (end.by === 'scale-down') {
    return [
      'killed-by-scale-down',
      `Run it again. "runnerctl explain ${id}" shows the evidence; keep the window and the job check on, and run the agent.`,
    ];
  }
  const where = end.by === 'someone-else' ? "CloudTrail's TerminateInstances event" : "the instance's own log";
  return ['instance-ended', `Run it again, and look at ${where}.`];
}

/** The reconciler's verdict says whether the job is looked after. The job's own records add how it came to be so. */
function whyQueued(story: JobStory, now: number): Cause {
  const { job, route, pool = 'its pool', pause, verdict } = story;
  const { lastDecision } = job;
  if (route?.refusal && job.environment === undefined && job.dispatchedAt === undefined) {
    const { reason, detail } = route.refusal;
    return cause(reason, `will get no runner here: ${detail}`, REFUSAL_ADVICE[reason]);
  }
  if (verdict?.reason === 'runner-coming') return withRunnerComing(story, verdict, now);
  if (pause) return whilePaused(pool, pause);

  switch (verdict?.reason) {
    case undefined:
      return cause('supply-unknown', 'is queued, and it is not known whether a runner is on its way', RUN_DOCTOR);
    case 'held-by-github': {
      const predicate = 'is held back by GitHub: it stayed queued beside an idle runner that could take it';
      return cause(verdict.reason, predicate, "Look at the workflow's max-parallel, and at the runner group's rules.");
    }
    case 'launch-limit':
      return cause(
        verdict.reason,
        'has had all its launches',
        `Find out why its instances did not take it. ${RUN_AGAIN}`,
      );
    case 'dispatch-waiting': {
      if (lastDecision?.waiting) return afterDecision(`is parked in ${pool}`, lastDecision);
      const predicate = `was sent to ${pool}, and scale-up has not decided on it yet`;
      return cause(verdict.reason, predicate, `If this lasts for more than a minute or two: ${RUN_DOCTOR}`);
    }
    default:
      return whyStranded(story);
  }
}

function withRunnerComing({ job, bootTimeMs }: JobStory, { instanceId }: Verdict, now: number): Cause {
  const launch = job.launches.find((one) => one.instanceId === instanceId && now - one.at < bootTimeMs);
  const age = launch && formatDuration(now - launch.at);
  return launch
    ? cause('booting', `waits for ${instanceId}, which was launched for it ${age} ago`, NOTHING)
    : cause('runner-coming', `waits for ${instanceId ?? 'a new instance'}, which is idle or booting`, NOTHING);
}

/** The job has neither a runner on its way nor a dispatch on the queue. */
function whyStranded({ job, instances, hasReconciler }: JobStory): Cause {
  const { lastDecision, launches, dispatchedAt } = job;
  const whatNext = hasReconciler ? 'The reconciler will dispatch it.' : `If no retry launches for it: ${RUN_AGAIN}`;
  if (lastDecision && isRefusal(lastDecision.reason)) return afterDecision('was dropped by scale-up', lastDecision);
  const instance = instances.get(launches.at(-1)?.instanceId ?? '');
  if (instance && !lastDecision?.waiting) return afterLaunch(instance, whatNext);
  if (lastDecision || dispatchedAt !== undefined)
    return cause('stranded', 'has no runner on its way, and its dispatch is no longer on the queue', whatNext);
  const advice = `Look at the App's recent deliveries on GitHub. ${whatNext}`;
  return cause('no-dispatch', 'is queued, and no dispatch for it was found, so its webhook may have been lost', advice);
}

const isRefusal = (reason: string) => ['dropped', 'invalid'].includes(categoryOfReason(reason) ?? '');

export const meaningOfDispatch = ({ reason, error }: { reason: string; error?: string }): string =>
  `${meaningOfReason(reason)}${error ? ` (${error})` : ''}`;

const afterDecision = (state: string, decision: { reason: string; error?: string }): Cause =>
  cause(
    decision.reason,
    `${state}: ${meaningOfDispatch(decision)}`,
    DISPATCH_ADVICE[decision.reason as DispatchReason] ?? RUN_DOCTOR,
  );

/** The job is still queued, although an instance was launched for it and has had time to boot. */
function afterLaunch({ id, end, jobs }: InstanceHistory, whatNext: string): Cause {
  const other = jobs.at(-1);
  if (other) {
    const predicate = `lost its runner: ${id} was launched for it, and GitHub gave that runner ${other.repository}#${other.id}`;
    return cause('runner-taken', predicate, whatNext);
  }
  if (end?.neverOnline && end.by !== 'ec2') {
    const advice = `"runnerctl explain ${id}" shows the end of its boot log. Check the pool's image and network. ${whatNext}`;
    return cause('boot-failed', `lost its runner: ${id} was launched for it, and never came online`, advice);
  }
  if (end) return cause('runner-lost', `lost its runner: ${id} ${describeEnd(end)}`, whatNext);
  const predicate = `has not been taken by ${id}, which was launched for it and has had time to boot`;
  return cause(
    'runner-not-taking',
    predicate,
    `"runnerctl explain ${id}" shows whether its runner is online. ${whatNext}`,
  );
}
