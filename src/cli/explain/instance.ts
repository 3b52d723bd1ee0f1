import { hasEnded, isInFleet, type Instance } from '../../fleet/instance.js';
import { jobKey } from '../../fleet/job.js';
import { APPLICATION, TAG } from '../../fleet/tags.js';
import { HISTORY_MS } from '../../ledger/records.js';
import type { SweepReason } from '../../scale-down/decision.js';
import { EXIT, type ExitCode } from '../exit.js';
import { aboutPool, previewSweep, type FleetOptions, type SweptPool } from '../fleet/preview.js';
import { stepDeadline, type Sources } from '../fleet/sources.js';
import { CATEGORY_STYLES, dangerTo, timeOrNull, type InstanceView } from '../fleet/view.js';
import { formatDuration, formatTime } from '../format.js';
import { styled, type Span, type Terminal } from '../terminal.js';
import { describeEnd, describeEvidence, readInstanceHistory, type InstanceHistory } from './instance-history.js';

const AFTER_ITS_JOB = 'once its job has ended and it has been idle for the window';

/** When an instance could go, for the decisions that name no time. */
const CONDITIONS: Partial<Record<SweepReason, string>> = {
  busy: AFTER_ITS_JOB,
  'job-running': AFTER_ITS_JOB,
  bypassed: `not until its ${TAG.bypassRemoval} tag is removed`,
  'no-owner': `never by scale-down; set its ${TAG.owner} and ${TAG.ownerType} tags, or terminate it yourself`,
  'idle-reserve': 'once the idle period ends, or another runner takes its place in the reserve',
  'warm-reserve': 'once the warm pool no longer renews its lease, and it has been idle for the window',
  'standby-ready': 'once the warm pool replaces it, or no longer renews its lease',
  'standby-preparing': 'if it has not stopped five minutes after the boot time',
  'reading-failed': 'not while its runner cannot be read',
};

const JOB_LOOKUPS = {
  none: 'none in progress',
  failed: 'unknown: the jobs API could not be read',
  incomplete: 'none found, but the organisation is too large to scan in full',
  'not-asked': 'not looked up',
};

/** A label and its value. A fact without a value is not printed. */
type Fact = [label: string, value: string | null | undefined];

export async function explainInstance(
  instanceId: string,
  sources: Sources,
  pools: SweptPool[],
  options: FleetOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  const describe = async () => (await sources.aws.instances.describe({ ids: [instanceId] }, stepDeadline()))[0];
  const poolOf = (environment: string | undefined) => pools.find((pool) => pool.environment === environment);

  let instance = await describe();
  const livePool = instance && isInFleet(instance) ? poolOf(instance.environment) : undefined;
  const scan = options.jobLookup === false ? 'as-a-sweep' : 'all';
  const view = livePool && (await previewSweep(sources, livePool, scan, instanceId)).instances[0];
  // It may have ended while the sweep was being previewed.
  if (livePool && !view) instance = await describe();

  const now = sources.aws.clock.now();
  const known = await readInstanceHistory(sources, instanceId, instance, now - HISTORY_MS);
  const history = await viewOfHistory(sources, known);
  const pool = poolOf(known.environment);
  // Under `--prefix`, an instance that is in no pool has no scale-down whose settings could be shown.
  const shown = pool ?? (sources.deployment.isWhole ? undefined : pools[0]);
  const about = {
    ...(shown ? aboutPool(sources, shown) : { region: sources.session.region }),
    pool: pool?.key ?? null,
    ledger: sources.ledgerState,
  };

  if (view) {
    if (options.json) terminal.printJson({ ...about, inFleet: true, ...view, history, unknown: sources.unknown });
    else printLiveInstance(view, history, livePool, sources, terminal);
    const danger = dangerTo(view);
    if (danger) terminal.warn(danger);
    return view.category === 'unknown' ? EXIT.unreachable : EXIT.ok;
  }

  const [reason, predicate] = whyNotInFleet(instance, known, sources, pools);
  const meaning = `${instanceId} ${predicate}.`;
  if (sources.ledgerState === 'none' && (known.end || !instance)) {
    sources.noteUnknown('there is no ledger, so only what EC2 and the logs still hold is known');
  }
  if (options.json) {
    terminal.printJson({ ...about, instanceId, inFleet: false, reason, meaning, history, unknown: sources.unknown });
  } else {
    terminal.print(styled('bold', meaning));
    if (known.end) printFacts(factsOfEnded(history, pool?.key ?? known.environment, now), terminal);
  }
  return EXIT.notInFleet;
}

