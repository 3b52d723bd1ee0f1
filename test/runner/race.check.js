import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { until } from '../agent/host.js';
import { createInstance } from './support/instance.js';

const REQUESTS = Number(process.env.REQUESTS ?? 100);

/**
 * When the job comes, relative to the request. Those that are placed by an event hit their window on any machine.
 * Those that are placed by `delayMs` are spread over the time that the agent takes from a request to its answer.
 */
const TIMINGS = {
  'no job': async (instance) => ({ answer: await instance.ask() }),
  'job just after the request': async (instance, delayMs) => {
    const answer = instance.ask();
    await sleep(delayMs);
    return { job: instance.broker.offer(), answer: await answer };
  },
  'job just before the request': async (instance, delayMs) => {
    const job = instance.broker.offer();
    await sleep(delayMs / 4);
    return { job, answer: await instance.ask() };
  },
  'job being acquired': (instance) => askDuring('acquirejob', instance),
  'job acquired, no worker yet': (instance) => askDuring('renewjob', instance),
};
const [IDLE, AFTER, BEFORE, ACQUIRING, ACQUIRED] = Object.keys(TIMINGS);
const CYCLE = [IDLE, AFTER, ACQUIRED, AFTER, BEFORE, AFTER, ACQUIRING, AFTER, BEFORE, AFTER];

async function askDuring(route, instance) {
  const job = instance.broker.offer({ stallAt: route });
  await until(() => job.reached.has(route));
  return { job, answer: await instance.ask() };
}

async function outcomeOf(instance, { job, answer }) {
  if (answer === 'refused') {
    if (!job) return 'IDLE BUT REFUSED';
    await instance.complete(job);
    return 'refused, and the job ran';
  }
  // Once the dead listener's connections have closed, all that it sent has arrived.
  await until(() => instance.listener.signalCode === 'SIGKILL' && instance.broker.sockets.size === 0);
  if (!job) return 'retired';
  if (job.reached.has('acquirejob')) return 'LOST';
  return job.wasSent ? 'retired, and the job was sent but not acquired' : 'retired before the job was sent';
}

/** Counts the outcomes by timing. A persistent runner that refuses goes on to the next request, with its history. */
async function race(instance, requests) {
  const fractions = fc.sample(fc.noBias(fc.nat(1000)), { seed: 1, numRuns: requests });
  const tally = {};
  let answerMs = 0;
  let boots = 0;
  let needsBoot = true;
  for (const [index, fraction] of fractions.entries()) {
    if (needsBoot) await instance.boot({ ephemeral: ++boots % 3 === 0 });
    const timing = CYCLE[index % CYCLE.length];
    const started = performance.now();
    const result = await TIMINGS[timing](instance, (answerMs * fraction) / 1000);
    if (timing === IDLE) answerMs = performance.now() - started;

    const key = `${timing}: ${await outcomeOf(instance, result)}`;
    tally[key] = (tally[key] ?? 0) + 1;
    needsBoot = result.answer === 'retired' || instance.isEphemeral;
  }
  return tally;
}

const failuresIn = (tally) => Object.keys(tally).filter((key) => /LOST|IDLE BUT REFUSED/.test(key));

test(
  `over ${REQUESTS} requests no acquired job is lost, and every idle listener retires`,
  { timeout: 300_000 + REQUESTS * 30_000 },
  async () => {
    const tally = await race(await createInstance(), REQUESTS);
    console.table(Object.fromEntries(Object.entries(tally).toSorted(([a], [b]) => a.localeCompare(b))));
    expect(failuresIn(tally)).toEqual([]);
    expect(tally[`${IDLE}: retired`]).toBe(Math.ceil(REQUESTS / CYCLE.length));
  },
);

test('an agent that only looks for a worker loses jobs in the same race', async () => {
  const instance = await createInstance();
  const real = instance.read('agent/agent.sh');
  const naive = real.replace(/^.*fail 'a job is arriving'.*\n/m, '');
  expect(naive).not.toBe(real);
  instance.write('agent/agent.sh', naive);

  const tally = await race(instance, CYCLE.indexOf(ACQUIRING) + 1);
  expect(failuresIn(tally)).toEqual(expect.arrayContaining([`${ACQUIRED}: LOST`, `${ACQUIRING}: LOST`]));
});
