import type { Scenario } from './scenario.js';
import { chaos } from './scenarios/chaos.js';
import { busyDay } from './scenarios/everyday.js';
import { flippingFlag, laggingFlag, staleDispatches, stolenRunner, stuckFlag } from './scenarios/incidents.js';
import { largeFleet } from './scenarios/large-fleet.js';
import { STRAINS } from './scenarios/strains.js';

export { withAssumptions, type AdjustableAssumptions, type Assumptions } from './assumptions.js';
export type { Scenario } from './scenario.js';
export { historyScenario, type PastJob } from './scenarios/everyday.js';
export { largeFleet } from './scenarios/large-fleet.js';
export { simulate, type SimulateOptions, type SimulationResult } from './simulate.js';
export { waitPercentiles, type WaitSeconds } from './time-figures.js';
export type { Decision, InstanceTimeline, Phase, Tick, Trace } from './trace.js';

/** Each has a `compare`, with its protection off and on. */
export const INCIDENTS: Record<string, Scenario> = {
  'lagging-flag': laggingFlag,
  'flipping-flag': flippingFlag,
  'stuck-flag': stuckFlag,
  'stale-dispatches': staleDispatches,
  'stolen-runner': stolenRunner,
};

export const SCENARIOS: Record<string, Scenario> = {
  ...INCIDENTS,
  ...STRAINS,
  'busy-day': busyDay,
  'large-fleet': largeFleet(),
  chaos,
};
