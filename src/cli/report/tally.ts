// Adds up hours, dollars and waits by pool, organisation, repository, workflow and job, and over time for the charts.
import { accountKey } from '../../fleet/owner.js';
import { usageOfJob, type Usage } from '../../fleet/usage.js';
import { HOUR_MS } from '../../runtime/clock.js';
import { diskDollarsPerHour } from '../disk-cost.js';
import { columnOf, spreadOverColumns } from '../page/area-chart.js';
import type { Period } from '../page/axis.js';
import { noGaps, type Gaps, type ReportedInstance } from './history.js';
import { lengthOf, lifeOf, PHASES, type Life, type Phase } from './phases.js';
import type { Rate, RateOf } from './rates.js';

/** Over a week, each column of a chart is an hour. */
export const COLUMNS = 168;

const byPhase = <T>(make: () => T) => Object.fromEntries(PHASES.map((phase) => [phase, make()])) as Record<Phase, T>;
const emptyColumns = () => Array.from({ length: COLUMNS }, () => 0);

/** A name is null where it is not known, and absent where the row is not grouped by it. */
export interface Names {
  pool?: string | null;
  organisation?: string | null;
  repository?: string | null;
  workflow?: string | null;
  job?: string | null;
}

export class Sum {
  readonly names: Names;
  readonly ms = byPhase(() => 0);
  readonly waitsMs: number[] = [];
  readonly usage: Usage[] = [];
  jobs = 0;
  dollars = 0;
  pricedMs = 0;
  unpricedMs = 0;
  standbyMs = 0;
  /** For the disks of stopped standbys. These are not in `dollars`. */
  standbyDollars = 0;

  constructor(names: Names) {
    this.names = names;
  }

  addTime(phase: Phase, ms: number, rate: Rate): void {
    this.ms[phase] += ms;
    if (typeof rate === 'number') {
      this.pricedMs += ms;
      this.dollars += (rate * ms) / HOUR_MS;
    } else {
      this.unpricedMs += ms;
    }
  }

  addStandbyTime(ms: number, diskRate: number): void {
    this.standbyMs += ms;
    this.standbyDollars += (diskRate * ms) / HOUR_MS;
  }
}

/** GitHub ignores letter case, and a pool's settings may spell the name differently from a job's events. */
const organisationOf = (name: string | undefined) => (name ? accountKey(name) : null);

function sumFor(group: Map<string, Sum>, names: Names): Sum {
  const key = JSON.stringify(names);
  if (!group.has(key)) group.set(key, new Sum(names));
  return group.get(key)!;
}

export class Tally {
  readonly period: Period;
  readonly gaps: Gaps;
  readonly total = new Sum({});
  readonly pools = new Map<string, Sum>();
  readonly organisations = new Map<string, Sum>();
  readonly repositories = new Map<string, Sum>();
  readonly workflows = new Map<string, Sum>();
  /** Only the runs whose instances reported what they used. */
  readonly measuredJobs = new Map<string, Sum>();
  /** By the reason why the price is missing. */
  readonly unpricedMs = new Map<string, number>();
  /** Each column has the mean number of instances, the mean dollars an hour, and the waits of the jobs that started. */
  readonly columns = {
    instances: byPhase(emptyColumns),
    dollarsPerHour: emptyColumns(),
    waitsMs: emptyColumns().map((): number[] => []),
  };
  instances = 0;
  /** Dollars for a GB-month, if AWS gave the price. */
  readonly diskPrice: number | undefined;

  constructor(period: Period, gaps = noGaps(), diskPrice?: number) {
    this.diskPrice = diskPrice;
    this.period = period;
    this.gaps = { ...gaps };
  }

