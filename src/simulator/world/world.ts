import type { Ports } from '../../fleet/ports.js';
import { ownerNamed } from '../../fleet/owner.js';
import { APPLICATION, TAG, type Tags } from '../../fleet/tags.js';
import { SECOND_MS } from '../../runtime/clock.js';
import type { Failure } from '../../runtime/failure.js';
import type { HandlerName } from '../../settings/handlers.js';
import { Random } from '../random.js';
import { VirtualClock } from '../virtual-clock.js';
import { awsPorts } from './aws-ports.js';
import { Ec2 } from './ec2.js';
import { Faults, type FaultPlan, type Service } from './faults.js';
import { githubPorts } from './github-ports.js';
import { FLEET_LABELS, GitHub } from './github.js';
import type { Line } from './line.js';
import { Queue } from './queue.js';
import type { Interval, Machine, Observer } from './truth.js';
import { WEBHOOK_SECRET, Webhooks } from './webhooks.js';

export const ENVIRONMENT = 'simulated';
export const BUILD_QUEUE = 'https://sqs.invalid/build';
export const RETRY_QUEUE = 'https://sqs.invalid/retry';
export const WEBHOOK_SECRET_PARAMETER = '/webhook/secret';

export interface WorldOptions {
  seed: number;
  startAt: number;
  faults?: FaultPlan;
  bootMs?: Interval;
  /** From a job's creation to the moment that an idle runner starts it. */
  pickUpMs?: Interval;
  /** How often a runner is given another job than the oldest that it could take. */
  outOfTurn?: number;
  buildQueueDelayMs?: number;
}

/** One AWS account and one GitHub, on virtual time. */
export class World {
  readonly startAt: number;
  readonly bootMs: Interval;
  readonly pickUpMs: Interval;
  readonly outOfTurn: number;
  readonly clock: VirtualClock;
  readonly random: Random;
  readonly faults: Faults;
  readonly ec2: Ec2;
  readonly github: GitHub;
  readonly webhooks: Webhooks;
  readonly queues: Map<string, Queue>;
  /** The runners' tokens in SSM. */
  readonly parameters = new Map<string, { value: string; modifiedAt: number }>();
  /** The parameters that Terraform owns. */
  readonly configuration = new Map([[WEBHOOK_SECRET_PARAMETER, WEBHOOK_SECRET]]);
  readonly observer: Observer = {};
  readonly calls: Record<Service, Record<string, number>> = { github: {}, ec2: {}, ssm: {}, sqs: {} };
  readonly failedCalls: Partial<Record<HandlerName, number>> = {};
  readonly limitedUntil: Partial<Record<Service, number>> = {};
  namePrefix = '';
  runnerGroups = ['Default'];
  /** Runs as each call arrives; a failure that it returns is the answer. */
  intercept: ((call: string) => Failure | undefined) | undefined;
  #lastId = 0;

  constructor({
    seed,
    startAt,
    faults = {},
    bootMs = [40 * SECOND_MS, 100 * SECOND_MS],
    pickUpMs = [2 * SECOND_MS, 6 * SECOND_MS],
    outOfTurn = 0.3,
    buildQueueDelayMs = 0,
  }: WorldOptions) {
    this.startAt = startAt;
    this.bootMs = bootMs;
    this.pickUpMs = pickUpMs;
    this.outOfTurn = outOfTurn;
    this.clock = new VirtualClock(startAt);
    this.random = new Random(seed);
    this.faults = new Faults(faults, this.clock, this.random.fork());
    this.ec2 = new Ec2(this);
    this.github = new GitHub(this);
    this.webhooks = new Webhooks(this);
    this.queues = new Map([
      [BUILD_QUEUE, new Queue(this, buildQueueDelayMs)],
      [RETRY_QUEUE, new Queue(this, 0)],
    ]);
  }

  nextId(): number {
    return ++this.#lastId;
  }

  ports(line: Line, ssmWritesPerSecond: number): Ports {
    return { ...awsPorts(this, line, ssmWritesPerSecond), ...githubPorts(this, line) };
  }

  /** An instance of this fleet that is already there, with no runner. */
  addInstance(owner: string, ageMs: number, tags: Tags = {}): Machine {
    const ofFleet = {
      [TAG.application]: APPLICATION,
      [TAG.environment]: ENVIRONMENT,
      [TAG.ownerType]: ownerNamed(owner).type,
      [TAG.owner]: owner,
      [TAG.namePrefix]: this.namePrefix,
    };
    return this.ec2.create({ ...ofFleet, ...tags }, this.clock.now() - ageMs);
  }

  /** The same, with a persistent runner online. */
  addRunner(owner: string, ageMs: number, tags: Tags = {}): Machine {
    const machine = this.addInstance(owner, ageMs, tags);
    this.ec2.bringOnline(machine, this.github.register(owner, `${this.namePrefix}${machine.id}`, FLEET_LABELS, false));
    machine.onlineAt = machine.launchedAt;
    return machine;
  }
}
