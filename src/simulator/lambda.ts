import type { Services } from '../fleet/ports.js';
import { SECOND_MS } from '../runtime/clock.js';
import { Deadline } from '../runtime/deadline.js';
import { NO_METRICS, type Logger } from '../runtime/runtime.js';
import type { CommonSettings, HandlerName } from '../settings/handlers.js';
import type { Connection } from './world/network.js';
import type { Invocation } from './world/truth.js';
import type { World } from './world/world.js';

const STOCK_TIMEOUT_MS: Partial<Record<HandlerName, number>> = {
  scaleUpHandler: 30 * SECOND_MS,
  jobRetryCheck: 30 * SECOND_MS,
};

type UseCase<Event, Report> = (event: Event, deadline: Deadline) => Promise<Report>;

/** A Lambda function: containers that keep their memory while warm, and lose it in a crash. */
export class SimulatedLambda<Settings extends CommonSettings, Event, Report> {
  readonly active = new Set<Invocation>();
  /** Called as each invocation ends; with no report, it crashed. */
  onEnd: (invocation: Invocation, report: Report | undefined) => void = () => {};
  readonly #warm: { connection: Connection; run: UseCase<Event, Report> }[] = [];
  readonly #start: (connection: Connection) => UseCase<Event, Report>;
  readonly #world: World;
  readonly #handler: HandlerName;

  constructor(
    world: World,
    handler: HandlerName,
    settings: Settings,
    create: (services: Services, settings: Settings) => UseCase<Event, Report>,
    log: Logger,
  ) {
    this.#world = world;
    this.#handler = handler;
    const runtime = { clock: world.clock, random: world.random.next, log, metrics: NO_METRICS };
    this.#start = (connection) =>
      create({ ...world.ports(connection, settings.ssmWritesPerSecond), ...runtime }, settings);
  }

  /** Resolves to undefined if the container crashes. An exception from the use case is a bug, and is not caught. */
  async invoke(event: Event): Promise<Report | undefined> {
    const { clock } = this.#world;
    const invocation = { handler: this.#handler, startedAt: clock.now(), crashed: false, overlapped: false };
    this.active.add(invocation);
    if (this.active.size > 1) for (const one of this.active) one.overlapped = true;

    const container = this.#warm.pop() ?? this.#coldStart(invocation);
    container.connection.invocation = invocation;
    const deadline = new Deadline(clock, (STOCK_TIMEOUT_MS[this.#handler] ?? 60 * SECOND_MS) - SECOND_MS);
    const report = await new Promise<Report | undefined>((resolve, reject) => {
      container.connection.onCrash = () => resolve(undefined);
      container.run(event, deadline).then(resolve, reject);
    });
    if (!invocation.crashed) this.#warm.push(container);
    this.active.delete(invocation);
    this.onEnd(invocation, report);
    return report;
  }

  #coldStart(invocation: Invocation) {
    const connection = this.#world.network.connect(invocation);
    return { connection, run: this.#start(connection) };
  }
}
