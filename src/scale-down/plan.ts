import { isFlagged, isLive, startedJobs } from '../fleet/instance.js';
import { TAG } from '../fleet/tags.js';
import { extendSpan } from '../idle-confirmation/window.js';
import { MINUTE_MS } from '../runtime/clock.js';
import { parseIsoTime } from '../runtime/iso-time.js';
import type { ScaleDownSettings } from '../settings/handlers.js';
import type { Sighting } from './reading.js';
import { isRemoval, type SweepReason, type Verdict } from './verdict.js';

/** Keeps a duplicated or retried invocation from passing for the later sweep that an orphan needs. */
const ORPHAN_GRACE_MS = MINUTE_MS;

export interface Rules {
  settings: ScaleDownSettings;
  /** When an instance's idle span was last broken, beyond what its tags say. */
  brokenAt(instanceId: string): number;
}

interface Circumstances extends Rules {
  now: number;
}

type Judgement = Pick<Verdict, 'reason' | 'since' | 'removableAt' | 'failure'>;

/** One verdict an instance, in the order in which to remove them. */
export function plan(sightings: Sighting[], circumstances: Circumstances): Verdict[] {
  const period = circumstances.settings.idleSchedule.find((entry) => entry.isActive(circumstances.now));
  const direction = period?.evictionStrategy === 'newest_first' ? -1 : 1;
  const verdicts = sightings
    .map((sighting) => decide(sighting, circumstances))
    .sort(
      (a, b) => direction * (a.instance.launchedAt - b.instance.launchedAt || (a.instance.id < b.instance.id ? -1 : 1)),
    );

  const spare = verdicts.filter((verdict) => canBeReserved(verdict, circumstances));
  const reserved = new Set(spare.slice(Math.max(0, spare.length - (period?.idleCount ?? 0))));
  const ofUse = ({ reading }: Verdict) => Number(reading.state === 'idle');
  return verdicts
    .map((verdict): Verdict => {
      const { instance, owner, reading } = verdict;
      return reserved.has(verdict) ? { instance, owner, reading, reason: 'idle-reserve' } : verdict;
    })
    .sort((a, b) => ofUse(a) - ofUse(b));
}

/** The verdict on one instance by itself. It is asked again, with fresh reads, just before a removal. */
export function decide(sighting: Sighting, circumstances: Circumstances): Verdict {
  const { instance, owner, reading } = sighting;
  return { instance, owner, reading, ...judge(sighting, circumstances) };
}

function judge(sighting: Sighting, circumstances: Circumstances): Judgement {
  const { instance, owner, reading } = sighting;
  const { settings, now } = circumstances;
  if (!owner) return { reason: 'no-owner' };
  if (isFlagged(instance, TAG.bypassRemoval)) return { reason: 'bypassed' };
  if (!isLive(instance)) return { reason: 'stopped' };

  const bootedAt = instance.launchedAt + settings.bootTimeMs;
  switch (reading.state) {
    case 'unknown':
      return { reason: 'reading-failed', failure: reading.failure };
    case 'unread':
      return { reason: 'out-of-time', failure: reading.failure };
    case 'busy':
      return { reason: 'busy' };
    case 'hung':
      return judgeHung(sighting, circumstances);
    case 'unlisted':
      return { reason: 'booting', removableAt: Math.max(now, bootedAt) + ORPHAN_GRACE_MS };
    case 'absent':
      return now < bootedAt
        ? { reason: 'booting', removableAt: bootedAt + ORPHAN_GRACE_MS }
        : judgeOrphan(sighting, now);
    case 'offline':
      if (now >= bootedAt) return judgeNotBusy(sighting, circumstances);
      return {
        reason: 'booting',
        removableAt: Math.max(bootedAt, instance.launchedAt + settings.minimumRunningTimeMs) + settings.windowMs,
      };
    case 'idle':
      return judgeNotBusy(sighting, circumstances);
  }
}

function judgeNotBusy(sighting: Sighting, circumstances: Circumstances): Judgement {
  const { instance, reading } = sighting;
  const { settings, now } = circumstances;
  const { windowMs } = settings;
  // No span starts this early: a reading from before the first job would vouch for a false one during it.
  const matureAt = instance.launchedAt + settings.minimumRunningTimeMs;
  if (now < matureAt) return { reason: 'minimum-running-time', removableAt: matureAt + windowMs };

  // A start in the future is no more to be trusted than an idle tag there, and must not block for ever.
  const lastJobStart = startedJobs(instance).find((job) => job.startedAt <= now)?.startedAt ?? -Infinity;
  // A stop and start resets the launch time, and keeps the tags.
  const brokenAt = Math.max(circumstances.brokenAt(instance.id), lastJobStart, instance.launchedAt);
  const { state, since } = extendSpan({ tag: instance.tags[TAG.idleSince], brokenAt, now, windowMs });
  const removal = isTooOld(sighting, circumstances) ? 'max-age' : reading.state === 'idle' ? 'idle' : 'offline';
  const reasons = { start: 'window-started', open: 'window-open', complete: removal } as const;
  return { reason: reasons[state], since, removableAt: since + windowMs };
}

function judgeHung({ instance }: Sighting, { settings, now }: Circumstances): Judgement {
  const windowMs = settings.hungGraceMs;
  const { state, since } = extendSpan({
    tag: instance.tags[TAG.hungSince],
    brokenAt: instance.launchedAt,
    now,
    windowMs,
  });
  const reasons = { start: 'hung-suspected', open: 'hung-pending', complete: 'hung' } as const;
  return { reason: reasons[state], since, removableAt: since + windowMs };
}

function judgeOrphan({ instance }: Sighting, now: number): Judgement {
  const since = parseIsoTime(instance.tags[TAG.orphanSince]);
  const isVoid = since === undefined ? instance.restarted : since > now || since <= instance.launchedAt;
  if (!isFlagged(instance, TAG.orphan) || isVoid) {
    return { reason: 'orphan-suspected', since: now, removableAt: now + ORPHAN_GRACE_MS };
  }
  // The incumbent, and a launch that could not be undone, set the flag without a time.
  const removableAt = since === undefined ? now : since + ORPHAN_GRACE_MS;
  return { reason: now >= removableAt ? 'orphan' : 'orphan-pending', since, removableAt };
}

function isTooOld({ instance }: Sighting, { settings, now }: Circumstances): boolean {
  return now - instance.launchedAt >= (settings.maxAgeMs ?? Infinity);
}

const ON_THE_WAY_OUT: SweepReason[] = ['window-started', 'window-open'];

function canBeReserved(verdict: Verdict, circumstances: Circumstances): boolean {
  const leaving = isRemoval(verdict) || ON_THE_WAY_OUT.includes(verdict.reason);
  return leaving && verdict.reading.state === 'idle' && !isTooOld(verdict, circumstances);
}

export function terminationCap({ maxTerminations: cap }: ScaleDownSettings, fleetSize: number): number {
  if (!cap) return Infinity;
  return cap.isPercentage ? Math.ceil((fleetSize * cap.amount) / 100) : cap.amount;
}
