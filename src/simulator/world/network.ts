import { MINUTE_MS } from '../../runtime/clock.js';
import type { Deadline } from '../../runtime/deadline.js';
import { Failure } from '../../runtime/failure.js';
import type { HandlerName } from '../../wiring/handlers.js';
import type { Context } from './context.js';
import type { Service } from './faults.js';
import type { Invocation } from './truth.js';

const LATENCY_MS: Record<Service, [number, number]> = {
  github: [60, 250],
  ec2: [40, 200],
  ssm: [20, 60],
  sqs: [10, 40],
};
/** What a crashed container waits for, so that none of its code runs again. */
const NEVER = new Promise<never>(() => {});

/** What all containers' calls have in common: the counts, and the services' refusals. */
export class Network {
  readonly calls: Record<Service, Record<string, number>> = { github: {}, ec2: {}, ssm: {}, sqs: {} };
  readonly failedCalls: Partial<Record<HandlerName, number>> = {};
  /** Runs as each call arrives. If it returns a failure, the call fails with it. */
  intercept: ((call: string) => Failure | undefined) | undefined;
  readonly #limitedUntil: Partial<Record<Service, number>> = {};
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
  }

  connect(invocation: Invocation): Connection {
    return new Connection(this.#context, this, invocation);
  }

  /** The failure with which a service answers a call that arrives now, if any. */
  refusal(service: Service, name: string): Failure | undefined {
    const { clock, faults } = this.#context;
    const intercepted = this.intercept?.(name);
    if (intercepted) return intercepted;
    if (faults.isDown(service) || faults.strikes('serverError')) return new Failure('unavailable', `${name}: 503`);
    if (faults.strikes('rateLimit')) this.#limitedUntil[service] = clock.now() + (service === 'github' ? MINUTE_MS : 1);
    return clock.now() < (this.#limitedUntil[service] ?? 0)
      ? new Failure('rate-limited', `${name}: rate limited`)
      : undefined;
  }
}

/**
 * One container's connection to the services, with latency, failures and crashes.
 * The adapters are not simulated, so a failure here stands for one that outlasts their retries.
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
    const { calls, failedCalls } = this.#network;
    if (this.#crashes()) return NEVER;
    if (deadline.expired) throw new Failure('deadline', `${name}: no time left`);
    calls[service][name] = (calls[service][name] ?? 0) + 1;

    const latencyMs = random.between(...LATENCY_MS[service]);
    const timesOut = latencyMs > deadline.remainingMs;
    await clock.sleep(Math.min(latencyMs, deadline.remainingMs));
    try {
      const refusal = this.#network.refusal(service, name);
      if (refusal) throw refusal;
      // A request that is on its way arrives even if its sender has crashed.
      const result = effect();
      if (timesOut || faults.strikes('lostReply')) throw new Failure('unavailable', `${name}: no answer`);
      return this.invocation.crashed ? await NEVER : result;
    } catch (error) {
      if (this.invocation.crashed) return NEVER;
      failedCalls[this.invocation.handler] = (failedCalls[this.invocation.handler] ?? 0) + 1;
      throw error;
    }
  }

  #crashes(): boolean {
    if (!this.invocation.crashed && this.#context.faults.strikes('crash')) {
      this.invocation.crashed = true;
      this.onCrash();
    }
    return this.invocation.crashed;
  }
}