  async add(instance: ReportedInstance, pool: string | null, rateOf: RateOf): Promise<void> {
    const life = lifeOf(instance, this.period);
    const sumsFor = (repository: string | null = null, workflow: string | null = null) => [
      this.total,
      sumFor(this.pools, { pool }),
      sumFor(this.organisations, { organisation: organisationOf(repository ?? instance.owner) }),
      sumFor(this.repositories, { repository }),
      sumFor(this.workflows, { repository, workflow }),
    ];
    const isInPeriod = (at: number) => at >= this.period.from && at < this.period.to;
    const hasStartedInPeriod = ({ job }: Life['jobs'][number]) => isInPeriod(job.startedAt);
    const jobs = life.jobs.filter((stretch) => lengthOf(stretch) > 0 || hasStartedInPeriod(stretch));
    if (lengthOf(life) === 0 && jobs.length === 0 && !isInPeriod(instance.launchedAt)) return;

    this.instances++;
    if (!life.hasKnownEnd) this.gaps.instancesWithoutEnd++;
    if (instance.source !== 'ledger') this.gaps.instancesWithoutRecord++;
    else if (!instance.hasAllJobs) this.gaps.instancesWithUnknownJobs++;
    this.gaps.jobsWithoutEnd += jobs.filter(({ phase }) => phase === 'unknown').length;
    const shares = jobs.map((stretch) => ({ stretch, sums: sumsFor(stretch.job.repository, stretch.job.workflow) }));
    for (const { stretch, sums } of shares.filter((share) => hasStartedInPeriod(share.stretch))) {
      const { repository, workflow = null, name: job = null } = stretch.job;
      const usage = usageOfJob(instance.usage, stretch.job);
      if (usage) {
        const measured = sumFor(this.measuredJobs, { pool, repository, workflow, job });
        measured.usage.push(usage);
        sums.push(measured);
      }
      this.#addJob(stretch.job, sums);
    }
    if (lengthOf(life) === 0) return;

    const stoppedMs = life.stopped ? lengthOf(life.stopped) : 0;
    const runningMs = lengthOf(life) - stoppedMs;
    const rate = runningMs > 0 ? await rateOf(instance, life) : 0;
    const diskRate = diskDollarsPerHour(instance.standby?.diskGb ?? 0, this.diskPrice);
    if (life.stopped && instance.standby?.diskGb === undefined) this.gaps.standbysWithoutDiskSize++;
    this.#addToCharts(life, rate, diskRate);
    if (typeof rate !== 'number') {
      this.unpricedMs.set(rate.missing, (this.unpricedMs.get(rate.missing) ?? 0) + runningMs);
    }

    const msOutsideJobs = byPhase(() => 0);
    let msInJobs = 0;
    for (const stretch of life.stretches) {
      if (stretch.isJob) msInJobs += lengthOf(stretch);
      else msOutsideJobs[stretch.phase] += lengthOf(stretch);
    }
    const addShare = (sums: Sum[], share: number) => {
      for (const sum of sums) {
        for (const phase of PHASES) sum.addTime(phase, msOutsideJobs[phase] * share, rate);
        sum.addStandbyTime(stoppedMs * share, diskRate);
      }
    };
    if (jobs.length === 0) {
      // If its jobs are not known, the best guess is the job that it was launched for.
      addShare(sumsFor(instance.hasAllJobs ? null : instance.launchedFor), 1);
    }
    // This is more than `msInJobs` if jobs ran side by side.
    const msOfJobs = jobs.reduce((sum, stretch) => sum + lengthOf(stretch), 0);
    for (const { stretch, sums } of shares) {
      const share = msOfJobs > 0 ? lengthOf(stretch) / msOfJobs : 1 / jobs.length;
      addShare(sums, share);
      for (const sum of sums) sum.addTime(stretch.phase, msInJobs * share, rate);
    }
  }

  #addJob({ createdAt, startedAt }: ReportedInstance['jobs'][number], sums: Sum[]): void {
    for (const sum of sums) sum.jobs++;
    if (createdAt === undefined) {
      this.gaps.jobsWithoutWait++;
      return;
    }
    const waitMs = Math.max(0, startedAt - createdAt);
    for (const sum of sums) sum.waitsMs.push(waitMs);
    const column = Math.min(COLUMNS - 1, Math.floor(columnOf(startedAt, this.period, COLUMNS)));
    this.columns.waitsMs[column]!.push(waitMs);
  }

  #addToCharts({ stretches, stopped }: Life, rate: Rate, diskRate: number): void {
    const { instances, dollarsPerHour } = this.columns;
    for (const stretch of stretches) {
      spreadOverColumns(instances[stretch.phase], this.period, stretch, 1);
      if (typeof rate === 'number') spreadOverColumns(dollarsPerHour, this.period, stretch, rate);
    }
    if (stopped) spreadOverColumns(dollarsPerHour, this.period, stopped, diskRate);
  }
}
