// What happens to a pool that bakes, apart from its functions' runs: the applies that change it, and jobs that meddle.
import { MINUTE_MS } from '../runtime/clock.js';
import type { BakeSettings, LaunchSettings, RemovedPoolsSettings } from '../settings/handlers.js';
import type { Environment } from '../settings/parse.js';
import type { BakingPlan } from './scenario.js';
import { ENVIRONMENT, type World } from './world/world.js';

const recipeOf = (hooks: number) => `hooks-${hooks}`;

export const BAKE_SETTINGS: Environment = {
  BAKE_RECIPE: recipeOf(1),
  BAKE_DEPLOYMENT: ENVIRONMENT,
  BAKING_ENVIRONMENTS: ENVIRONMENT,
};

/** The settings that the functions are running with. An apply changes them in place. */
interface Deployed {
  bake: BakeSettings;
  removedPools: RemovedPoolsSettings;
  launchers: LaunchSettings[];
}

export function deployBaking(world: World, plan: BakingPlan, { bake, removedPools, launchers }: Deployed): void {
  const { clock, ec2 } = world;
  world.configuration.set(removedPools.poolsParameter, JSON.stringify([{ key: 'default', environment: ENVIRONMENT }]));

  for (const atMs of plan.hooksChangeAtMs?.filter((ms) => ms < plan.untilMs) ?? []) {
    clock.after(atMs, () => {
      world.appliedAt = clock.now();
      ec2.hooks += 1;
      for (const settings of [bake, ...launchers]) settings.bakeRecipe = recipeOf(ec2.hooks);
    });
  }
  clock.after(plan.untilMs, () => {
    world.appliedAt = clock.now();
    removedPools.bakingEnvironments = [];
    for (const settings of launchers) settings.bakeRecipe = undefined;
  });

  function forgeTags(): void {
    const genuine = [...ec2.running, ...ec2.stopped].find(({ isBake }) => isBake);
    for (const instance of ec2.running)
      if (genuine && instance.runner?.job) ec2.retag(instance, { ...genuine.tags, ...instance.tags });
    clock.after(MINUTE_MS, forgeTags);
  }
  if (plan.jobsForgeTags) forgeTags();
}
