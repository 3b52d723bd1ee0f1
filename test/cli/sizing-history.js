import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../src/runtime/clock.js';

export const MONDAY = Date.parse('2026-03-16T00:00:00Z');

/** Each day has a burst at each of `hours`, in UTC. */
export function bursts({ days = 3, hours = [9.5, 10.5], size = () => 5 } = {}) {
  return Array.from({ length: days }, (_, day) => day).flatMap((day) =>
    hours.flatMap((hour) =>
      Array.from({ length: size(day) }, () => ({
        createdAt: MONDAY + day * DAY_MS + hour * HOUR_MS,
        durationMs: 5 * MINUTE_MS,
        repository: 'octo/web',
      })),
    ),
  );
}

/** The jobs as `runnerctl history` saves them. */
export const saved = (jobs) =>
  jobs
    .map(({ createdAt, durationMs, repository, labels = ['self-hosted'] }, index) =>
      JSON.stringify({
        id: index + 1,
        run_id: createdAt,
        url: repository && `https://api.github.com/repos/${repository}/actions/jobs/${index + 1}`,
        status: 'completed',
        conclusion: 'success',
        created_at: new Date(createdAt),
        started_at: new Date(createdAt + MINUTE_MS),
        completed_at: new Date(createdAt + MINUTE_MS + durationMs),
        runner_name: 'runner',
        labels,
      }),
    )
    .join('\n');
