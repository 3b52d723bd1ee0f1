// What the agent costs in instance-hours: the busy day with agents, against the same day with no guard. Needs a build.
import { SCENARIOS, simulate } from '../dist/lib/simulator/index.js';

const MOST_EXTRA = 0.02;
/** One day's figure moves by about a percentage point from seed to seed, so several days are added up. */
const SEEDS = [1, 2, 3, 4, 5];
const settings = { SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '0', SCALE_DOWN_JOB_CHECK: 'false' };

async function run(agents) {
  const total = { killed: 0, offeredAgain: 0, hours: 0, workingHours: 0 };
  for (const seed of SEEDS) {
    const result = await simulate(SCENARIOS['busy-day'], { seed, settings, agents });
    console.log(`seed ${seed}, ${agents ? 'agents' : 'no guard'}: ${result.instanceHours} instance-hours`);
    total.killed += result.jobsKilled;
    total.offeredAgain += result.jobsOfferedAgain;
    total.hours += result.instanceHours;
    total.workingHours += result.hoursByPhase.working;
  }
  return total;
}

const unguarded = await run(false);
const withAgents = await run(true);
console.table({ 'no guard': unguarded, agents: withAgents });
const extra = withAgents.hours / unguarded.hours - 1;
console.log(`agents cost ${(100 * extra).toFixed(1)}% more; the limit is ${100 * MOST_EXTRA}%`);
process.exitCode = extra <= MOST_EXTRA && withAgents.killed === 0 ? 0 : 1;
