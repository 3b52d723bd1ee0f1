import { MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import type { ScaleDownSettings } from '../../settings/handlers.js';
import { formatDuration } from '../format.js';
import { findingsOf, type Finding } from './finding.js';

const { ok, warn, skip } = findingsOf('window');

const WINDOW = 'SCALE_DOWN_IDLE_CONFIRMATION_SECONDS';
/** GitHub has been seen to report a runner as not busy for over a minute of its job. */
const SHORTEST_USEFUL_WINDOW_MS = 2 * MINUTE_MS;
/** The default window is made for the incumbent's schedule. */
const STOCK_SWEEP_MS = 5 * MINUTE_MS;

/** `sweepMs` is the time between two runs of scale-down, if that is known. */
export function checkWindow({ windowMs, jobCheck }: ScaleDownSettings, sweepMs: number | undefined): Finding[] {
  if (windowMs === 0) {
    const setWindow = `Unset ${WINDOW}, or with terraform-aws-github-runner 8.x set its input scale_down_idle_confirmation_seconds to 240.`;
    return [
      jobCheck
        ? warn('the window is off: only the job check stands between a false "not busy" and a killed job', setWindow)
        : warn(
            'the window is off, and so is the job check: one false "not busy" from GitHub kills a running job',
            `${setWindow} Unset SCALE_DOWN_JOB_CHECK.`,
          ),
    ];
  }

  const findings =
    sweepMs === undefined
      ? [skip(`${windowMs / SECOND_MS} s, but how often scale-down runs is not known`, 'Pass --sweep-minutes.')]
      : checkAgainstSchedule(windowMs, sweepMs);
  if (!jobCheck) {
    findings.push(
      warn('the job check is off: a flag that stays wrong for the window kills the job', 'Unset SCALE_DOWN_JOB_CHECK.'),
    );
  }
  return findings;
}

function checkAgainstSchedule(windowMs: number, sweepMs: number): Finding[] {
  // The idle tag is written after the reading, so a sweep exactly one window later comes a moment too soon.
  const sweepsWaited = Math.floor(windowMs / sweepMs) + 1;
  const summary =
    `${windowMs / SECOND_MS} s with a sweep every ${formatDuration(sweepMs)}: ` +
    `an idle instance goes after ${sweepsWaited + 1} readings, within ${formatDuration((sweepsWaited + 1) * sweepMs)}`;
  const findings = [
    sweepMs > STOCK_SWEEP_MS && sweepMs >= windowMs
      ? warn(
          `${summary}, and a whole job can fall between two readings`,
          'Sweep every minute: scale_down_interval_minutes = 1, or in terraform-aws-github-runner scale_down_schedule_expression = "rate(1 minute)".',
        )
      : ok(summary),
  ];
  if (sweepsWaited * sweepMs < SHORTEST_USEFUL_WINDOW_MS) {
    findings.push(warn('a stale "not busy" can outlast a window this short', `Set ${WINDOW} to 240 or more.`));
  }
  return findings;
}
