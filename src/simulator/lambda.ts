import { SECOND_MS } from '../runtime/clock.js';
import { Deadline } from '../runtime/deadline.js';
import { NO_METRICS, SILENT_LOGGER } from '../runtime/runtime.js';
import type { EventFor, HandlerName, SettingsFor } from '../wiring/handlers.js';
import { startHandler, type Completed, type StartedHandler } from '../wiring/start.js';
import type { Connection } from './world/network.js';
import type { Invocation } from './world/truth.js';
import type { World } from './world/world.js';

const STOCK_TIMEOUT_MS: Partial<Record<HandlerName, number>> = {
  scaleUpHandler: 30 * SECOND_MS,
  jobRetryCheck: 30 * SECOND_MS,
};

/** A Lambda function: containers that keep their memory while warm, and lose it in a crash. */
export class SimulatedLambda<Name extends HandlerName> {
  readonly active = new Set<Invocation>();
  /** Called as each invocation ends; with no report, it crashed. */
  onEnd: (invocation: Invocation, report: Completed<Name> | undefined) => void = () => {};
  readonly #warm: { connection: Connection; run: StartedHandler<Name> }[] = [];
  readonly #world: World;
  readonly #handler: Name;
  readonly #settings: SettingsFor<Name>;
  readonly #onReport: (report: Completed<Name>) => void;

  constructor(world: World, handler: Name, settings: SettingsFor<Name>, onReport: (report: Completed<Name>) => void) {
    this.#world = world;
    this.#handler = handler;
    this.#settings = settings;
    this.#onReport = onReport;
  }

  /** Resolves to undefined if the container crashes. An exception from the use case is a bug, and is not caught. */
  async invoke(event: EventFor<Name>): Promise<Completed<Name> | undefined> {
    const { clock } = this.#world;
    const invocation = { handler: this.#handler, startedAt: clock.now(), crashed: false, overlapped: false };
    this.active.add(invocation);
    if (this.active.size > 1) for (const one of this.active) one.overlapped = true;

    const container = this.#warm.pop() ?? this.#coldStart(invocation);
    container.connection.invocation = invocation;
    const deadline = new Deadline(clock, (STOCK_TIMEOUT_MS[this.#handler] ?? 60 * SECOND_MS) - SECOND_MS);
    const report = await new Promise<Completed<Name> | undefined>((resolve, reject) => {
      container.connection.onCrash = () => resolve(undefined);
      container.run(event, deadline).then(resolve, reject);
    });
    if (!invocation.crashed) this.#warm.push(container);
    this.active.delete(invocation);
    if (report) this.#onReport(report);
    this.onEnd(invocation, report);
    return report;
  }

  #coldStart(invocation: Invocation) {
    const world = this.#world;
    const connection = world.network.connect(invocation);
    const runtime = { clock: world.clock, random: world.random.next, log: SILENT_LOGGER, metrics: NO_METRICS };
    const services = { ...world.ports(connection, this.#settings.ssmWritesPerSecond), ...runtime };
    return { connection, run: startHandler(this.#handler, services, this.#settings) };
  }
}
