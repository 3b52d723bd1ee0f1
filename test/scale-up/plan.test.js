import { expect, test } from 'vitest';
import { Failure } from '../../src/runtime/failure.js';
import { readBatch } from '../../src/scale-up/batch.js';
import { planAdmission } from '../../src/scale-up/plan.js';
import { minutesAgo, NOW, observed, settingsOf } from '../support/snapshots.js';

const SETTINGS = settingsOf('scaleUpHandler', { RUNNERS_MAXIMUM_COUNT: '2' });

/** The lower a job's id, the older its dispatch. */
const record = (id, fields) => ({
  messageId: `m-${id}`,
  body: JSON.stringify({ id, repositoryOwner: 'acme', repositoryName: 'api', ...fields }),
  attributes: { SentTimestamp: `${minutesAgo(10 - id)}`, ApproximateReceiveCount: '1' },
});

const instance = (options) => observed('busy', options).instance;
const claim = (fields) => ({ holder: 'other', owner: 'acme', at: NOW, until: NOW + 1, ...fields });
const tenLaunches = Array.from({ length: 10 }, () => ({ dispatch: '1:first' }));

/** What becomes of each dispatch. `demands` are what is known of the jobs, in the same order. */
function outcomes(demands, { instances = [], claims, failure, firstJob, turnLimit, message } = {}) {
  const { candidates } = readBatch(
    demands.map((_, index) => record(index + 1, message)),
    SETTINGS,
    NOW,
  );
  const snapshot = {
    slots: { instances, failure, pool: { claims }, endedIds: new Set() },
    records: new Map(firstJob ? [[1, { id: 1, launches: [], ...firstJob }]] : []),
    turnLimits: new Map(turnLimit ? [['acme', turnLimit]] : []),
    demands: new Map(candidates.flatMap((one, index) => (demands[index] ? [[one, { reason: demands[index] }]] : []))),
  };
  const { admitted, copies, waiting, refused, toCheck } = planAdmission(candidates, snapshot, SETTINGS, NOW);
  return [
    ...admitted.map(({ candidate }) => [candidate.job.id, 'launch']),
    ...copies.map(({ candidate }) => [candidate.job.id, 'copy']),
    ...waiting.map(({ candidate, reason }) => [candidate.job.id, reason]),
    ...refused.map(({ dispatch, reason }) => [dispatch.job.id, reason]),
    ...toCheck.map(({ job }) => [job.id, 'check']),
  ]
    .sort(([a], [b]) => a - b)
    .map(([, outcome]) => outcome);
}

const QUEUED = 'job-queued';
const HELD = { status: 'queued', held: { at: minutesAgo(5), instanceId: 'i-idle' } };
const RETRY = { retryCounter: 0 };

test.each([
  ['slots go to the oldest', [QUEUED, QUEUED, QUEUED], {}, ['launch', 'launch', 'at-maximum']],
  ['only a job with a slot is checked', [null, null, null], {}, ['check', 'check', 'at-maximum']],
  ['a job that is gone passes its slot on', ['job-finished', QUEUED, null], {}, ['job-finished', 'launch', 'check']],
  ['unknown means launch', ['job-unknown'], {}, ['launch']],
  [
    'an instance takes a slot',
    [QUEUED, QUEUED],
    { instances: [instance({ owner: 'ACME' })] },
    ['launch', 'at-maximum'],
  ],
  ['another owner’s does not', [QUEUED, QUEUED], { instances: [instance({ owner: 'globex' })] }, ['launch', 'launch']],
  ['a claim takes a slot', [QUEUED, QUEUED], { claims: { '9:first': claim() } }, ['launch', 'at-maximum']],
  [
    'an expired claim does not',
    [QUEUED, QUEUED],
    { claims: { '9:first': claim({ until: NOW }) } },
    ['launch', 'launch'],
  ],
  ['another invocation has the dispatch', [QUEUED], { claims: { '1:first': claim() } }, ['launch-in-progress']],
  ['it has launched for it', [QUEUED], { claims: { '1:first': claim({ instanceId: 'i-1' }) } }, ['copy']],
  [
    'a tag shows the launch',
    [null],
    { instances: [instance({ age: 1, tags: { 'ghr:dispatch': '1:first' } })] },
    ['copy'],
  ],
  ['the slots cannot be counted', [QUEUED], { failure: new Failure('unavailable', 'no answer') }, ['slots-unknown']],
  [
    'registrations run short',
    [QUEUED, null],
    { turnLimit: { count: 1, reason: 'registration-limited' } },
    ['launch', 'registration-limited'],
  ],
  ['the ledger knows of a cancellation', [null], { firstJob: { status: 'completed' } }, ['job-finished']],
  [
    'a job that ran may have displaced another',
    [null],
    { firstJob: { status: 'completed', runnerName: 'i-1' } },
    ['check'],
  ],
  ['a retry for a held job', [QUEUED], { firstJob: HELD, message: RETRY }, ['job-held']],
  ['a retry once the hold is lifted', [QUEUED], { firstJob: { ...HELD, releasedAt: NOW }, message: RETRY }, ['launch']],
  [
    'the reconciler’s dispatch for a held job',
    [QUEUED],
    { firstJob: HELD, message: { reconcileAttempt: 1 } },
    ['launch'],
  ],
  ['a job has had ten launches', [QUEUED], { firstJob: { status: 'queued', launches: tenLaunches } }, ['launch-limit']],
])('%s', (_, demands, state, expected) => {
  expect(outcomes(demands, state)).toEqual(expected);
});
