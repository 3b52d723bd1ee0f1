import type { Ports } from '../fleet/ports.js';
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import { Deadline } from '../runtime/deadline.js';
import type { HandlerName } from '../wiring/handlers.js';
import type { LedgerStore } from '../ledger/store.js';
import { ledgerTable } from './world/dynamodb.js';
import type { Connection } from './world/network.js';
import type { Interval, Invocation, TrueJob } from './world/truth.js';
import type { Pacing, World } from './world/world.js';

// AWS documents none of these three.
const COLD_START_MS: Interval = [300, 900];
const IDLE_CONTAINER_MS = 10 * MINUTE_MS;
const CONTAINER_LIFETIME_MS = 2 * HOUR_MS;

type UseCase<Event, Report> = (event: Event, deadline: Deadline) => Promise<Report>;

export interface FunctionConfig<Event, Report> {
  handler: HandlerName;
  /** The environment of its pool, unless it serves all pools. */
  environment: string | undefined;
  timeoutMs: number;
  reservedConcurrency: number;
  pacing: Pacing;
  /** What a new container does before its first invocation. */
  start(ports: Ports, table: LedgerStore): UseCase<Event, Report>;
  /** Called as each invocation ends. With no report, it crashed. */
  onEnd?(invocation: Invocation, report: Report | undefined): void;
}

interface Container<Event, Report> {
  connection: Connection;
  run: UseCase<Event, Report>;
  startedAt: number;
  idleSince: number;
}

/** A Lambda function. Its containers keep their memory until they crash, sit idle for long or grow old, or until an apply. */
export class SimulatedLambda<Event, Report> {
  readonly active = new Set<Invocation>();
  readonly #warm: Container<Event, Report>[] = [];
  readonly #world: World;
  readonly #config: FunctionConfig<Event, Report>;

  constructor(world: World, config: FunctionConfig<Event, Report>) {
    this.#world = world;
    this.#config = config;
  }

  isThrottled(): boolean {
    return this.active.size >= this.#config.reservedConcurrency;
  }

  /** `jobs` are those that the event is about. Resolves to undefined if the container crashes. An exception from the use case is a bug, and is not caught. */
  async invoke(event: Event, jobs?: TrueJob[]): Promise<Report | undefined> {
    const { clock, random } = this.#world;
    const { handler, environment, timeoutMs } = this.#config;
    const invocation: Invocation = {
      handler,
      environment,
      startedAt: clock.now(),
      crashed: false,
      overlapped: false,
      jobs,
    };
    this.active.add(invocation);
    if (this.active.size === 2) for (const one of this.active) one.overlapped = true;
    else invocation.overlapped = this.active.size > 2;

    let container = this.#takeWarmContainer();
    if (!container) {
      container = this.#startContainer(invocation);
      await clock.sleep(random.between(...COLD_START_MS));
    }
    const { connection, run } = container;
    connection.invocation = invocation;

    const report = await new Promise<Report | undefined>((resolve, reject) => {
      connection.onCrash = () => resolve(undefined);
      run(event, new Deadline(clock, timeoutMs - SECOND_MS)).then(resolve, reject);
    });
    container.idleSince = clock.now();
    if (!invocation.crashed) this.#warm.push(container);
    this.active.delete(invocation);
    this.#config.onEnd?.(invocation, report);
    return report;
  }

  #takeWarmContainer(): Container<Event, Report> | undefined {
    const { clock, faults, appliedAt } = this.#world;
    const now = clock.now();
    for (let container; (container = this.#warm.pop());) {
      const expired =
        container.startedAt < appliedAt ||
        now - container.idleSince > IDLE_CONTAINER_MS ||
        now - container.startedAt > CONTAINER_LIFETIME_MS;
      if (!expired && !faults.strikes('coldStart')) return container;
    }
    return undefined;
  }

  #startContainer(invocation: Invocation): Container<Event, Report> {
    const connection = this.#world.network.connect(invocation);
    const run = this.#config.start(
      this.#world.ports(connection, this.#config.pacing),
      ledgerTable(this.#world.table, connection),
    );
    return { connection, run, startedAt: invocation.startedAt, idleSince: invocation.startedAt };
  }
}
