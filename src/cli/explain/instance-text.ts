// How `explain` words an instance for the terminal.
import { TAG } from '../../fleet/tags.js';
import { toIsoTime } from '../../runtime/iso-time.js';
import type { SweepReason } from '../../scale-down/decision.js';
import type { SweptPool } from '../fleet/preview.js';
import type { Sources } from '../fleet/sources.js';
import { CATEGORY_STYLES, type InstanceView } from '../fleet/view.js';
import { formatDuration, formatTime } from '../format.js';
import { styled, type StyledText, type Terminal } from '../terminal.js';
import type { HistoryView } from './history-view.js';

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

/** The log is read only for a failed boot. */
type WithBootLog = HistoryView & { bootLog: string[] };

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

export function factsOfEnded(history: WithBootLog, pool: string | undefined, now: number): Fact[] {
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
    ...listed('Boot log', history.bootLog),
  ];
}

export function printLiveInstance(
  view: InstanceView,
  history: WithBootLog,
  { key, removed, settings, settingsFrom }: SweptPool,
  { aws, session }: Sources,
  terminal: Terminal,
): void {
  const now = aws.clock.now();
  const runners = view.runners.map(({ id, name, online, busy }) => {
    return `${name} (#${id}), reported ${online ? 'online' : 'offline'} and ${busy ? 'busy' : 'not busy'}`;
  });
  const isUnread = view.reading === 'unknown' || view.reading === 'unread';
  const removal = removed && `removed ${when(toIsoTime(removed.removedAt), now)}`;
  const tags = Object.entries(view.tags).map(([name, value]) => `${name}=${value}`);
  if (view.phase === 'never-online')
    terminal.print(
      styled('bold', `${view.instanceId} failed to boot: its runner has not come online in the boot time.`),
    );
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
      ['Pool', [key, removal, view.draining && 'from which it is being drained'].filter(Boolean).join(', ')],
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
      ...listed('Boot log', history.bootLog),
    ],
    terminal,
  );
}

function couldGo({ verdict, removableAt, category, reason }: InstanceView, now: number): string {
  if (verdict === 'terminate') return 'at the next sweep';
  if (verdict === 'retire') return 'as soon as its agent has been asked, and finds no job';
  if (removableAt && category !== 'unknown')
    return `at the first sweep after ${when(removableAt, now)}, if nothing changes`;
  return CONDITIONS[reason] ?? 'a later sweep decides';
}

export function printFacts(facts: Fact[], terminal: Terminal): void {
  terminal.print();
  const rows = facts.flatMap(([label, value]): StyledText[][] => (value ? [[styled('dim', label), value]] : []));
  terminal.printTable(rows, { indent: '  ' });
}
