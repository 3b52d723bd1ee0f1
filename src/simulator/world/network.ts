import { MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import type { Deadline } from '../../runtime/deadline.js';
import { failed, Failure } from '../../runtime/failure.js';
import type { Context } from './context.js';
import { SERVICES, type Service } from './faults.js';
import { RateLimit } from './rate-limit.js';
import type { Interval, Invocation } from './truth.js';

const LATENCY_MS: Record<Service, Interval> = {
  github: [60, 250],
  ec2: [40, 200],
  ssm: [20, 60],
  sqs: [10, 40],
  dynamodb: [3, 15],
};
/** The pauses between the adapters' attempts at a call that is throttled. They try a write to SSM for longer. */
const RETRY_PAUSES_MS = [200, 400, 800, 1600];
const SSM_RETRY_PAUSES_MS = [...RETRY_PAUSES_MS, ...Array<number>(10).fill(2000)];
const TABLE_WRITES = new Set(['PutItem', 'DeleteItem']);
/** A table that throttles every call for longer than this is as good as out of reach. */
const LONGEST_THROTTLE_MS = 10 * SECOND_MS;
/** What a crashed container waits for, so that none of its code runs again. */
const forever = () => new Promise<never>(() => {});

const perService = <T>(create: () => T) =>
  Object.fromEntries(SERVICES.map((service) => [service, create()])) as Record<Service, T>;

/** What all containers' calls have in common: the counts, and the services' failures. */
export class Network {
  readonly calls = perService((): Record<string, number> => ({}));
  /** Runs as each call arrives. If it returns a failure, the call fails with it. */
  intercept: ((call: string) => Failure | undefined) | undefined;
  /** The account's own limits, by the name of the call. All containers share them. */
  readonly #rateLimits = new Map<string, RateLimit>();
  /** When a call last found each service out of reach. A short throttle does not count. */
  readonly lastFailedAt = perService(() => -Infinity);
  readonly #limitedUntil = perService(() => -Infinity);
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
  }

  connect(invocation: Invocation): Connection {
    return new Connection(this.#context, this, invocation);
  }

  limit(call: string, perSecond: number): void {
    this.#rateLimits.set(call, new RateLimit({ burst: perSecond, perSecond }));
  }

  /** What throttles a call that arrives now, if anything does: an incident, or the rate of our own calls. */
  throttle(service: Service, name: string): 'incident' | 'own-rate' | undefined {
    if (service !== 'ssm' && service !== 'dynamodb') return undefined;
    const { clock, faults } = this.#context;
    const incident =
      faults.incident(service === 'ssm' ? 'throttledSsm' : 'throttledTable') ??
      (TABLE_WRITES.has(name) ? faults.incident('throttledTableWrites') : undefined);
    if (!incident) return this.#rateLimits.get(name)?.admits(clock.now()) === false ? 'own-rate' : undefined;
    faults.count(incident.kind);
    if (incident.toMs - incident.fromMs > LONGEST_THROTTLE_MS) this.lastFailedAt[service] = clock.now();
    return 'incident';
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
 * The adapters' retries are simulated only for throttling, so any other failure stands for one that outlasts them.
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
      const throttle = this.#network.throttle(service, name);
      if (throttle) await this.#outwait(throttle, service, name, deadline);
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

  /** Records that a fault has spoilt one of the invocation's calls. */
  noteHarm(name: string, fault: string): void {
    (this.invocation.faulted ??= new Set()).add(name);
    this.#context.observer.invocationHarmed?.(this.invocation, fault);
  }

  #noteFault(service: Service, name: string, failure: Failure): Failure {
    if (failure.kind !== 'rate-limited' || service !== 'dynamodb')
      this.#network.lastFailedAt[service] = this.#context.clock.now();
    this.noteHarm(name, `failed-call-to-${service}`);
    return failure;
  }

  async #outwait(throttle: string | undefined, service: Service, name: string, deadline: Deadline): Promise<void> {
    for (const pauseMs of service === 'ssm' ? SSM_RETRY_PAUSES_MS : RETRY_PAUSES_MS) {
      if (pauseMs > deadline.remainingMs / 2) break;
      await this.#context.clock.sleep(pauseMs);
      if (this.invocation.crashed) return forever();
      throttle = this.#network.throttle(service, name);
      if (!throttle) return;
    }
    if (throttle === 'incident') this.noteHarm(name, `throttled-${service}`);
    throw new Failure('rate-limited', `${name}: ThrottlingException`, { code: 'ThrottlingException' });
  }

  #crashes(): boolean {
    if (!this.invocation.crashed && this.#context.faults.strikes('crash')) {
      this.invocation.crashed = true;
      this.#context.observer.invocationHarmed?.(this.invocation, 'crash');
      this.onCrash();
    }
    return this.invocation.crashed;
  }
}
