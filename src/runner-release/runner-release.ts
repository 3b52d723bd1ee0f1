import type { Services } from '../fleet/ports.js';
import type { Decision, Report, ReportFormat } from '../report/decision.js';
import { DAY_MS, HOUR_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, tolerate } from '../runtime/failure.js';
import { parseIsoTime, toIsoTime } from '../runtime/iso-time.js';
import { RUNNER_RELEASE_TIME } from '../runtime/time-budgets.js';
import type { RunnerReleaseSettings } from '../settings/handlers.js';
import { decodeCheck, encodeRelease, type ReleaseCheck } from './stored-release.js';

/** GitHub allows an address 60 anonymous requests an hour, and Lambda's addresses are shared. */
const CHECK_EVERY_MS = HOUR_MS;
/** GitHub accepts a release for weeks after its successor, so a shorter outage deserves no alarm. */
const CONFIRMED_FOR_MS = DAY_MS;

type ReleaseReason = 'checked-recently' | 'unchanged' | 'stored' | 'would-store' | 'failed';
/** `latestProblem` says why the latest release could not be compared with a pinned one. */
type FreshCheck = ReleaseCheck & { latestProblem?: string };
type ReleaseReport = Report<Decision<ReleaseReason>, { reason: ReleaseReason; version?: string }>;

export const RUNNER_RELEASE_REPORT: ReportFormat<Decision<ReleaseReason>, ReleaseReason> = {
  describe: (decision) => decision,
};

/** Keeps the runner's release and its checksums in an SSM parameter, so that instances need not call GitHub's API. */
export function createRunnerRelease(
  { parameters, releases, clock }: Services<'parameters' | 'releases'>,
  settings: RunnerReleaseSettings,
): (event: unknown, deadline: Deadline) => Promise<ReleaseReport> {
  const { releaseParameter, releasesUrl, pinnedVersion } = settings;
  const pinned = pinnedVersion !== undefined;

  function isWithin(check: ReleaseCheck | undefined, ms: number): boolean {
    const age = clock.now() - (parseIsoTime(check?.checkedAt) ?? -Infinity);
    return age >= 0 && age < ms;
  }

  /** A check counts only if it was made for the present pin, or for none if there is none. */
  async function readLastCheck(deadline: Deadline): Promise<ReleaseCheck | undefined> {
    const values = await parameters.read([releaseParameter], deadline).catch(tolerate('not-found'));
    const check = decodeCheck(values?.[0]);
    return (check?.pinned ? check.version : undefined) === pinnedVersion ? check : undefined;
  }

  async function checkNow(last: ReleaseCheck | undefined, deadline: Deadline): Promise<FreshCheck> {
    const release = await releases.read(releasesUrl, pinnedVersion, deadline);
    // Under a pin the latest release is only news, and a flaw in it is the likeliest reason for the pin.
    const newest = pinned
      ? await attempt(releases.read(releasesUrl, undefined, RUNNER_RELEASE_TIME.latestUnderPin(deadline)))
      : release;
    const latest = failed(newest) ? (last?.latest ?? release.version) : newest.version;
    const check = { version: release.version, pinned, latest, checkedAt: toIsoTime(clock.now()) };
    if (!settings.dryRun) await parameters.write(releaseParameter, encodeRelease(release, check), deadline);
    return { ...check, latestProblem: failed(newest) ? newest.message : undefined };
  }

  function report(reason: ReleaseReason, check?: FreshCheck, error?: string): ReleaseReport {
    const { version, latest, latestProblem } = check ?? {};
    const superseded = version !== latest;
    const message = [
      `runner release ${version ?? 'unknown'}: ${reason}`,
      superseded && `${latest} is out`,
      latestProblem && `the latest release could not be read: ${latestProblem}`,
    ]
      .filter(Boolean)
      .join('; ');
    const level = error || superseded || latestProblem ? 'warn' : 'info';
    return {
      decisions: [{ reason, level, message, error, details: { version, latest } }],
      metrics: {
        RunnerReleaseConfirmed: Number(reason !== 'would-store' && isWithin(check, CONFIRMED_FOR_MS)),
        RunnerReleaseSuperseded: Number(superseded),
      },
      failure: error && `could not store the runner's release: ${error}`,
      result: { reason, version },
    };
  }

  return async (_, deadline) => {
    const last = await attempt(readLastCheck(deadline));
    if (failed(last)) return report('failed', undefined, last.message);
    if (isWithin(last, CHECK_EVERY_MS)) return report('checked-recently', last);

    const check = await attempt(checkNow(last, deadline));
    if (failed(check)) return report('failed', last, check.message);
    if (check.version === last?.version) return report('unchanged', check);
    return report(settings.dryRun ? 'would-store' : 'stored', check);
  };
}
