import { SECOND_MS } from '../../runtime/clock.js';
import { SWEEP_CATEGORIES } from '../../scale-down/decision.js';
import { ASSUMED_DISK_PRICE } from '../disk-cost.js';
import { counted, formatDuration, formatNumber, formatTime } from '../format.js';
import { styled, type StyledText, type Terminal } from '../terminal.js';
import { describePause } from './pause-state.js';
import type { WhoseJobs, Preview, SweptPool } from './preview.js';
import type { Sources } from './sources.js';
import type { PoolSummary, Quota } from './summary.js';
import { CATEGORY_STYLES, type InstanceView } from './view.js';

const POOL_HEADINGS = ['POOL', 'QUEUED', 'OLDEST', 'DISPATCHES', 'INSTANCES', 'PHASES'];
const INSTANCE_HEADINGS = ['INSTANCE', 'AGE', 'OWNER', 'RUNNER', 'JOB', 'NEXT SWEEP', 'WHY', 'COULD GO'];

const bold = (headings: string[]) => headings.map((text) => styled('bold', text));
const figure = (value: number | null) => (value === null ? '?' : formatNumber(value));

export function printPools(pools: PoolSummary[], ledger: Sources['ledgerState'], terminal: Terminal): void {
  terminal.printTable([bold(POOL_HEADINGS), ...pools.map(poolRow)]);
  terminal.print();
  for (const note of pools.flatMap(notesOn)) terminal.print(note);
  if (ledger === 'none') {
    terminal.print(styled('dim', 'There is no ledger, so the queued jobs and their waits are not known.'));
  }
}

function poolRow(summary: PoolSummary): StyledText[] {
  const { pool, removedAt, pause, queuedJobs, oldestWaitSeconds, dispatches, fleet } = summary;
  const phases = Object.entries({ ...fleet?.byPhase }).map(([phase, count]) => `${count} ${phase}`);
  return [
    removedAt || pause ? styled('yellow', `${pool} (${removedAt ? 'removed' : 'paused'})`) : pool,
    figure(queuedJobs),
    oldestWaitSeconds === null ? (queuedJobs === null ? '?' : '-') : formatDuration(oldestWaitSeconds * SECOND_MS),
    figure(dispatches),
    againstMaximum(summary),
    phases.join(', ') + (fleet?.draining ? `; ${fleet.draining} draining` : ''),
  ];
}

function againstMaximum({ fleet, maximum }: PoolSummary): StyledText {
  if (!fleet) return '?';
  if (maximum === null || maximum < 0) return formatNumber(fleet.live);
  const owners = Object.entries(fleet.byOwner).sort(([, a], [, b]) => b - a);
  const [owner, most = 0] = owners[0] ?? [];
  const text = owners.length > 1 ? `${fleet.live} (${owner}: ${most} of ${maximum})` : `${fleet.live} of ${maximum}`;
  return styled(most >= maximum ? 'yellow' : undefined, text);
}

function notesOn({ pool, removedAt, pause, oldestJob, standbys, scaleSet }: PoolSummary): StyledText[] {
  const notes: StyledText[] = [];
  if (removedAt)
    notes.push(
      `${pool} was removed at ${formatTime(Date.parse(removedAt))}. Each of its instances goes once it is idle.`,
    );
  if (pause) notes.push(styled('yellow', `Launches are stopped: ${describePause(pool, pause)}.`));
  if (scaleSet)
    notes.push(
      `${pool} is the scale set ${scaleSet.name} of ${scaleSet.owner}, so only its assigned jobs count as queued.`,
    );
  if (oldestJob) notes.push(`The job that has waited longest for ${pool} is ${oldestJob}.`);
  if (standbys?.count) notes.push(`${pool} has ${counted(standbys.count, 'standby')}${diskCostOf(standbys)}.`);
  return notes;
}

function diskCostOf({ diskGb, diskDollarsPerDay }: NonNullable<PoolSummary['standbys']>): string {
  if (diskGb === null || diskDollarsPerDay === null) return ', with disks whose size is not known';
  const cost = `about $${diskDollarsPerDay.toFixed(2)} a day at $${ASSUMED_DISK_PRICE} for a GB-month`;
  return `, with ${formatNumber(diskGb)} GB of disk: ${cost}`;
}

export function printQuotas(quotas: Quota[], terminal: Terminal): void {
  for (const { account, remaining, reserve } of quotas) {
    const text = `GitHub's quota for ${account} has ${counted(remaining, 'request')} left this hour`;
    terminal.print(remaining > reserve ? `${text}.` : styled('red', `${text}, so scans for jobs have stopped.`));
  }
}

export function printInstances(
  { pool, instances, census }: Preview & { pool: SweptPool },
  scan: WhoseJobs,
  now: number,
  terminal: Terminal,
): void {
  terminal.print();
  if (instances.length === 0) {
    terminal.print(`No pending or running instance has ghr:environment=${pool.environment}.`);
    return;
  }
  terminal.printTable([bold(INSTANCE_HEADINGS), ...instances.map((view) => instanceRow(view, now))]);
  terminal.print();
  const meanings = new Map(instances.map(({ reason, meaning }) => [reason, meaning]));
  terminal.printTable([...meanings].map(([reason, meaning]) => [reason, styled('dim', meaning)]));
  terminal.print();
  const counts = SWEEP_CATEGORIES.filter((name) => census[name]! > 0).map((name) => `${census[name]} ${name}`);
  terminal.print(`${pool.key} has ${counted(census.evaluated!, 'instance')}: ${counts.join(', ')}`);
  if (scan === 'none' && census['would-terminate']! > 0) {
    terminal.print(
      styled('dim', "A sweep's job check may still spare those that would go. Add --job-lookup to make it."),
    );
  }
}

function instanceRow(view: InstanceView, now: number): StyledText[] {
  const waitMs = view.removableAt ? Date.parse(view.removableAt) - now : undefined;
  const isJobUnknown = view.jobLookup === 'failed' || view.jobLookup === 'incomplete';
  return [
    view.instanceId,
    formatDuration(now - Date.parse(view.launchedAt)),
    view.owner ?? '-',
    [view.reading, ...view.runners.map(({ id }) => `#${id}`)].join(' '),
    view.job ?? (view.lastStartedJob ? styled('dim', `last ${view.lastStartedJob}`) : isJobUnknown ? '?' : '-'),
    styled(view.verdict === 'keep' ? undefined : 'red', view.verdict),
    styled(CATEGORY_STYLES[view.category], view.reason),
    waitMs === undefined ? '-' : waitMs > 0 ? `in ${formatDuration(waitMs)}` : 'now',
  ];
}
