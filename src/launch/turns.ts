// Two rate limits set the pace of launches. Each launch stores a token in SSM, whose limit the whole AWS account shares,
// and a JIT launch registers a runner, whose limit the whole App shares. A launch that met either would waste its
// instance, so it first books a turn: a time at which both limits have room for it.
//
// The booked turns form a line. So that one pool's burst does not hold up another pool's single job, a launcher that has
// nothing in the line goes ahead of it, once.
import type { TurnsRecord } from '../ledger/records.js';
import { SECOND_MS } from '../runtime/clock.js';
import { POINTS_PERIOD_MS } from '../runtime/pacer.js';

/** This share of a minute's registrations is kept for launches that go ahead of the line. */
const RESERVED_SHARE = 0.03;
/**
 * SSM must have room for those too. So turns that are more than LONG_WAIT_MS away are booked a little further apart than
 * SSM's limit requires.
 */
const LONG_WAIT_MS = 3 * SECOND_MS;
const LONG_WAIT_SPACING = 1.1;

export interface Turn {
  /** When the launch may register its runner and store its token. */
  at: number;
  /** The time that is booked for it in SSM's limit. That is later than `at` for a launch that goes ahead of the line. */
  write: number;
  account?: string;
}

export type NoTurn = 'registration-limited' | 'token-writes-limited';

interface Registration {
  account: string;
  perMinute: number;
  notBefore: number;
}

export interface TurnRequest {
  /** Absent if the launch makes no registration. */
  registration?: Registration;
}

export interface TurnTerms {
  /** Turns are shared fairly between these: each pool's scale-up, and each warm pool. */
  launcher: string;
  /** SSM's pace, and how many writes it takes at once after a quiet spell. */
  writeIntervalMs: number;
  writeBurst: number;
  now: number;
  /** No turn may be later than this. */
  latest: number;
}

/** Books the earliest free turn for each request, or says which limit has none before `latest`. */
export function bookTurns(
  stored: TurnsRecord | undefined,
  requests: TurnRequest[],
  terms: TurnTerms,
): { record: TurnsRecord; turns: (Turn | NoTurn)[] } {
  const { launcher, writeIntervalMs, now, latest } = terms;
  // After a quiet second SSM takes that second's writes at once, so times in the recent past can still be booked.
  const firstWrite = now - (terms.writeBurst - 1) * writeIntervalMs;
  const record = withoutPast(stored, firstWrite - writeIntervalMs, now);

  const turns = requests.map(({ registration }): Turn | NoTurn => {
    const goesAhead = !(launcher in record.inLineUntil);
    let earliest = now;
    if (registration) {
      const from = Math.max(now, registration.notBefore, record.blockedUntil[registration.account] ?? now);
      earliest = registrationFrom(from, registration, goesAhead);
      if (earliest > latest) return 'registration-limited';
      // Moving the turn for one limit can land it where the other has no room, so move it until both agree.
      while (!goesAhead && earliest <= latest) {
        const next = registrationFrom(Math.max(earliest, writeFrom(earliest)), registration, false);
        if (next === earliest) break;
        earliest = next;
      }
    }
    const write = writeFrom(earliest);
    const at = goesAhead ? earliest : Math.max(earliest, write);
    if (at > latest) return 'token-writes-limited';

    insert(record.writes, write);
    if (registration) insert((record.registrations[registration.account] ??= []), at);
    // The launcher counts as in the line until an unreserved registration is free. Otherwise a burst could go ahead
    // with each batch, and use up the reserve.
    const endOfLine = registration ? registrationFrom(at, registration, false) : at;
    record.inLineUntil[launcher] = Math.max(write, endOfLine, record.inLineUntil[launcher] ?? now);
    return { at, write, account: registration?.account };
  });
  return { record, turns };

  function registrationFrom(time: number, { account, perMinute }: Registration, usesReserve: boolean): number {
    const limit = usesReserve ? perMinute : perMinute - Math.floor(perMinute * RESERVED_SHARE);
    return firstFit(record.registrations[account] ?? [], time, limit, POINTS_PERIOD_MS);
  }

  function writeFrom(time: number): number {
    const earliest = firstFit(record.writes, time > now ? time : firstWrite, 1, writeIntervalMs);
    if (earliest - now <= LONG_WAIT_MS) return earliest;
    return firstFit(record.writes, earliest, 1, Math.ceil(writeIntervalMs * LONG_WAIT_SPACING));
  }
}

/** Frees the turns that got no instance, so that a pool that EC2 refuses takes nothing from the others. */
export function withTurnsFreed(stored: TurnsRecord, turns: Turn[]): TurnsRecord {
  const record = structuredClone(stored);
  for (const { at, write, account } of turns) {
    remove(record.writes, write);
    if (account !== undefined) remove(record.registrations[account] ?? [], at);
  }
  return record;
}

/** The earliest time, from `from` on, that can join the sorted `times` with at most `limit` in any period. */
function firstFit(times: number[], from: number, limit: number, periodMs: number): number {
  let time = from;
  for (let index = 0; index + limit <= times.length; index++) {
    const first = times[index]!;
    const last = times[index + limit - 1]!;
    if (Math.max(time, last) - Math.min(time, first) < periodMs) time = first + periodMs;
  }
  return time;
}

/** A copy that holds only what can still affect a booking. Names come from users, so its maps inherit no keys. */
function withoutPast(stored: TurnsRecord | undefined, writesFrom: number, now: number): TurnsRecord {
  const mapOf = <T>(entries: [string, T][]): Record<string, T> =>
    Object.assign(Object.create(null), Object.fromEntries(entries));
  const future = (times: Record<string, number> = {}) => mapOf(Object.entries(times).filter(([, at]) => at > now));
  const registrations = Object.entries(stored?.registrations ?? {}).map(([account, times]): [string, number[]] => [
    account,
    times.filter((at) => at > now - POINTS_PERIOD_MS),
  ]);
  return {
    writes: (stored?.writes ?? []).filter((at) => at > writesFrom),
    registrations: mapOf(registrations.filter(([, times]) => times.length > 0)),
    inLineUntil: future(stored?.inLineUntil),
    blockedUntil: future(stored?.blockedUntil),
  };
}

function insert(times: number[], time: number): void {
  times.splice(times.findLastIndex((other) => other <= time) + 1, 0, time);
}

function remove(times: number[], time: number): void {
  if (times.includes(time)) times.splice(times.indexOf(time), 1);
}
