// Runs the simulator over many seeds, on every core, and then checks that it catches the planted bugs.
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { PLANTED_BUGS } from '../test/simulator/planted-bugs.js';
import { bundleSimulator } from './simulator-bundle.mjs';

const USAGE = `usage: npm run campaign -- [--seeds N] [--from SEED] [--replay SEED] [--bug NAME] [--ledger on|off] [--agents] [--set NAME=VALUE]...
       npm run campaign -- --planted [--bug NAME]`;
const FAILURES_SHOWN = 20;
/** A planted bug that so many seeds do not catch has escaped. */
const PLANTED_SEEDS = 300;
/** Without `--ledger`, each seed draws whether there is a table. */
const LEDGER_CHOICES = { on: { ledger: true }, off: { ledger: false } };
const NO_WINDOW = { SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '0' };

function readOptions() {
  const [text, flag] = [{ type: 'string' }, { type: 'boolean' }];
  const { values } = parseArgs({
    options: {
      seeds: text,
      from: text,
      replay: text,
      ledger: text,
      bug: text,
      agents: flag,
      planted: flag,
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
  if (values.bug !== undefined && !Object.hasOwn(PLANTED_BUGS, values.bug))
    throw new Error(`--bug takes one of ${Object.keys(PLANTED_BUGS).join(', ')}`);
  return {
    seeds: count('seeds', 10_000),
    from: count('from', 1),
    replay: count('replay'),
    bug: values.bug,
    planted: values.planted,
    isPlain: Object.keys(values).every((name) => name === 'seeds' || name === 'from'),
    conditions: {
      settings: {
        ...PLANTED_BUGS[values.bug]?.settings,
        ...(values.agents && NO_WINDOW),
        ...Object.fromEntries(assignments),
      },
      agents: values.agents,
      ...LEDGER_CHOICES[values.ledger],
    },
  };
}

function replayCommand(seed, { bug, conditions: { settings, ledger, agents } }) {
  const flags = Object.entries(settings).map(([name, value]) => ` --set '${name}=${value.replaceAll("'", "'\\''")}'`);
  if (agents) flags.push(' --agents');
  if (ledger !== undefined) flags.push(` --ledger ${ledger ? 'on' : 'off'}`);
  if (bug) flags.push(` --bug ${bug}`);
  return `npm run campaign -- --replay ${seed}${flags.join('')}`;
}

async function replay(bundle, { replay: seed, conditions }) {
  const { setup, trace, ...result } = await (await import(bundle)).traceSeed(seed, conditions);
  const lines = trace.ticks.flatMap(({ at, handler, decisions }) =>
    decisions.map(({ reason, message }) => [at, `${handler} [${reason}] ${message}`]),
  );
  for (const { id, launchedAt, endedAt, endedBy, phases } of trace.instances) {
    lines.push([launchedAt, `truth: ${id} is launched`]);
    for (const { kind, from, job } of phases)
      if (kind !== 'booting') lines.push([from, `truth: ${id} is ${kind}${job ? ` on job ${job.id}` : ''}`]);
    if (endedBy) lines.push([endedAt, `truth: ${id} is ended by ${endedBy}`]);
  }
  for (const [at, line] of lines.sort(([a], [b]) => a - b)) console.log(`${new Date(at).toISOString()} ${line}`);
  console.log(`setup: ${JSON.stringify({ ...setup, quietRepositories: setup.quietRepositories.length })}`);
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

async function campaign(bundle, options) {
  const { seeds, from, conditions } = options;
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
  // Seeds differ a hundredfold in cost, so each worker takes the next one when it is free.
  const nextSeed = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT)).fill(from);
  const cores = availableParallelism();
  const runWorker = () =>
    new Promise((resolve, reject) => {
      new Worker(new URL(import.meta.url), { workerData: { bundle, nextSeed, last: from + seeds - 1, conditions } })
        .on('message', collect)
        .on('error', reject)
        .on('exit', resolve);
    });
  await Promise.all(Array.from({ length: cores }, runWorker));

  for (const { seed, violations } of failures.sort((a, b) => a.seed - b.seed).slice(0, FAILURES_SHOWN))
    console.log(`seed ${seed}: ${violations[0].checker}: ${violations[0].detail}\n  ${replayCommand(seed, options)}`);
  printCounts('excused, by checker and cause:', excused);
  printCounts('failed seeds, by checker:', failedSeeds);
  const counts = Object.entries(totals).map(([name, count]) => `${name}=${count}`);
  console.log(`${counts.join(' ')} in ${Math.round((performance.now() - startedAt) / 1000)} s on ${cores} cores`);
  console.log(`seeds: ${done - failures.length} passed, ${failures.length} failed`);
  return failures.length === 0;
}

/** A seed at which the bug's checker fails with the bug, and passes without it. */
async function catchingSeed(sound, buggy, { caughtBy, settings, seed: remembered }) {
  const fails = async ({ runSeed }, seed) =>
    (await runSeed(seed, { settings })).violations.some(({ checker }) => checker === caughtBy);
  for (const seed of new Set([remembered, ...Array.from({ length: PLANTED_SEEDS }, (_, index) => index + 1)]))
    if ((await fails(buggy, seed)) && !(await fails(sound, seed))) return seed;
  return undefined;
}

async function catchesPlantedBugs(bundleWith, names) {
  const sound = await import(await bundleWith(undefined));
  let escaped = 0;
  for (const name of names) {
    const bug = PLANTED_BUGS[name];
    const seed = await catchingSeed(sound, await import(await bundleWith(name)), bug);
    if (seed === undefined) escaped += 1;
    const moved = seed === bug.seed ? '' : `, and no longer ${bug.seed}: update test/simulator/planted-bugs.js`;
    console.log(`${name}: ${seed === undefined ? 'NOT CAUGHT' : `${bug.caughtBy} at seed ${seed}${moved}`}`);
  }
  console.log(`planted bugs: ${names.length - escaped} caught, ${escaped} escaped`);
  return escaped === 0;
}

async function main(folder) {
  const options = readOptions();
  const bundleWith = (bug) => bundleSimulator(join(folder, `${bug ?? 'sound'}.mjs`), PLANTED_BUGS[bug]?.edits);
  const bugs = options.bug ? [options.bug] : Object.keys(PLANTED_BUGS);
  if (options.planted) return catchesPlantedBugs(bundleWith, bugs);
  const bundle = await bundleWith(options.bug);
  if (options.replay) return replay(bundle, options);
  const passed = await campaign(bundle, options);
  return options.isPlain && passed ? catchesPlantedBugs(bundleWith, bugs) : passed;
}

if (isMainThread) {
  const folder = mkdtempSync(join(tmpdir(), 'campaign-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  try {
    process.exitCode = (await main(folder)) ? 0 : 1;
  } catch (error) {
    console.error(`${error instanceof TypeError && !error.code ? error.stack : error.message}\n${USAGE}`);
    process.exit(2);
  }
} else {
  const { bundle, nextSeed, last, conditions } = workerData;
  const { runSeed } = await import(bundle);
  for (let seed; (seed = Atomics.add(nextSeed, 0, 1)) <= last;) {
    const result = await runSeed(seed, conditions).catch((error) => {
      if (error.name === 'SettingsError') throw error;
      return { seed, totals: {}, excused: {}, violations: [{ checker: 'exception', detail: error.stack }] };
    });
    parentPort.postMessage(result);
  }
}
