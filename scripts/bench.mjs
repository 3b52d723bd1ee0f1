// Measures the built bundle, in processes of its own, against the loopback fakes. Needs a build.
// Usage: bench.mjs [sweeps] [cold-start] [launches] [burst] [scale-set] [simulator] [large-fleet] [job-cost] [--profile DIR] [--against OTHER/index.js]
import { cpus } from 'node:os';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { burst, tenJobs, webhookToToken } from './bench/launches.mjs';
import { assignmentToToken } from './bench/scale-set.mjs';
import { printJobCosts, timeScenario } from './bench/simulations.mjs';
import { coldSweep } from './bench/sweeps.mjs';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { profile: { type: 'string' }, against: { type: 'string' } },
});
const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

/** The cases take turns, so that a change in the machine's load affects all alike. */
async function printMedians(runs, cases) {
  const results = Object.fromEntries(Object.keys(cases).map((name) => [name, []]));
  for (let run = 0; run < runs; run++) {
    for (const [name, measure] of Object.entries(cases)) results[name].push(await measure());
  }
  const mediansOf = (all) =>
    Object.fromEntries(Object.keys(all[0]).map((key) => [key, Math.round(median(all.map((one) => one[key])))]));
  console.log(runs === 1 ? 'One run' : `Medians of ${runs} runs`);
  console.table(Object.fromEntries(Object.entries(results).map(([name, all]) => [name, mediansOf(all)])));
}

const execArgv = values.profile ? ['--cpu-prof', `--cpu-prof-dir=${values.profile}`] : [];
const firstSweep = (options) => () => coldSweep({ size: 1, idle: 0, latency: false, ...options });

const PARTS = {
  sweeps: () =>
    printMedians(5, {
      '1,000 instances, 100 idle': () => coldSweep({ size: 1000, idle: 100 }),
      '10,000 instances, 100 idle': () => coldSweep({ size: 10_000, idle: 100, execArgv }),
    }),
  'cold-start': () =>
    printMedians(15, {
      'without a table': firstSweep({}),
      'with a table': firstSweep({ table: true }),
      ...(values.against && { [values.against]: firstSweep({ bundle: resolve(values.against) }) }),
    }),
  launches: () =>
    printMedians(5, {
      'ten jobs, without a table': () => tenJobs({}),
      'ten jobs, with a table': () => tenJobs({ table: true }),
      'webhook to token, with a table': () => webhookToToken({ table: true }),
    }),
  burst: () => printMedians(1, { '300 jobs over five pools': burst }),
  'scale-set': () => printMedians(1, { 'assignment to token': assignmentToToken }),
  simulator: () => timeScenario('busy-day'),
  'large-fleet': () => timeScenario('large-fleet'),
  'job-cost': printJobCosts,
};

const unknown = positionals.find((name) => !Object.hasOwn(PARTS, name));
if (unknown) throw new Error(`There is no benchmark "${unknown}". Choose from: ${Object.keys(PARTS).join(', ')}`);
console.log(`Node ${process.version}, ${cpus().length} x ${cpus()[0].model}`);
for (const name of positionals.length > 0 ? positionals : Object.keys(PARTS)) await PARTS[name]();