function whyNotInFleet(
  instance: Instance | undefined,
  { end, environment }: InstanceHistory,
  { session, deployment }: Sources,
  pools: SweptPool[],
): [reason: string, predicate: string] {
  if (!instance && !end) {
    const causes = 'it is in another region or account, or was terminated over an hour ago';
    return ['unknown', `is not known to EC2 in ${session.region}: ${causes}`];
  }
  const state = instance?.state ?? 'terminated';
  if (!environment) {
    const tags = `${TAG.application}=${APPLICATION} and ${TAG.environment}`;
    return ['not-a-runner', `is ${state}, but scale-down sees only instances tagged ${tags}`];
  }
  if (!pools.some((pool) => pool.environment === environment)) {
    const ours = deployment.isWhole ? `a pool of ${deployment.name}` : pools[0]!.environment;
    return ['other-environment', `is ${state} in environment ${environment}, not ${ours}`];
  }
  if (end && (!instance || hasEnded(instance))) return ['terminated', `is ${state}: it ${describeEnd(end)}`];
  return instance && isInFleet(instance)
    ? ['unlisted', "is too new for EC2's listings; ask again shortly"]
    : ['stopped', `is ${state}, and scale-down leaves it alone`];
}

/** The instance's history as `--json` prints it, with what the ledger knows of its jobs. */
async function viewOfHistory(sources: Sources, history: InstanceHistory) {
  const { end, launchedFor, standby, jobs } = history;
  const ids = jobs.map(({ id }) => id);
  const records = await sources.readLedger((ledger, deadline) => ledger.readJobs(ids, deadline));
  return {
    type: history.type ?? null,
    market: history.market ?? null,
    zone: history.zone ?? null,
    launchedAt: timeOrNull(history.launchedAt),
    launchedFor: launchedFor ? jobKey(launchedFor) : null,
    standby: standby
      ? {
          stoppedAt: timeOrNull(standby.stoppedAt),
          startedAt: timeOrNull(standby.startedAt),
          diskGb: standby.diskGb ?? null,
        }
      : null,
    onlineAt: timeOrNull(history.onlineAt),
    jobs: jobs.map((job) => {
      const { name = null, workflow = null, conclusion = null } = records?.get(job.id) ?? {};
      return { job: jobKey(job), startedAt: timeOrNull(job.startedAt), workflow, name, conclusion };
    }),
    end: end
      ? {
          at: timeOrNull(end.at),
          by: end.by,
          reason: end.reason ?? null,
          evidence: describeEvidence(end) ?? null,
          neverOnline: end.neverOnline ?? null,
        }
      : null,
  };
}

type HistoryView = Awaited<ReturnType<typeof viewOfHistory>>;

function when(time: string, now: number): string {
  const aheadMs = Date.parse(time) - now;
  const relative = aheadMs > 0 ? `in ${formatDuration(aheadMs)}` : `${formatDuration(-aheadMs)} ago`;
  return `${formatTime(Date.parse(time))} (${relative})`;
}

const kindOf = ({ type, market, zone }: HistoryView) => [type, market, zone].filter(Boolean).join(', ');

/** One fact with a line for each value. */
const listed = (label: string, values: string[]): Fact[] => values.map((value, at) => [at === 0 ? label : '', value]);

function jobsRun({ jobs }: HistoryView): Fact[] {
  const lines = jobs.map(({ job, startedAt, workflow, name, conclusion }) => {
    const title = [workflow, name].filter(Boolean).join(' / ');
    const start = startedAt && `started ${formatTime(Date.parse(startedAt))}`;
    return [job, title, start, conclusion].filter(Boolean).join(', ');
  });
  return listed('Ran', lines);
}

