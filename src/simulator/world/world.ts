import type { Ports } from '../../fleet/ports.js';
import { parseOwner } from '../../fleet/owner.js';
import { APPLICATION, ownerTags, TAG, type Tags } from '../../fleet/tags.js';
import { Random } from '../random.js';
import { VirtualClock } from '../virtual-clock.js';
import { Agents, type AgentPlan } from './agents.js';
import { awsPorts } from './aws-ports.js';
import type { Context } from './context.js';
import { Table } from './dynamodb.js';
import { Ec2, type Ec2Options } from './ec2.js';
import { Faults, type FaultPlan } from './faults.js';
import { githubPorts } from './github-ports.js';
import { FLEET_LABELS, GitHub, type GitHubOptions } from './github.js';
import { imagePort, Images, type ImageOptions } from './images.js';
import { Network, type Connection } from './network.js';
import { serveElsewhere } from './other-runners.js';
import { Queue, type QueueOptions } from './queue.js';
import { scaleSetPorts } from './scale-set-ports.js';
import { ScaleSets } from './scale-sets.js';
import type { Ssm } from './ssm.js';
import type { Observer, TrueInstance } from './truth.js';
import { WEBHOOK_SECRET, Webhooks } from './webhooks.js';

export const ENVIRONMENT = 'simulated';
export const BUILD_QUEUE = 'https://sqs.invalid/build';
export const RETRY_QUEUE = 'https://sqs.invalid/retry';
export const WEBHOOK_SECRET_PARAMETER = '/webhook/secret';

export interface WorldOptions extends Ec2Options, ImageOptions, GitHubOptions {
  seed: number;
  startAt: number;
  faults?: FaultPlan;
  /** Default: no instance has one. */
  agents?: AgentPlan;
}

/** The settings by which a container's adapters pace their requests. */
export interface Pacing {
  ssmWritesPerSecond: number;
  /** Only the handlers that call GitHub have it. */
  pointsPerMinute?: number;
}

/** One AWS account and one GitHub, on virtual time. It joins the parts, none of which knows of it. */
export class World implements Context, Ssm {
  readonly startAt: number;
  readonly clock: VirtualClock;
  readonly random: Random;
  readonly faults: Faults;
  readonly network: Network;
  readonly ec2: Ec2;
  readonly images: Images;
  readonly github: GitHub;
  readonly scaleSets: ScaleSets;
  readonly webhooks: Webhooks;
  readonly queues = new Map<string, Queue>();
  readonly parameters: Ssm['parameters'] = new Map();
  readonly configuration = new Map([[WEBHOOK_SECRET_PARAMETER, WEBHOOK_SECRET]]);
  /** The ledger's table, which is used only by handlers that have LEDGER_TABLE. */
  readonly table = new Table();
  readonly observer: Observer = {};
  /** When the functions' settings last changed. Lambda then uses none of the containers that it had. */
  appliedAt = -Infinity;
  #lastId = 0;

  constructor(options: WorldOptions) {
    const { seed, startAt, faults = {} } = options;
    this.startAt = startAt;
    this.clock = new VirtualClock(startAt);
    this.random = new Random(seed);
    this.faults = new Faults(faults, this.clock, this.random.fork());

    const { clock, random, nextId, observer, parameters, configuration } = this;
    const context: Context = { clock, startAt, random, faults: this.faults, observer, nextId };
    this.network = new Network(context);
    this.github = new GitHub(context, options);
    this.scaleSets = this.github.scaleSets = new ScaleSets(context, this.github);
    this.ec2 = new Ec2(context, this.github, { parameters, configuration }, options);
    this.images = new Images(context, this.ec2, options);
    this.github.onRunnerExit = (instance) => this.ec2.shutDownSoon(instance);
    this.github.onQueued = (job) =>
      job.spec.servedBy ? serveElsewhere(context, this.github, this.ec2, job) : this.ec2.failBootsFor(job);
    this.webhooks = new Webhooks(context);
    if (options.agents) {
      const agents = new Agents(context, this.ec2, options.agents);
      this.github.onRunnerExit = (instance) => agents.runnerExited(instance);
      this.ec2.onOnline = (instance) => agents.start(instance);
      this.ec2.onRequest = (instance) => agents.requested(instance);
    }
  }

  readonly nextId = (): number => ++this.#lastId;

  /** The ports of one container. */
  ports(connection: Connection, { ssmWritesPerSecond, pointsPerMinute = Infinity }: Pacing): Ports {
    const releases = { read: () => Promise.reject(new Error("The runner's releases are not simulated")) };
    return {
      ...awsPorts(this, connection, ssmWritesPerSecond),
      ...githubPorts(this, connection, pointsPerMinute),
      images: imagePort(this.images, connection),
      scaleSets: scaleSetPorts(this, connection),
      releases,
    };
  }

  addQueue(url: string, options: QueueOptions): Queue {
    const queue = new Queue(this, options);
    queue.onLost = (jobId = 0) => {
      const job = this.github.jobs.get(jobId);
      if (job) this.observer.dispatchHarmed?.(job, 'lost-message');
    };
    this.queues.set(url, queue);
    return queue;
  }

  /** Adds an instance of this fleet that was launched earlier and has no runner. */
  addInstance(owner: string, ageMs: number, tags: Tags = {}): TrueInstance {
    const ofFleet = {
      [TAG.application]: APPLICATION,
      [TAG.environment]: ENVIRONMENT,
      ...ownerTags(parseOwner(owner)!),
      [TAG.namePrefix]: this.ec2.namePrefix,
    };
    return this.ec2.create({ ...ofFleet, ...tags }, this.clock.now() - ageMs);
  }

  /** Adds an instance of this fleet that was launched earlier and has a persistent runner online. */
  addRunner(owner: string, ageMs: number, tags: Tags = {}): TrueInstance {
    const instance = this.addInstance(owner, ageMs, tags);
    this.ec2.bringOnline(
      instance,
      this.github.register(owner, `${this.ec2.namePrefix}${instance.id}`, FLEET_LABELS, false),
      instance.launchedAt,
    );
    return instance;
  }
}
