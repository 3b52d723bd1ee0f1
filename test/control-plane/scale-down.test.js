import { describe, expect, it, vi } from 'vitest';
import { MINUTE_MS } from '../../src/runtime/clock.js';
import { refusal } from '../support/fake-aws.js';
import { deploy } from './deploy.js';

const WINDOW = { SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300' };
const SINGLE_READING = { SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '0', SCALE_DOWN_JOB_CHECK: 'false' };
const listingOf = (owner) => (call) => call.scope === owner && call.route.endsWith('/runners');

/** An idle runner in `acme`, which is well, and one in `troubled`. */
async function setUp(settings = SINGLE_READING) {
  const world = await deploy(settings);
  const troubledInstallation = world.github.install('troubled');
  const sweep = (ms) => world.invoke('scaleDownHandler', {}, ms);
  return { ...world, troubledInstallation, sweep, well: world.addIdle(), troubled: world.addIdle('troubled') };
}

/** Uses up all but a moment of the time for reading, so that the real wait for the hung request is short. */
function hangListing({ github, clock }) {
  const slowFailure = async () => {
    await vi.waitUntil(() => github.calls.some((call) => listingOf('acme')(call) && call.status), 30_000);
    clock.advance(29_000);
    return { status: 502 };
  };
  github.fault(listingOf('troubled'), slowFailure, 1);
  github.fault(listingOf('troubled'), { hang: true });
}

describe.each([
  ['a spent quota', ({ troubledInstallation }) => (troubledInstallation.remaining = 0), 'rate limit'],
  ['a secondary limit', ({ github }) => github.fault(listingOf('troubled'), { status: 429 }), '429'],
  ['a 5xx', ({ github }) => github.fault(listingOf('troubled'), { status: 503 }), '503'],
  ['a hung request', hangListing, 'no answer in'],
  ['an owner that cannot be resolved', ({ github }) => github.installations.pop(), 'not installed on troubled'],
  ['a 404 from lost access', ({ github }) => github.fault(listingOf('troubled'), { status: 404 }), '404'],
  [
    'a 5xx on the last reading',
    ({ github }) => github.fault(({ scope, path }) => scope === 'troubled' && path.runner_id, { status: 500 }),
    '500',
  ],
  [
    "a proxy's 200 on deregistration",
    ({ github }) =>
      github.fault(({ scope, route }) => scope === 'troubled' && route.startsWith('DELETE'), {
        status: 200,
        proxyText: 'OK',
      }),
    'expected status 204',
  ],
])('%s', (_, arrange, cause) => {
  it('kills nothing of that owner, spares the rest of the sweep, and is in the census', async () => {
    const world = await setUp();
    const { github, well, troubled, lines, sweep, censuses } = world;
    arrange(world);
    const census = await sweep();
    expect([well.instance.state, troubled.instance.state]).toEqual(['terminated', 'running']);
    expect([troubled.instance.tags['ghr:orphan'], github.runners]).toEqual([undefined, [troubled.runner]]);
    expect([census.evaluated, census.terminated, census.unknown + census.failed]).toEqual([2, 1, 1]);
    expect(censuses()).toMatchObject([{ evaluated: 2, terminated: 1 }]);
    expect(lines.find(({ instanceId }) => instanceId === troubled.instance.id).error).toContain(cause);
  });
});

it('near its deadline, starts no removal and still gives a census', async () => {
  const { github, aws, clock, sweep, censuses } = await setUp();
  const slowly = () => clock.advance(58_000);
  github.fault(({ route }) => route.endsWith('/runners'), slowly, 1);
  await sweep();
  expect([github.callsTo(/^DELETE/), aws.callsTo('TerminateInstances')]).toEqual([[], []]);
  expect(censuses()).toMatchObject([{ evaluated: 2, postponed: 2 }]);
});

it.each([
  ['no time at all', () => 50, 0, 'no time left'],
  ['EC2 down', ({ aws }) => void aws.fault('DescribeInstances', refusal('InternalError', 'Oops', 500)), 0, 'Oops'],
  ['GitHub down', ({ github }) => void github.fault(/./, { status: 503 }), 2, 'could not read any runner'],
  ['no App key', ({ aws }) => void aws.parameters.delete('/app/key'), 2, '/app/key'],
])('with %s, gives one census and then fails', async (_, arrange, evaluated, cause) => {
  const world = await setUp();
  await expect(world.sweep(arrange(world))).rejects.toThrow(cause);
  expect(world.censuses()).toMatchObject([{ evaluated, terminated: 0 }]);
  expect(world.aws.callsTo('TerminateInstances')).toEqual([]);
});

it('defers, then terminates after the window, but not while a job names the runner', async () => {
  const { github, clock, well, troubled, sweep } = await setUp(WINDOW);
  github.addRepository('troubled/site');
  github.addJob('troubled/site', { status: 'in_progress', runner_name: troubled.runner.name });
  expect(await sweep()).toMatchObject({ 'idle-deferred': 2 });
  clock.advance(5 * MINUTE_MS);
  expect(await sweep()).toMatchObject({ busy: 1, terminated: 1 });
  expect([well.instance.state, troubled.instance.state]).toEqual(['terminated', 'running']);
  expect(troubled.instance.tags).not.toHaveProperty('ghr:idle_detected_at');
  expect(github.callsTo(/access_tokens/)).toHaveLength(2);
});
