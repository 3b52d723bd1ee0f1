// What the agent costs in instance-hours: the busy day with agents, against the same day with no guard. Needs a build.
import { SCENARIOS, simulate } from '../dist/lib/simulator/index.js';

const MOST_EXTRA = 0.02;
const settings = { SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '0' };

async function run(name, agents) {
  const result = await simulate(SCENARIOS['busy-day'], { settings, agents });
  const { instanceHours, jobsKilled, jobsOfferedAgain } = result;
  console.log(
    `${name}: ${instanceHours.toFixed(1)} instance-hours, ${jobsKilled} killed, ${jobsOfferedAgain} offered again`,
  );
  console.log(`  by phase: ${JSON.stringify(result.hoursByPhase)}`);
  return result;
}

const unguarded = await run('no guard', false);
const withAgents = await run('agents', true);
const extra = withAgents.instanceHours / unguarded.instanceHours - 1;
console.log(`agents cost ${(100 * extra).toFixed(1)}% more; the limit is ${100 * MOST_EXTRA}%`);
process.exitCode = extra <= MOST_EXTRA && withAgents.jobsKilled === 0 ? 0 : 1;
