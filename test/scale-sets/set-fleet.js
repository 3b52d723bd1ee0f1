import { Deadline } from '../../src/runtime/deadline.js';
import { BUILD_QUEUE, ENVIRONMENT } from '../../src/simulator/world/world.js';
import { simulatedEnvironment } from '../../src/simulator/settings.js';
import { NO_METRICS, SILENT_LOGGER } from '../../src/runtime/runtime.js';
import { MINUTE, SECOND, SimulatedFleet } from '../support/simulated-fleet.js';

export const setPool = (name, rest) => ({
  key: name,
  queueUrl: BUILD_QUEUE,
  environment: ENVIRONMENT,
  scaleSet: { name, owner: 'acme' },
  ...rest,
});

/** A fleet whose pool is the scale set `ci-linux`. A boot takes 90 seconds. */
export class SetFleet extends SimulatedFleet {
  #listener;

  constructor(settings = {}, { pools = [setPool('ci-linux')], ...options } = {}) {
    const own = { ENABLE_EPHEMERAL_RUNNERS: 'true', RUNNERS_MAXIMUM_COUNT: '100', LEDGER_TABLE: 'ledger' };
    super(
      { ...own, RUNNER_POOLS: JSON.stringify(pools), ...settings },
      { bootMs: [90 * SECOND, 90 * SECOND], ...options },
    );
    this.service = this.world.scaleSets;
    for (const { scaleSet } of pools) if (scaleSet) this.service.names.add(scaleSet.name);
  }

  get set() {
    return [...this.service.sets.values()].find(({ name }) => name === 'ci-linux');
  }

  addJobs = (count, spec) =>
    Array.from({ length: count }, () => this.queueJob({ runsOn: ['ci-linux'], durationMs: 30 * MINUTE, ...spec }));

  async listen() {
    const environment = { ...simulatedEnvironment(this.settings), LEDGER_TABLE: this.settings.LEDGER_TABLE };
    this.#listener ??= this.startContainer('scaleSetHandler', environment, { log: SILENT_LOGGER, metrics: NO_METRICS });
    const { detailed, failure } = await this.run(this.#listener({}, new Deadline(this.world.clock, 58 * SECOND)));
    return { decisions: detailed, failure };
  }

  /** Gives scale-up all that is on the queue. */
  drain = () => this.scaleUp(this.takeMessages('build'), MINUTE);

  /** The listener, scale-up and `also`, about once a minute. */
  async minutes(count, also = async () => {}) {
    for (const until = this.now() + count * MINUTE; this.now() < until;) {
      await this.listen();
      await this.drain();
      await also();
      await this.advance(5 * SECOND);
    }
  }
}
