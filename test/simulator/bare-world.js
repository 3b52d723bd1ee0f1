import { Deadline } from '../../src/runtime/deadline.js';
import { poolsOf } from '../../src/simulator/settings.js';
import { TERRAFORM_MODULES } from '../../src/simulator/terraform.js';
import { BUILD_QUEUE, World } from '../../src/simulator/world/world.js';

export { HOUR_MS as HOUR, MINUTE_MS as MINUTE, SECOND_MS as SECOND } from '../../src/runtime/clock.js';

export const ACME = { type: 'Org', name: 'acme' };
export const POOL = { ...poolsOf({})[0], maximumCount: 2, ownerFor: () => 'acme' };

/** A world with no control plane in it, so that a test can play the handlers' part, well or badly. */
export function bareWorld(options = {}) {
  const world = new World({ seed: 1, startAt: 0, ...options });
  const { clock, github } = world;
  github.repositories.add('acme/api');
  const queue = world.addQueue(BUILD_QUEUE, TERRAFORM_MODULES.ours.buildQueue);
  return {
    world,
    queue,
    advance: (ms) => clock.finish(clock.sleep(ms)),
    addJob: (spec) => github.queue({ atMs: clock.now(), durationMs: 3_600_000, repository: 'acme/api', ...spec }),
    /** Starts an invocation in a new container. The function that it returns runs work on the container's ports. */
    invoke: (handler, pacing = {}) => {
      const invocation = { handler, startedAt: clock.now(), crashed: false };
      const ports = world.ports(world.network.connect(invocation), { ssmWritesPerSecond: 1000, ...pacing });
      return Object.assign((work) => clock.finish(work(ports, new Deadline(clock, 3_600_000))), { invocation });
    },
  };
}
