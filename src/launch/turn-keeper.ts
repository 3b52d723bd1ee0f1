import { accountKey, type Owner } from '../fleet/owner.js';
import { usesJit } from '../fleet/runner.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { TurnsRecord } from '../ledger/records.js';
import { SECOND_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed } from '../runtime/failure.js';
import { bucketIntervalMs, POINTS_PER_WRITE } from '../runtime/pacer.js';
import { LAUNCH_TIME } from '../runtime/time-budgets.js';
import type { LaunchSettings } from '../settings/handlers.js';
import type { Registrar } from './registrar.js';
import { bookTurns, withTurnsFreed, type NoTurn, type Turn } from './turns.js';

/** The whole deployment has one record of turns. */
const RECORD_ID = 'all';
/** A launch needs this long, besides the wait for its turn: for a fleet request, a registration and an undo. */
const LAUNCH_OVERHEAD_MS = 4 * SECOND_MS;

export const hasTimeToLaunch = (deadline: Deadline): boolean => deadline.remainingMs > LAUNCH_OVERHEAD_MS;

/** One launcher's dealings with the ledger's record of turns. */
export class TurnKeeper {
  readonly #services: LedgerServices<'runners'>;
  readonly #settings: LaunchSettings;
  readonly #launcher: string;
  #lastRead: TurnsRecord | undefined;

  constructor(services: LedgerServices<'runners'>, settings: LaunchSettings, launcher: string) {
    this.#services = services;
    this.#settings = settings;
    this.#launcher = launcher;
  }

  async read(deadline: Deadline): Promise<TurnsRecord | undefined> {
    return (this.#lastRead = await this.#services.ledger.read('turns', RECORD_ID, deadline));
  }

  /** This launcher's share of the launches of a second, given the others that were in the line at the last `read`. */
  get launchesPerSecond(): number {
    const now = this.#services.clock.now();
    const others = Object.entries(this.#lastRead?.inLineUntil ?? {}).filter(
      ([name, at]) => name !== this.#launcher && at > now,
    );
    return this.#settings.ssmWritesPerSecond / (1 + others.length);
  }

  /** What `book` would give for one launch for each of `owners`. It writes nothing. */
  preview(record: TurnsRecord | undefined, owners: Owner[], launchBy: Deadline): (Turn | NoTurn)[] {
    return this.#plan(record, owners, launchBy).turns;
  }

  async book(owners: Owner[], launchBy: Deadline): Promise<(Turn | NoTurn)[]> {
    let turns: (Turn | NoTurn)[] = [];
    const change = (current: TurnsRecord | undefined) => {
      const booking = this.#plan(current, owners, launchBy);
      turns = booking.turns;
      return turns.some((turn) => typeof turn === 'object') ? booking.record : undefined;
    };
    const written = await this.#services.ledger.update('turns', RECORD_ID, change, LAUNCH_TIME.claim(launchBy));
    // The write fails only if other launchers keep getting in first, which means that the line is long.
    return failed(written) ? owners.map(() => 'token-writes-limited') : turns;
  }

  /** Each registration takes the next of `turns` out of that list, and waits for it. */
  inTurn(registrar: Registrar, turns: Turn[]): Registrar {
    const { clock } = this.#services;
    return {
      ...registrar,
      async register(instanceId, deadline) {
        const waitMs = (turns.shift()?.at ?? 0) - clock.now();
        if (waitMs > 0) await clock.sleep(waitMs);
        return registrar.register(instanceId, deadline);
      },
    };
  }

  /** Frees the turns that were not used, and tells the other launchers of the owners that GitHub has `limited`. */
  async giveBack(unused: Turn[], limited: Owner[], deadline: Deadline): Promise<void> {
    if (unused.length + limited.length === 0) return;
    const { ledger, runners, clock } = this.#services;
    const change = (stored: TurnsRecord | undefined) => {
      if (!stored) return undefined;
      // Another launcher may have been told to wait longer than this one was.
      const blocks = new Map(Object.entries(stored.blockedUntil));
      for (const owner of limited) {
        const account = accountKey(owner.name);
        blocks.set(account, Math.max(blocks.get(account) ?? 0, clock.now() + runners.jitWaitMs(owner)));
      }
      return { ...withTurnsFreed(stored, unused), blockedUntil: Object.fromEntries(blocks) };
    };
    await ledger.update('turns', RECORD_ID, change, deadline);
  }

  #plan(record: TurnsRecord | undefined, owners: Owner[], launchBy: Deadline) {
    const { runners, clock } = this.#services;
    const { pointsPerMinute, ssmWritesPerSecond } = this.#settings;
    const now = clock.now();
    const registrationFor = (owner: Owner) => ({
      account: accountKey(owner.name),
      perMinute: Math.floor(pointsPerMinute / POINTS_PER_WRITE) * runners.appCount(owner),
      notBefore: now + runners.jitWaitMs(owner),
    });
    const requests = owners.map((owner) => (usesJit(this.#settings) ? { registration: registrationFor(owner) } : {}));
    return bookTurns(record, requests, {
      launcher: this.#launcher,
      writeIntervalMs: bucketIntervalMs(ssmWritesPerSecond),
      writeBurst: ssmWritesPerSecond,
      now,
      latest: now + LAUNCH_TIME.waitForTurn(launchBy).remainingMs,
    });
  }
}
