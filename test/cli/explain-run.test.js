import { expect, it, vi } from 'vitest';
import { readSubject } from '../../src/cli/explain/subject.js';
import { startOnCall } from './on-call.js';

vi.setConfig({ testTimeout: 60_000 });

const RUNS = 'https://github.com/acme/api/actions/runs';

it.each([
  [`${RUNS}/5`],
  [`${RUNS}/5/?pr=12&check_suite_focus=true#summary-9`],
  [` <${RUNS}/5>. `],
  [`${RUNS}/5/workflow`],
  [`${RUNS}/5/jobs/99`],
  [`${RUNS}/5/attempts/2?pr=1`, 2],
  ['github.com/acme/api/actions/runs/5'],
  ['HTTPS://acme.ghe.com/acme/api/actions/runs/5'],
  ['http://ghe:8080/acme/api/actions/runs/5/attempts/3', 3],
  ['https://api.github.com/repos/acme/api/actions/runs/5/attempts/2/jobs', 2],
  ['https://ghe.example.com/api/v3/repos/acme/api/actions/runs/5'],
])('reads %j as a run', (text, attempt) => {
  expect(readSubject(text)).toEqual({ run: { repository: 'acme/api', id: 5, attempt } });
});

it.each([`${RUNS}/5x`, `${RUNS}/${'9'.repeat(20)}`, 'https://github.com/acme/api/pull/3/checks'])(
  'refuses %s',
  (text) => {
    expect(() => readSubject(text)).toThrow('is not the address of one run or one job');
  },
);

it("explains the jobs that wait or failed, and lists the rest of the attempt's", async () => {
  const { github, queueJob, addJob, ctl } = await startOnCall();
  const waiting = await queueJob({ name: 'deploy', run_attempt: 2 });
  const { run_id } = waiting;
  const ended = (conclusion, fields) => addJob({ run_id, run_attempt: 2, status: 'completed', conclusion, ...fields });
  ended('success', { name: 'lint \x1b[2J' });
  for (let leg = 0; leg < 5; leg++) ended('cancelled');
  const failed = ended('failure', { runner_name: 'mac' });
  github.runs.find(({ id }) => id === run_id).run_attempt = 2;

  const { code, stdout } = await ctl('explain', `${RUNS}/${run_id}?pr=3`);
  expect(code).toBe(0);
  expect(stdout).toContain(`Run ${run_id} of acme/api has 8 jobs: 1 queued, 1 success, 5 cancelled, 1 failure.`);
  expect(stdout).toMatch(new RegExp(`#${waiting.id} was sent to linux.*#${failed.id} ended as failure on mac`, 's'));
  expect(stdout).toContain(String.raw`success    lint \u001b[2J`);

  const earlier = ended('failure', { run_attempt: 1 });
  const { explained, others } = (await ctl('explain', `${RUNS}/${run_id}/attempts/1`, '--json')).json();
  expect([explained, others]).toMatchObject([[{ job: `acme/api#${earlier.id}` }], []]);
  expect(github.callsTo(/jobs/).filter(({ query }) => query.filter === 'all')).toHaveLength(1);

  expect((await ctl('explain', `${RUNS}/${run_id}/attempts/3`)).code).toBe(4);
  expect(await ctl('explain', `${RUNS}/999999`)).toMatchObject({
    code: 4,
    stdout: expect.stringContaining('not exist'),
  });
});
