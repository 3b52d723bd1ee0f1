import { truncateSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import examples from '@octokit/webhooks-examples';
import { expect, it } from 'vitest';
import { readHistory } from '../../src/cli/simulate/history-file.js';
import { runnerctl, scratch } from './runnerctl.js';

const at = (minute) => new Date(Date.UTC(2026, 2, 18, 9, minute)).toISOString();
const job = (id, fields) => ({
  id,
  run_id: 7,
  url: `https://api.github.com/repos/acme/web/actions/jobs/${id}`,
  name: 'test } "é" ] \\',
  status: 'completed',
  conclusion: 'success',
  created_at: at(id),
  started_at: at(id + 1),
  completed_at: at(id + 5),
  runner_name: 'runner',
  labels: ['self-hosted'],
  ...fields,
});
const NEVER = '0001-01-01T00:00:00Z';
/** A job as `gh run view --json jobs` saves it. */
const ghJob = (id, fields) => ({
  databaseId: id,
  name: `build ${id}`,
  status: 'completed',
  conclusion: 'success',
  startedAt: at(id),
  completedAt: at(id + 4),
  steps: [{ name: 'Set up job', number: 1 }],
  url: `https://github.com/acme/web/actions/runs/9/job/${id}`,
  ...fields,
});
const JOBS = [job(1), job(2), job(3)];
const PAGES = [JOBS.slice(0, 2), JOBS.slice(2)].map((jobs) => ({ total_count: 3, jobs }));
const lines = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join('');
const read = (content, labels) => readHistory([scratch('jobs.json', content)], labels);

const LAYOUTS = {
  'one object': JSON.stringify({ total_count: 3, jobs: JOBS }, null, 2),
  'concatenated pages': PAGES.map((page) => JSON.stringify(page)).join(''),
  'appended files': PAGES.map((page) => `\ufeff${JSON.stringify(page, null, 2)}\n`).join(''),
  'an array of jobs': JSON.stringify(JOBS),
  'an array of pages': JSON.stringify(PAGES),
  'JSON Lines': lines(JOBS),
};
const ENCODINGS = {
  'UTF-8': (text) => text,
  'UTF-8 with a BOM and CRLF': (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`,
  'UTF-16LE': (text) => Buffer.from(`\ufeff${text}`, 'utf16le'),
  'UTF-16BE': (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
  gzip: (text) => gzipSync(text),
  'gzipped UTF-16': (text) => gzipSync(Buffer.from(`\ufeff${text}`, 'utf16le')),
};

it.each(Object.keys(LAYOUTS).flatMap((layout) => Object.keys(ENCODINGS).map((encoding) => [layout, encoding])))(
  'reads %s in %s',
  async (layout, encoding) => {
    expect(await read(ENCODINGS[encoding](LAYOUTS[layout]))).toEqual({
      jobs: [1, 2, 3].map((id) => ({
        createdAt: Date.parse(at(id)),
        durationMs: 240_000,
        repository: 'acme/web',
        runId: 7,
        id,
        name: JOBS[0].name,
        waitMs: 60_000,
      })),
      leftOut: {},
      labelSets: new Map([['self-hosted', 3]]),
    });
  },
);

it("reads the finished jobs among GitHub's own examples", async () => {
  const jobs = examples.find(({ name }) => name === 'workflow_job').examples.map((event) => event.workflow_job);
  const finished = jobs.filter(({ status }) => status === 'completed');
  expect(finished).not.toEqual([]);
  for (const one of finished) {
    const durationMs = Date.parse(one.completed_at) - Date.parse(one.started_at);
    expect((await read(JSON.stringify(one))).jobs).toMatchObject([{ durationMs }]);
  }
});

it('reads a time with a space in it, and an offset', async () => {
  const { jobs } = await read(lines([job(1, { created_at: '2026-03-18 10:01:00+01:00' })]));
  expect(jobs[0].createdAt).toBe(Date.parse(at(1)));
});

it('counts what it leaves out', async () => {
  const running = job(2, { status: 'in_progress', conclusion: null, completed_at: null });
  const others = [job(3, { conclusion: 'skipped' }), job(4, { labels: ['ubuntu-latest'] })];
  const { jobs, leftOut } = await read(lines([job(1), job(1), running, job(2), ...others]), ['Self-Hosted']);
  expect(jobs).toHaveLength(2);
  expect(leftOut).toEqual({ repeated: 1, unfinished: 1, skipped: 1, 'with other labels': 1 });
});

it('tells a job that was cancelled in the queue from one that was cancelled at work', async () => {
  const { jobs } = await read(
    lines([job(1, { conclusion: 'cancelled', runner_name: '' }), job(2, { conclusion: 'cancelled' })]),
  );
  expect(jobs.map(({ cancelledAfterMs }) => cancelledAfterMs)).toEqual([300_000, undefined]);
});

it.each([
  [lines([job(1), job(2, { started_at: 'noon' })]), /record 2 \(line 2\): started_at should be a time.*"noon"/],
  [
    lines([job(1, { created_at: '2026-03-18 09:00' })]),
    /record 1 \(line 1\): created_at should be a time with its zone/,
  ],
  [lines([PAGES[0], { jobs: [job(3), 5] }]), /record 4 \(line 2, \.jobs\[1\]\): expected a job object/],
  [JSON.stringify([job(1), job(9, { completed_at: at(0) })]), /record 2 \(line 1, \[1\]\): it was completed before/],
  [lines([job(1, { completed_at: null })]), /record 1 .* no completed_at/],
  [lines([job(1), { name: 'x' }]), /record 2 .* neither created_at nor started_at/],
  [lines([{ workflow_runs: [] }]), /a workflow run, not a job/],
  [lines([PAGES[0], { message: 'API rate limit exceeded' }]), /record 3 .* error from GitHub.* rate limit/],
  [lines(JOBS).slice(0, -20), /line 3: the JSON that starts here is cut off/],
  [`${lines([job(1)])}{\n"id": 2,\n}`, /line 2: the JSON that starts here is not valid\n.* on line 4/],
  [`${lines([job(1)])}gh: Not Found (HTTP 404)\n`, /line 2: expected a JSON object or array, not "gh: Not Found/],
  [lines([job(1), job(2, { created_at: '1970-01-01T00:00:00Z' })]), /the limit is 100\n.* record 2/],
  [lines([job(1, { conclusion: 'skipped' })]), /no job to replay: 1 skipped/],
  [gzipSync(lines(JOBS)).subarray(0, 40), /is a damaged gzip file/],
  ['PK\x03\x04', /is a zip archive/],
  [Buffer.from(lines(JOBS), 'utf16le'), /UTF-16 with a byte order mark/],
  ['['.repeat(1000), /nested more than 32 levels deep/],
  [`${lines(JOBS)}tru`, /line 4: expected a JSON object or array/],
  [lines([[{ databaseId: 7, displayTitle: 'Fix', startedAt: at(0) }]]), /a workflow run, not a job/],
  [lines([ghJob(1, { startedAt: 'noon' })]), /record 1 .* startedAt should be a time/],
  [lines([ghJob(1, { completedAt: undefined })]), /record 1 .* no completedAt/],
  ['', /holds no job/],
])('names the fault in bad history %#', async (content, pattern) => {
  const result = await runnerctl(['simulate', '--jobs', scratch('jobs.json', content)]);
  expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(pattern) });
});

it('refuses a file past the limit', async () => {
  const path = scratch('jobs.json', '');
  truncateSync(path, 128 * 2 ** 20 + 1);
  await expect(readHistory([path])).rejects.toThrow('over the limit of 128 MiB');
});

it('refuses a small gzip file that unpacks past the limit', async () => {
  const mebibyte = gzipSync(Buffer.alloc(2 ** 20, ' '));
  await expect(read(Buffer.concat(Array(4096).fill(mebibyte)))).rejects.toThrow('unpacked, is over the limit');
});

it('reads what gh run view saves, where the year 0001 means unfinished', async () => {
  const saved = [
    ghJob(1),
    ghJob(2, { status: 'in_progress', conclusion: '', completedAt: NEVER }),
    ghJob(3, { status: 'queued', conclusion: '', startedAt: NEVER, completedAt: NEVER }),
    ghJob(4, { conclusion: 'skipped', completedAt: at(0) }),
    ghJob(5, { conclusion: 'cancelled', steps: [] }),
    ghJob(6, { conclusion: 'cancelled' }),
  ];
  const { jobs, leftOut } = await read(JSON.stringify({ jobs: saved, workflowName: 'CI', headSha: 'abc' }));
  const past = (id) => ({ id, name: `build ${id}`, repository: 'acme/web', runId: 9, createdAt: Date.parse(at(id)) });
  expect(jobs).toEqual([
    { ...past(1), durationMs: 240_000 },
    { ...past(5), durationMs: 240_000, cancelledAfterMs: 240_000 },
    { ...past(6), durationMs: 240_000 },
  ]);
  expect(leftOut).toEqual({ unfinished: 2, skipped: 1 });
});

it('says why --label cannot pick among the jobs of gh run view', async () => {
  await expect(read(lines([ghJob(1)]), ['self-hosted'])).rejects.toThrow(/no job in .* has labels/);
});

it('counts a job once when a re-run has carried it over', async () => {
  const copy = (id, minute) => ({ ...job(1), id, created_at: at(minute) });
  expect(await read(lines([copy(11, 30), job(1)]))).toMatchObject({ jobs: [{ id: 1 }], leftOut: { repeated: 1 } });
  expect((await read(lines([copy(11, 30), copy(12, 50)]))).jobs).toMatchObject([{ id: 11, waitMs: undefined }]);
});

it('replays several files of different kinds together', async () => {
  const [first, second, third] = [
    scratch('a.json', lines([{ jobs: [ghJob(1)] }, { jobs: [ghJob(4)] }])),
    scratch('b.json.gz', gzipSync(lines(JOBS))),
    scratch('c.json', lines([{ jobs: [] }])),
  ];
  const { json, stderr } = await runnerctl(['simulate', '--jobs', first, second, '--jobs', third, '--json']);
  expect(json().jobs).toBe(4);
  expect(stderr).toContain('1 repeated');
});

it('replays the jobs', async () => {
  const { json } = await runnerctl(['simulate', '--jobs', scratch('jobs.json', lines(JOBS)), '--json']);
  expect(json()).toMatchObject({ scenario: 'history', jobs: 3, jobsSucceeded: 3, jobsKilled: 0, jobsStranded: 0 });
});
