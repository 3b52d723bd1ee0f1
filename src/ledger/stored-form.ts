// The few records whose stored form is not the one that the code works on, and what release 0.1.0 stored in their place.
import type { HeldRunRecord, PoolRecord, SlotsRecord, TurnsRecord } from './records.js';
import type { Item } from './store.js';

type StoredTurns = Partial<Pick<TurnsRecord, 'writes' | 'registrations'>> &
  Omit<TurnsRecord, 'writes' | 'registrations'> & {
    packedWrites?: string;
    packedRegistrations?: Record<string, string>;
  };

interface EarlierHeldRun {
  since: number;
  lastReleaseAt: number;
  endedJobIds: number[];
  /** The ends for which a held job had been given a dispatch. */
  servedJobIds: number[];
}

/** Writes each time as its distance from the one before. A busy minute's turns then fit in one write unit. */
const pack = (times: number[]): string =>
  times.map((time, index) => (Math.round(time) - Math.round(times[index - 1] ?? 0)).toString(36)).join(' ');

function unpack(text: string): number[] {
  let time = 0;
  return text === '' ? [] : text.split(' ').map((gap) => (time += Number.parseInt(gap, 36)));
}

const mapValues = <T, R>(values: Record<string, T>, change: (value: T) => R): Record<string, R> =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [key, change(value)]));

export function encode(kind: string, record: object): object {
  if (kind !== 'turns') return record;
  const { writes, registrations, ...rest } = record as TurnsRecord;
  return { packedWrites: pack(writes), packedRegistrations: mapValues(registrations, pack), ...rest };
}

export function decode({ pk: kind, value }: Item): object {
  if (kind === 'turns') {
    const { packedWrites = '', packedRegistrations = {}, ...rest } = value as StoredTurns;
    return { writes: unpack(packedWrites), registrations: mapValues(packedRegistrations, unpack), ...rest };
  }
  if (kind === 'held-run' && 'servedJobIds' in value) {
    const { since, lastReleaseAt, endedJobIds, servedJobIds } = value as EarlierHeldRun;
    const unserved = endedJobIds.filter((id) => !servedJobIds.includes(id));
    return { since, failedAt: lastReleaseAt, endedJobIds: unserved, startedJobIds: [] } satisfies HeldRunRecord;
  }
  return value;
}

/** Release 0.1.0 kept every owner's claims in the pool's record. They count until the owner has a record of its own. */
export function earlierClaims({ claims = {} }: PoolRecord, ownerKey: string, labelSet: string): SlotsRecord {
  const own = Object.values(claims).filter(({ owner }) => owner === ownerKey);
  return {
    claimsMade: 0,
    claims: own.map(({ holder, jobId, instanceId, until }) => ({
      holder: instanceId ? undefined : holder,
      job: jobId?.toString(),
      instanceId,
      labelSet,
      until,
    })),
  };
}
