// Keeps one pool's breakers: it finds out what became of recent launches and boots, and remembers that in the ledger.
import { bootOutcome } from '../demand/boots.js';
import { judge } from '../demand/breaker.js';
import { classKey, labelSetOfInstance } from '../demand/class.js';
import { isLive, wasEnrolled, type Instance } from '../fleet/instance.js';
import type { ObservedInstance } from '../fleet/reading.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { BreakerRecord, DoubtRecord, Outcome } from '../ledger/records.js';
import { lookUpByUsualName } from '../observe/runner-lookup.js';
import { MINUTE_MS } from '../runtime/clock.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { randomId } from '../runtime/random-id.js';
import type { Runtime } from '../runtime/runtime.js';
import type { LaunchSettings } from '../settings/handlers.js';
import { readBlueprint } from './blueprint.js';
import type { LaunchFailure, LaunchResult } from './result.js';

/** Standbys fail in ways of their own, which say nothing about a new instance. So each of these is a class by itself. */
export const STANDBY_PREPARATION = 'standby-preparation';
export const STANDBY_START = 'standby-start';

/** The latest few boots are enough to trip a breaker or to close it. */
export const BOOTS_READ = 8;

/** Where the boot time is not set, a runner is expected within the usual time, and has failed only after the slowest. */
const USUAL_BOOT_MS = 5 * MINUTE_MS;
const SLOWEST_BOOT_MS = 30 * MINUTE_MS;

export const bootTimeOf = ({ bootTimeMs = USUAL_BOOT_MS }: LaunchSettings): number => bootTimeMs;

export const breakerId = (environment: string, classKey: string): string => `${environment} ${classKey}`;

/** The class of which the instance's boot tells, if there is one. */
export function breakerKeyOf(instance: Instance): string | undefined {
  if (instance.standby) return instance.standby.claim && STANDBY_START;
  // An instance that scale-up never enrolled has had no chance to boot.
  const hadItsChance = wasEnrolled(instance) || instance.runnerId;
  return hadItsChance && instance.owner ? classKey(instance.owner, labelSetOfInstance(instance)) : undefined;
}

export const hasBootTrouble = (record: BreakerRecord | undefined): boolean => !!record?.boots?.length;

/** The failures that count against a class. A rate limit or the maximum is no fault of the class, and passes by itself. */
const FAULTS: LaunchFailure['reason'][] = ['no-capacity', 'launch-failed', 'github-unavailable', 'registration-failed'];

/** What one fleet request and its enrolments show. It has worked if any instance got its token. */
export function launchOutcome(
  services: Pick<Runtime, 'clock' | 'random'>,
  results: LaunchResult[],
  { startedAt, inDoubt }: { startedAt: number; inDoubt?: boolean },
): Outcome | undefined {
  const outcome = { id: randomId(services), launchedAt: startedAt };
  if (results.some((result) => 'instanceId' in result)) return outcome;
  const faults = results.filter(
    (result): result is LaunchFailure => 'reason' in result && FAULTS.includes(result.reason),
  );
  const undone = faults.find(({ reason }) => reason === 'registration-failed');
  const fault = undone ?? faults[0];
  if (!fault) return undefined;
  const wasRefusal = !undone && !inDoubt;
  const reason = wasRefusal ? fault.reason : 'launches-paused';
  return { ...outcome, failure: { at: services.clock.now(), reason, error: fault.error?.slice(0, 300), wasRefusal } };
}

export class Breakers {
  readonly #services: LedgerServices<'instances' | 'parameters' | 'runners'>;
  readonly #settings: LaunchSettings;

  constructor(services: LedgerServices<'instances' | 'parameters' | 'runners'>, settings: LaunchSettings) {
    this.#services = services;
    this.#settings = settings;
  }

