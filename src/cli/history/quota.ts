import type { HistoryApi } from '../../github/history.js';
import { MINUTE_MS, SECOND_MS, type Clock } from '../../runtime/clock.js';
import { failed } from '../../runtime/failure.js';
import { UsageError } from '../exit.js';
import { formatDuration, formatNumber } from '../format.js';

/** How often one request may be refused for a rate limit before that counts as a failure. */
const MAX_REFUSALS = 5;

/** The same API, whose requests wait for the next hour instead of using up the reserve, and wait out rate limits. */
export function withinQuota(api: HistoryApi, reserve: number, clock: Clock, say: (note: string) => void): HistoryApi {
  // Requests that run together share one wait, so that it is announced once.
  let waiting: Promise<void> | undefined;
  const waitOnce = (wait: () => Promise<void>) => (waiting ??= wait().finally(() => (waiting = undefined)));

  async function pause(cause: string, ms: number): Promise<void> {
    say(`${cause} Waiting ${formatDuration(ms)}. You can also stop now, and run the same command later.`);
    await clock.sleep(ms);
  }

  async function waitForNextHour(): Promise<void> {
    const { limit, remaining, resetAt } = await api.readQuota();
    if (limit <= reserve) {
      throw new UsageError(`the quota is ${limit} requests an hour, and ${reserve} are reserved`, 'Lower --reserve.');
    }
    if (remaining > reserve) return;
    const cause = `The last ${formatNumber(remaining)} requests of this hour's quota are left for others.`;
    await pause(cause, Math.max(0, resetAt - clock.now()) + SECOND_MS);
  }

  async function send<T>(request: () => Promise<T>): Promise<T> {
    for (let refusals = 1; ; refusals++) {
      try {
        await waiting;
        if ((api.remainingQuota() ?? Infinity) <= reserve) await waitOnce(waitForNextHour);
        return await request();
      } catch (error) {
        if (!failed(error) || error.kind !== 'rate-limited' || refusals === MAX_REFUSALS) throw error;
        await waitOnce(() => pause('GitHub asks for a pause.', (error.retryAfterMs ?? MINUTE_MS) + SECOND_MS));
      }
    }
  }

  return {
    ...api,
    listRepositories: (...args) => send(() => api.listRepositories(...args)),
    listRuns: (...args) => send(() => api.listRuns(...args)),
    listJobs: (...args) => send(() => api.listJobs(...args)),
  };
}
