import { MINUTE_MS } from '../../runtime/clock.js';
import type { Deadline } from '../../runtime/deadline.js';
import { failed, Failure } from '../../runtime/failure.js';
import type { Context } from './context.js';
import { SERVICES, type Service } from './faults.js';
import type { Interval, Invocation } from './truth.js';

const LATENCY_MS: Record<Service, Interval> = {
  github: [60, 250],
  ec2: [40, 200],
  ssm: [20, 60],
  sqs: [10, 40],
  dynamodb: [3, 15],
};
/** What a crashed container waits for, so that none of its code runs again. */
const forever = () => new Promise<never>(() => {});

const perService = <T>(create: () => T) =>
  Object.fromEntries(SERVICES.map((service) => [service, create()])) as Record<Service, T>;

/** What all containers' calls have in common: the counts, and the services' failures. */
export class Network {
  readonly calls = perService((): Record<string, number> => ({}));
  /** Runs as each call arrives. If it returns a failure, the call fails with it. */
  intercept: ((call: string) => Failure | undefined) | undefined;
  /** When an injected fault last failed each call, by its name. */
  readonly callLastFailedAt = new Map<string, number>();
  /** When an injected fault failed a call to each service, oldest first. */
  readonly #failedAt = perService((): number[] => []);
  readonly #limitedUntil = perService(() => -Infinity);
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
  }

  connect(invocation: Invocation): Connection {
    return new Connection(this.#context, this, invocation);
  }

  /** When an injected fault last failed a call to the service, at or before `until`. */
  lastFailureAt(service: Service, until = Infinity): number {
    return this.#failedAt[service].findLast((at) => at <= until) ?? -Infinity;
  }

  noteFailure(service: Service, name: string): void {
    this.callLastFailedAt.set(name, this.#context.clock.now());
    this.#failedAt[service].push(this.#context.clock.now());
  }

  /** The injected failure with which a service answers a call that arrives now, if any. */
  refusal(service: Service, name: string): Failure | undefined {
    const { clock, faults } = this.#context;
    const intercepted = this.intercept?.(name);
    if (intercepted) return intercepted;
    const isDown = faults.isDown(service);
    if (isDown) faults.count('outage');
    if (isDown || faults.strikes('serverError')) return new Failure('unavailable', `${name}: 503`);
    if (faults.strikes('rateLimit')) this.#limitedUntil[service] = clock.now() + (service === 'github' ? MINUTE_MS : 1);
    const retryAfterMs = this.#limitedUntil[service] - clock.now();
    return retryAfterMs > 0 ? new Failure('rate-limited', `${name}: rate limited`, { retryAfterMs }) : undefined;
  }
}

/**
 * One container's connection to the services, with latency, failures and crashes.
 * The adapters' retries are not simulated, so a failure here stands for one that outlasts them.
 */
export class Connection {
  /** The invocation that the container is running. */
  invocation: Invocation;
  onCrash: () => void = () => {};
  readonly #context: Context;
  readonly #network: Network;

  constructor(context: Context, network: Network, invocation: Invocation) {
    this.#context = context;
    this.#network = network;
    this.invocation = invocation;
  }

  /** Makes one request. `effect` is what the service does when the request arrives, and returns its answer. */
  async call<T>(service: Service, name: string, deadline: Deadline, effect: () => T): Promise<T> {
    const { clock, faults, random } = this.#context;
    if (this.#crashes()) return forever();
    if (deadline.expired) throw this.noteUnanswered(name, new Failure('deadline', `${name}: no time left`));
    const calls = this.#network.calls[service];
    calls[name] = (calls[name] ?? 0) + 1;

    const latencyMs = random.between(...LATENCY_MS[service]);
    const timesOut = latencyMs > deadline.remainingMs;
    await clock.sleep(Math.min(latencyMs, deadline.remainingMs));
    try {
      const refusal = this.#network.refusal(service, name);
      if (refusal) throw this.#noteFault(service, name, refusal);
      // A request that is on its way arrives even if its sender has crashed.
      const result = effect();
      if (timesOut) throw new Failure('unavailable', `${name}: no answer`);
      if (faults.strikes('lostReply'))
        throw this.#noteFault(service, name, new Failure('unavailable', `${name}: no answer`));
      return this.invocation.crashed ? await forever() : result;
    } catch (error) {
      if (this.invocation.crashed) return forever();
      if (failed(error) && (error.kind === 'unavailable' || error.kind === 'rate-limited'))
        this.noteUnanswered(name, error);
      throw error;
    }
  }

  /** Records that the invocation got no answer to a call, and returns the failure. */
  noteUnanswered(name: string, failure: Failure): Failure {
    (this.invocation.unanswered ??= new Set()).add(name);
    return failure;
  }

  #noteFault(service: Service, name: string, failure: Failure): Failure {
    this.#network.noteFailure(service, name);
    (this.invocation.faulted ??= new Set()).add(name);
    return failure;
  }

  #crashes(): boolean {
    if (!this.invocation.crashed && this.#context.faults.strikes('crash')) {
      this.invocation.crashed = true;
      this.onCrash();
    }
    return this.invocation.crashed;
  }
}
