import type { Ports } from '../fleet/ports.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Environment } from '../settings/parse.js';
import { TERRAFORM_MODULES } from '../simulator/terraform.js';
import { ledgerTable } from '../simulator/world/dynamodb.js';
import type { JobSpec, TrueJob } from '../simulator/world/truth.js';
import { BUILD_QUEUE, RETRY_QUEUE, World, type WorldOptions } from '../simulator/world/world.js';
import { readSettings, type HandlerName } from '../wiring/handlers.js';
import { startHandler, type StartedHandler } from '../wiring/start.js';
import { ClockDriver } from './clock-driver.js';

export interface HarnessOptions extends Omit<WorldOptions, 'seed'> {
  /** The repository that is there at the start, and to which a job belongs unless it names another. */
  repository: string;
  retryQueueUrl?: string;
}

/**
 * The simulator's world with no triggers, so that a test invokes each handler itself. The public test fleet is a view
 * of it, and the project's own tests extend it.
 */
export class Harness {
  readonly world: World;
  readonly queues;
  /** Runs on each new container's ports, for a test that has to see or change one of them. */
  patch: (ports: Ports) => void = () => {};
  readonly #repository: string;
  readonly #driver: ClockDriver;

  constructor({ repository, retryQueueUrl = RETRY_QUEUE, ...options }: HarnessOptions) {
    const world = new World({ seed: 1, ...options });
    const { buildQueue, retryQueue } = TERRAFORM_MODULES.stock;
    world.github.repositories.add(repository);
    this.world = world;
    this.queues = { build: world.addQueue(BUILD_QUEUE, buildQueue), retry: world.addQueue(retryQueueUrl, retryQueue) };
    this.#repository = repository;
    this.#driver = new ClockDriver(world.clock);
  }

  readonly now = (): number => this.world.clock.now();
  readonly advance = (ms: number): Promise<void> => this.run(this.world.clock.sleep(ms));

  /** Moves the clock for as long as the work takes. */
  run<T>(work: Promise<T>): Promise<T> {
    return this.#driver.run(work);
  }

  /** Queues a job that was created `ageMs` ago. */
  queueJob(spec: Partial<JobSpec> & Pick<JobSpec, 'durationMs'>, ageMs = 0): TrueJob {
    const { github, startAt } = this.world;
    return github.queue({
      atMs: this.now() - startAt - ageMs,
      ...spec,
      repository: spec.repository ?? this.#repository,
    });
  }

  /** Starts a handler in a new container. It has the world's table if its settings name one. */
  startContainer<Name extends HandlerName>(
    handler: Name,
    environment: Environment,
    runtime: Pick<Runtime, 'log' | 'metrics'>,
  ): StartedHandler<Name> {
    const { world } = this;
    const settings = readSettings(handler, environment);
    const connection = world.network.connect({ handler, startedAt: this.now(), crashed: false, overlapped: false });
    const ports = world.ports(connection, settings);
    this.patch(ports);
    const table = settings.ledgerTable ? ledgerTable(world.table, connection) : undefined;
    return startHandler(
      handler,
      { ...ports, ...runtime, clock: world.clock, random: world.random.next },
      settings,
      table,
    );
  }
}
