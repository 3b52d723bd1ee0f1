import type { Clock } from './clock.js';
import type { Deadline } from './deadline.js';
import { asFailure, Failure } from './failure.js';

const FIRST_PAUSE_MS = 200;
const LONGEST_PAUSE_MS = 2000;
const REQUEST_TIMEOUT_MS = 10_000;

export interface RetryPolicy {
  attempts: number;
  when(failure: Failure, tries: number): boolean;
}

export const isTransient = ({ kind }: Failure): boolean => kind === 'unavailable' || kind === 'rate-limited';

/** Retries with a doubling pause, or the pause that the service asks for, while that leaves time to use the answer. */
export async function retry<T>(
  clock: Clock,
  deadline: Deadline,
  policy: RetryPolicy,
  call: () => Promise<T>,
): Promise<T> {
  let earlier: Failure | undefined;
  for (let tries = 1; ; tries++) {
    try {
      return await call();
    } catch (error) {
      const failure = asFailure(error).after(earlier);
      // `deadline` says that nothing was sent, which would hide an attempt that may have worked.
      if (failure.kind === 'deadline') throw earlier?.after(failure) ?? failure;
      const pauseMs = failure.retryAfterMs ?? Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** (tries - 1));
      if (tries >= policy.attempts || !policy.when(failure, tries) || pauseMs > deadline.remainingMs / 2) throw failure;
      earlier = failure;
      await clock.sleep(pauseMs);
    }
  }
}

/** Runs one request, and stops waiting for it in time even if the client ignores the signal. */
export async function withTimeout<T>(
  what: string,
  deadline: Deadline,
  request: (signal: AbortSignal) => Promise<T>,
  longestMs = REQUEST_TIMEOUT_MS,
): Promise<T> {
  const timeoutMs = Math.floor(Math.min(longestMs, deadline.remainingMs));
  if (deadline.isAlmostOver) throw new Failure('deadline', `${what}: no time left`);
  const controller = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const timedOut = new Promise<never>((_, reject) => {
    timer = setTimeout(() => {
      reject(new Failure('unavailable', `${what}: no answer in ${timeoutMs} ms`));
      controller.abort();
    }, timeoutMs);
  });
  try {
    return await Promise.race([timedOut, request(controller.signal)]);
  } finally {
    clearTimeout(timer);
  }
}