function asStandby({ standby }: HistoryView, now: number): string | undefined {
  if (!standby) return undefined;
  const { stoppedAt, startedAt, diskGb } = standby;
  const start = startedAt ? `started for a job ${when(startedAt, now)}` : 'not started for any job';
  return [stoppedAt && `stopped ${when(stoppedAt, now)}`, start, diskGb && `${diskGb} GB of disk`]
    .filter(Boolean)
    .join(', ');
}

function factsOfEnded(history: HistoryView, pool: string | undefined, now: number): Fact[] {
  const { end, launchedAt, launchedFor, onlineAt, jobs } = history;
  // The time of an end that scale-down did not cause may be only the time at which it was noticed.
  const ended = end?.at ? `${end.by === 'scale-down' ? '' : 'by '}${when(end.at, now)}` : 'at a time that is not known';
  return [
    ['Ended', ended],
    ['Reason', end?.by === 'scale-down' ? end.reason : undefined],
    ['Evidence', end?.evidence],
    ['Advice', end?.by === 'someone-else' ? "CloudTrail's TerminateInstances event names the caller." : undefined],
    ['Pool', pool],
    ['Type', kindOf(history)],
    ['Launched', launchedAt && when(launchedAt, now)],
    ['Standby', asStandby(history, now)],
    ['Launched for', launchedFor],
    ['Online', end?.neverOnline ? 'never' : onlineAt && when(onlineAt, now)],
    ...(jobs.length > 0 ? jobsRun(history) : listed('Ran', ['no job that was recorded'])),
  ];
}

function printLiveInstance(
  view: InstanceView,
  history: HistoryView,
  { key, settings, settingsFrom }: SweptPool,
  { aws, session }: Sources,
  terminal: Terminal,
): void {
  const now = aws.clock.now();
  const runners = view.runners.map(({ id, name, online, busy }) => {
    return `${name} (#${id}), reported ${online ? 'online' : 'offline'} and ${busy ? 'busy' : 'not busy'}`;
  });
  const isUnread = view.reading === 'unknown' || view.reading === 'unread';
  const tags = Object.entries(view.tags).map(([name, value]) => `${name}=${value}`);
  terminal.print(
    styled('bold', `The next sweep would ${view.verdict} ${view.instanceId}`),
    `: ${view.meaning} `,
    styled(CATEGORY_STYLES[view.category], `[${view.reason}]`),
  );
  printFacts(
    [
      ['Could go', couldGo(view, now)],
      ['Since', view.since && when(view.since, now)],
      ['Error', view.error],
      ['Pool', view.draining ? `${key}, from which it is being drained` : key],
      ['Instance', `${view.state} in ${session.region}, launched ${when(view.launchedAt, now)}`],
      ['Type', kindOf(history)],
      ['Standby', asStandby(history, now)],
      ['Owner', view.owner],
      ['Runner', runners.join('; ') || (isUnread ? 'not read' : 'none registered')],
      ['Labels', view.runners.flatMap(({ labels }) => labels).join(', ')],
      ['Job', view.jobLookup === 'found' ? `${view.job}, in progress` : JOB_LOOKUPS[view.jobLookup]],
      ...jobsRun(history),
      ['Launched for', view.launchedFor],
      ['Window', settings.windowMs > 0 ? `${settings.windowMs / 1000} s` : 'off'],
      ['Settings', settingsFrom],
      ...listed('Tags', tags),
    ],
    terminal,
  );
}

function couldGo({ verdict, removableAt, category, reason }: InstanceView, now: number): string {
  if (verdict === 'terminate') return 'at the next sweep';
  if (removableAt && category !== 'unknown')
    return `at the first sweep after ${when(removableAt, now)}, if nothing changes`;
  return CONDITIONS[reason] ?? 'a later sweep decides';
}

function printFacts(facts: Fact[], terminal: Terminal): void {
  terminal.print();
  const rows = facts.flatMap(([label, value]): Span[][] => (value ? [[styled('dim', label), value]] : []));
  terminal.printTable(rows, { indent: '  ' });
}
