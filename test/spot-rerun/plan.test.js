import { expect, it } from 'vitest';
import { overtakes, planRerun, wasLost } from '../../src/spot-rerun/plan.js';

// Times are in seconds from the end of the instance.
const at = (seconds) => Date.UTC(2026, 0, 1) + seconds * 1000;
const RECLAIMS = ['i-0000000a', 'i-0000000b'].map((instanceId) => ({ instanceId, endedAt: at(0), candidates: [] }));
const job = (conclusion, endedAt, createdAt = -600) => ({
  status: 'completed',
  conclusion,
  createdAt: at(createdAt),
  completedAt: at(endedAt),
});
const onSpot = (conclusion, endedAt, index = 0) => ({
  ...job(conclusion, endedAt),
  runnerName: RECLAIMS[index].instanceId,
});

it.each([
  ['failure', 0, {}, true],
  ['failure', 600, {}, true],
  ['failure', -60, {}, false],
  ['success', 0, {}, false],
  ['cancelled', 5, {}, true],
  ['cancelled', -60, {}, false],
  ['cancelled', 300, {}, false],
  ['cancelled', -240, { seenLate: true }, true],
  ['cancelled', -240, { seenLate: true, warnedAt: at(-300) }, false],
  ['failure', -1080, { seenLate: true, warnedAt: at(-1200) }, true],
])('a job that ended in %s at %i s, with %j, was lost: %s', (conclusion, endedAt, known, lost) => {
  expect(wasLost(onSpot(conclusion, endedAt), { ...RECLAIMS[0], ...known })).toBe(lost);
});

const FAILED = onSpot('failure', 0);
const CANCELLED = onSpot('cancelled', 0);
const GATE = job('failure', 50, 40);

it.each([
  ['alone', 'failure', [FAILED], 'failed-jobs'],
  ['that reads as cancelled, as its run does', 'cancelled', [CANCELLED], 'failed-jobs'],
  ['that reads as cancelled, as the legs after it do', 'cancelled', [CANCELLED, job('cancelled', 20)], 'failed-jobs'],
  ['with legs that failed fast, and a gate', 'failure', [FAILED, job('cancelled', 20), GATE], 'failed-jobs'],
  ['with another lost job, and a gate', 'failure', [FAILED, onSpot('failure', 600, 1), GATE], 'failed-jobs'],
  ['beside an earlier failure', 'failure', [FAILED, job('failure', -60), GATE], 'one-job'],
  ['beside a later failure of an older job', 'failure', [FAILED, job('timed_out', 900)], 'one-job'],
  ['whose run was then cancelled', 'cancelled', [FAILED, job('cancelled', 20)], undefined],
  [
    'that reads as cancelled, whose run was cancelled later',
    'cancelled',
    [CANCELLED, job('cancelled', 600)],
    undefined,
  ],
  ['whose run was being cancelled already', 'cancelled', [CANCELLED, job('cancelled', -30)], undefined],
  ['that succeeded after all', 'success', [onSpot('success', 1)], undefined],
])('plans for a lost job %s', (_, conclusion, jobs, scope) => {
  expect(planRerun({ conclusion }, jobs, RECLAIMS)?.scope).toBe(scope);
});

it.each([
  [{ id: 11, commit: 'b' }, true],
  [{ id: 11, commit: 'b', status: 'completed' }, true],
  [{ id: 11, event: 'workflow_dispatch' }, true],
  [{ id: 11, event: 'pull_request' }, false],
  [{ id: 11, commit: 'b', headRepository: 'fork/api' }, false],
  [{ id: 11, commit: 'b', branch: 'other' }, false],
  [{ id: 9, commit: 'b' }, false],
  [{}, false],
])('a run that differs by %j overtakes: %s', (difference, expected) => {
  const run = { id: 10, event: 'push', branch: 'main', commit: 'a', headRepository: 'acme/api' };
  expect(overtakes({ ...run, ...difference }, run)).toBe(expected);
});