  /** A class that has had no trouble gets an empty record. */
  async read(classKeys: string[], deadline: Deadline): Promise<Map<string, BreakerRecord>> {
    const idOf = (key: string) => breakerId(this.#settings.environment, key);
    const stored = await this.#services.ledger.readMany('breaker', classKeys.map(idOf), deadline);
    return new Map(classKeys.map((key) => [key, stored.get(idOf(key)) ?? {}]));
  }

  /** Returns the record with the outcomes added. `known` is the record as it was read. Good news costs no write. */
  async add(
    classKey: string,
    stage: 'launches' | 'boots',
    outcomes: Outcome[],
    known: BreakerRecord,
    deadline: Deadline,
  ): Promise<BreakerRecord> {
    const { ledger, clock } = this.#services;
    const verdictOn = (record: BreakerRecord) => judge(merged(record[stage] ?? [], outcomes), clock.now());
    const { tripped, evidence } = verdictOn(known);
    if (evidence.length === 0 && !known[stage]?.length) return known;

    // The incumbent's warm pool may not read the template. Its breaker then goes by the clock alone.
    const blueprint =
      tripped && !tripped.wasRefusal && (await attempt(readBlueprint(this.#services, this.#settings, deadline)));
    const change = (record: BreakerRecord = {}): BreakerRecord => {
      const stamp = blueprint && !failed(blueprint) ? blueprint.stamp : record.stamp;
      const stampChangedAt = record.stamp && stamp !== record.stamp ? clock.now() : record.stampChangedAt;
      return { ...record, [stage]: verdictOn(record).evidence, stamp, stampChangedAt };
    };
    if (this.#settings.dryRun) return change(known);
    const written = await ledger.update('breaker', breakerId(this.#settings.environment, classKey), change, deadline);
    return failed(written) ? change(known) : written!;
  }

  /** Remembers that a scale set's count is in doubt. If the write fails, the next look finds the same again. */
  async doubt(classKey: string, doubt: DoubtRecord, deadline: Deadline): Promise<void> {
    const { environment, dryRun } = this.#settings;
    const change = (record?: BreakerRecord) => ({ ...record, doubt });
    if (!dryRun) await this.#services.ledger.update('breaker', breakerId(environment, classKey), change, deadline);
  }

  /** Finds out how the latest boots among `fleet` went, and adds that. It fills in the readings that it has to make. */
  async addBoots(
    classKey: string,
    fleet: ObservedInstance[],
    known: BreakerRecord,
    deadline: Deadline,
  ): Promise<BreakerRecord> {
    const now = this.#services.clock.now();
    const isWithin = (ms: number) => (one: ObservedInstance) => isBootingFor(one.instance, ms, now);
    const isYoung = isWithin(bootTimeOf(this.#settings));
    const isTripped = judge(known.boots ?? [], now).tripped !== undefined;
    // A trial gets no benefit of the doubt, or the next would start beside it. If it boots after all, that replaces its failure.
    const mayYetBoot = isTripped ? isYoung : isWithin(this.#settings.bootTimeMs ?? SLOWEST_BOOT_MS);
    const newestFirst = fleet.toSorted((a, b) => b.instance.launchedAt - a.instance.launchedAt);
    const latestBut = (skip: typeof isYoung) => newestFirst.filter((one) => !skip(one)).slice(0, BOOTS_READ);
    const read = async (boots: ObservedInstance[]) =>
      (await this.#readOutcomes(boots, known, deadline)).flatMap((outcome, index) =>
        outcome && !(outcome.failure && mayYetBoot(boots[index]!)) ? outcome : [],
      );

    // In a busy pool the newest are all still booting. Asking about those pays only while they are trials.
    const trials = isTripped ? newestFirst.filter(isYoung).slice(-BOOTS_READ) : [];
    const latest = latestBut(isYoung);
    const outcomes = await read([...trials, ...latest]);
    // Where the boot time is not set, all of those may be too young to be called failed. Older ones then have to tell.
    if (outcomes.length === 0)
      outcomes.push(...(await read(latestBut(mayYetBoot).filter((one) => !latest.includes(one)))));
    return this.add(classKey, 'boots', outcomes, known, deadline);
  }

  async #readOutcomes(boots: ObservedInstance[], known: BreakerRecord, deadline: Deadline) {
    const { ledger, runners, clock } = this.#services;
    const ids = boots.flatMap(({ instance }) => (instance.startedJobs.length === 0 ? instance.id : []));
    const records = await ledger.readMany('instance', ids, deadline);
    const remembered = new Set(known.boots?.map(({ id }) => id));
    const terms = { bootTimeMs: bootTimeOf(this.#settings), hasTable: ledger.isShared };
    const outcomeOf = (one: ObservedInstance) => bootOutcome(one, records.get(one.instance.id), terms, clock.now());
    return mapConcurrently(boots, async (one) => {
      const isOpen = outcomeOf(one) === 'ask-github' && (isLive(one.instance) || !remembered.has(one.instance.id));
      if (isOpen)
        one.reading = await lookUpByUsualName(runners, one.instance, this.#settings.runnerNamePrefix, deadline);
      const outcome = outcomeOf(one);
      return outcome === 'ask-github' ? undefined : outcome;
    });
  }
}

const isBootingFor = (instance: Instance, ms: number, now: number) =>
  isLive(instance) && instance.startedJobs.length === 0 && now - instance.launchedAt < ms;

/** EC2 does not always say when an instance ended, so of two accounts of one failure, the first stands. */
const merged = (known: Outcome[], outcomes: Outcome[]): Outcome[] => [
  ...known,
  ...outcomes.filter(({ id, failure }) => !failure || !known.some((earlier) => earlier.id === id && earlier.failure)),
];
