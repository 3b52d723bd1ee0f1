// A small model of a pool, thousands of times faster than the simulator. It only proposes sizes: it has no handlers,
// no faults and no maximum, so whatever it proposes is then replayed.
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import { Random } from '../../simulator/random.js';
import { dayOf, type Part } from './parts.js';
import { periodCount, periodFinder, type Calendar, type Schedule } from './schedule.js';

type Range = [least: number, most: number];

// These follow what the simulator's handlers and services take.
/** From a job being queued until an idle runner has taken it. */
const PICK_UP_MS: Range = [2 * SECOND_MS, 6 * SECOND_MS];
/** From a job being queued until scale-up has launched or started an instance for it. */
const DISPATCH_MS = 3 * SECOND_MS;
const STANDBY_STOP_MS = 25 * SECOND_MS;
const SHUTDOWN_MS = 10 * SECOND_MS;
/** How long scale-down leaves an idle runner that is not wanted. */
const IDLE_MINUTES = 6;

export interface ModelAssumptions {
  bootMs: Range;
  standbyStartMs: Range;
  prices: Prices;
  seed: number;
}

/** Dollars an hour. */
export interface Prices {
  instance: number;
  standby: number;
}

export interface Outcome {
  /** For each job, in order. NaN if it was cancelled first. */
  waitsMs: Float64Array;
  dollarsByPeriod: number[];
}

export class QueueModel {
  /** For each job, the period whose pool it meets. Just after a period has begun, that is still the one before. */
  readonly periodOfJob: number[];
  readonly dayOfJob: number[];
  readonly #part: Part;
  readonly #assumptions: ModelAssumptions;
  readonly #periodOfMinute: number[];
  readonly #periods: number;
  /** Each job has the same luck under every schedule, so that a difference between two is not chance. */
  readonly #jobs: { at: number; cancelAt: number; runMs: number; pickUpMs: number; luck: number }[];

  constructor(part: Part, calendar: Calendar, assumptions: ModelAssumptions) {
    const periodAt = periodFinder(calendar);
    const random = new Random(assumptions.seed);
    this.#part = part;
    this.#assumptions = assumptions;
    this.#periods = periodCount(calendar);
    this.periodOfJob = part.jobs.map(({ createdAt }) => periodAt(createdAt - assumptions.bootMs[1]));
    this.dayOfJob = part.jobs.map(({ createdAt }) => dayOf(createdAt, part));
    this.#periodOfMinute = Array.from({ length: Math.ceil((part.to - part.from) / MINUTE_MS) + 1 }, (_, minute) =>
      periodAt(part.from + minute * MINUTE_MS),
    );
    this.#jobs = part.jobs.map(({ createdAt, durationMs, cancelledAfterMs = Infinity }) => ({
      at: createdAt - part.from,
      cancelAt: createdAt - part.from + cancelledAfterMs,
      runMs: Math.min(durationMs, cancelledAfterMs) + SHUTDOWN_MS,
      pickUpMs: random.between(...PICK_UP_MS),
      luck: random.next(),
    }));
  }

  /** The most jobs that came before a pool could have been refilled. No larger pool can help. */
  largestBurst(): number {
    const refillMs = MINUTE_MS + this.#assumptions.bootMs[1] + STANDBY_STOP_MS;
    let [first, largest] = [0, 0];
    this.#part.jobs.forEach(({ createdAt }, last, jobs) => {
      while (jobs[first]!.createdAt < createdAt - refillMs) first++;
      largest = Math.max(largest, last - first + 1);
    });
    return largest;
  }

  run(schedule: Schedule): Outcome {
    const { bootMs, standbyStartMs, prices, seed } = this.#assumptions;
    const jobs = this.#jobs;
    const random = new Random(seed);
    const waitsMs = new Float64Array(jobs.length).fill(NaN);
    const dollarsByPeriod = Array.from({ length: this.#periods }, () => 0);
    let period = this.periodOfJob[0]!;
    const charge = (ms: number, price = prices.instance) => (dollarsByPeriod[period]! += (ms / HOUR_MS) * price);

    // The pool is full at the start. The lists hold times, soonest first.
    let idle = schedule[period]!.warm;
    const comingOnline: number[] = [];
    const standbysReady: number[] = Array.from({ length: schedule[period]!.standby }, () => 0);
    let minutesWithSurplus = 0;
    /** The jobs from `oldest` up to `next` are waiting. */
    let [oldest, next] = [0, 0];

    function start(index: number, waitMs: number): void {
      waitsMs[index] = waitMs;
      charge(jobs[index]!.runMs);
    }
    function bringOnline(until: number): void {
      while (comingOnline.length > 0 && comingOnline[0]! <= until) {
        const at = comingOnline.shift()!;
        while (oldest < next && jobs[oldest]!.cancelAt < at) oldest++;
        if (oldest === next) idle++;
        else start(oldest, Math.max(jobs[oldest]!.pickUpMs, at - jobs[oldest++]!.at));
      }
    }
    function launch(times: number[], at: number, takesMs: number): void {
      let place = times.length;
      for (; place > 0 && times[place - 1]! > at + takesMs; place--) times[place] = times[place - 1]!;
      times[place] = at + takesMs;
      charge(takesMs);
    }
    function queueNext(): void {
      const { at, pickUpMs, luck } = jobs[next]!;
      bringOnline(at);
      // Scale-up launches for any job that is still queued when it looks, even if an idle runner is about to take it.
      if (idle === 0 || pickUpMs > DISPATCH_MS) {
        const hasStandby = standbysReady.length > 0 && standbysReady[0]! <= at + DISPATCH_MS;
        if (hasStandby) standbysReady.shift();
        const [least, most] = hasStandby ? standbyStartMs : bootMs;
        launch(comingOnline, at + DISPATCH_MS, least + luck * (most - least));
      }
      if (idle > 0) {
        idle--;
        start(next, pickUpMs);
        oldest = next + 1;
      }
      next++;
    }
    function refill(now: number): void {
      const { warm, standby } = schedule[period]!;
      // The warm pool counts every instance that has no job yet, whoever launched it.
      while (idle + comingOnline.length < warm) launch(comingOnline, now, random.between(...bootMs));
      while (standbysReady.length < standby) launch(standbysReady, now, random.between(...bootMs) + STANDBY_STOP_MS);
      if (standbysReady.length > standby) standbysReady.length = standby;
      minutesWithSurplus = idle > warm ? minutesWithSurplus + 1 : 0;
      if (minutesWithSurplus > IDLE_MINUTES) idle = warm;
      charge(MINUTE_MS, idle * prices.instance + standby * prices.standby);
    }

    for (let minute = 0; minute < this.#periodOfMinute.length; minute++) {
      period = this.#periodOfMinute[minute]!;
      bringOnline(minute * MINUTE_MS);
      refill(minute * MINUTE_MS);
      while (next < jobs.length && jobs[next]!.at < (minute + 1) * MINUTE_MS) queueNext();
    }
    bringOnline(Infinity);
    return { waitsMs, dollarsByPeriod };
  }
}
