// Runs the simulator over many seeds, on every core. Needs a build.
import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { runSeed } from '../dist/lib/simulator/campaign.js';
import { SCENARIOS, simulate } from '../dist/lib/simulator/index.js';

const USAGE =
  'usage: npm run campaign -- [--seeds N] [--from SEED] [--ledger on|off] [--agents] [--set NAME=VALUE]... [--replay SEED]';
const FAILURES_SHOWN = 20;
/** Without `--ledger`, each seed draws whether there is a table. */
const LEDGER_CHOICES = { on: { ledger: true }, off: { ledger: false } };
const NO_WINDOW = { SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '0' };

function readOptions() {
  const text = { type: 'string' };
  const { values } = parseArgs({
    options: {
      seeds: text,
      from: text,
      replay: text,
      ledger: text,
      agents: { type: 'boolean' },
      set: { ...text, multiple: true },
    },
  });
  const count = (name, fallback) => {
    if (values[name] === undefined) return fallback;
    if (!/^[1-9]\d{0,8}$/.test(values[name])) throw new Error(`--${name} takes a positive whole number`);
    return Number(values[name]);
  };
  const assignments = (values.set ?? []).map((pair) => /^(\w+)=(.*)$/s.exec(pair)?.slice(1));
  if (assignments.includes(undefined)) throw new Error('--set takes NAME=VALUE');
  if (values.ledger !== undefined && !Object.hasOwn(LEDGER_CHOICES, values.ledger))
    throw new Error('--ledger takes on or off');
  return {
    seeds: count('seeds', 10_000),
    from: count('from', 1),
    replay: count('replay'),
    conditions: {
      settings: { ...(values.agents && NO_WINDOW), ...Object.fromEntries(assignments) },
      agents: values.agents,
      ...LEDGER_CHOICES[values.ledger],
    },
  };
}

function replayCommand(seed, { settings = {}, ledger, agents }) {
  const flags = Object.entries(settings).map(([name, value]) => ` --set '${name}=${value.replaceAll("'", "'\\''")}'`);
  if (agents) flags.push(' --agents');
  if (ledger !== undefined) flags.push(` --ledger ${ledger ? 'on' : 'off'}`);
  return `npm run campaign -- --replay ${seed}${flags.join('')}`;
}

async function replay(seed, conditions) {
  const { trace, ...result } = await simulate(SCENARIOS.chaos, { ...conditions, seed, trace: true });
  for (const { at, handler, decisions } of trace.ticks) {
    for (const { reason, message } of decisions)
      console.log(`${new Date(at).toISOString()} ${handler} [${reason}] ${message}`);
  }
  console.log(JSON.stringify(result, null, 2));
  return result.violations.length === 0;
}

function addCounts(totals, counts) {
  for (const [name, count] of Object.entries(counts)) totals[name] = (totals[name] ?? 0) + count;
}

function printCounts(title, counts) {
  const lines = Object.entries(counts).map(([name, count]) => `  ${name} ${count}`);
  if (lines.length > 0) console.log([title, ...lines.toSorted((a, b) => a.localeCompare(b))].join('\n'));
}

async function campaign({ seeds, from, conditions }) {
  const startedAt = performance.now();
  const totals = {};
  const excused = {};
  const failedSeeds = {};
  const failures = [];
  let done = 0;
  const collect = (result) => {
    addCounts(totals, result.totals);
    addCounts(excused, result.excused);
    addCounts(failedSeeds, Object.fromEntries(result.violations.map(({ checker }) => [checker, 1])));
    if (result.violations.length > 0) failures.push(result);
    if (++done % 1000 === 0) {
      const failedSoFar = failures.slice(0, FAILURES_SHOWN).map(({ seed }) => seed);
      console.error(`${done} of ${seeds} seeds, ${failures.length} failed ${failedSoFar.join(' ')}`.trimEnd());
    }
  };
  const step = availableParallelism();
  const runWorker = (_, index) =>
    new Promise((resolve, reject) => {
      const work = { first: from + index, last: from + seeds - 1, step, conditions };
      new Worker(new URL(import.meta.url), { workerData: work })
        .on('message', collect)
        .on('error', reject)
        .on('exit', resolve);
    });
  await Promise.all(Array.from({ length: step }, runWorker));

  for (const { seed, violations } of failures.sort((a, b) => a.seed - b.seed).slice(0, FAILURES_SHOWN)) {
    console.log(
      `seed ${seed}: ${violations[0].checker}: ${violations[0].detail}\n  ${replayCommand(seed, conditions)}`,
    );
  }
  printCounts('excused, by checker and cause:', excused);
  printCounts('failed seeds, by checker:', failedSeeds);
  const counts = Object.entries(totals).map(([name, count]) => `${name}=${count}`);
  console.log(`${counts.join(' ')} in ${Math.round((performance.now() - startedAt) / 1000)} s on ${step} cores`);
  console.log(`seeds: ${done - failures.length} passed, ${failures.length} failed`);
  return failures.length === 0;
}

async function main() {
  const options = readOptions();
  return options.replay ? replay(options.replay, options.conditions) : campaign(options);
}

if (isMainThread) {
  try {
    process.exitCode = (await main()) ? 0 : 1;
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`);
    process.exit(2);
  }
} else {
  const { first, last, step, conditions } = workerData;
  for (let seed = first; seed <= last; seed += step) {
    const result = await runSeed(seed, conditions).catch((error) => {
      if (error.name === 'SettingsError') throw error;
      return { seed, totals: {}, excused: {}, violations: [{ checker: 'exception', detail: error.stack }] };
    });
    parentPort.postMessage(result);
  }
}
