import { MINUTE_MS } from '../../runtime/clock.js';
import type { Deadline } from '../../runtime/deadline.js';
import { Failure } from '../../runtime/failure.js';
import type { Service } from './faults.js';
import type { Invocation } from './truth.js';
import type { World } from './world.js';

const LATENCY_MS: Record<Service, [number, number]> = {
  github: [60, 250],
  ec2: [40, 200],
  ssm: [20, 60],
  sqs: [10, 40],
};
const NEVER = new Promise<never>(() => {});

/** One container's connection to the world: latency, failures and crashes. A failure here is one that outlasts the adapters' retries. */
export class Line {
  invocation: Invocation;
  onCrash: () => void = () => {};
  readonly #world: World;

  constructor(world: World, invocation: Invocation) {
    this.#world = world;
    this.invocation = invocation;
  }

  async call<T>(service: Service, name: string, deadline: Deadline, effect: () => T): Promise<T> {
    const world = this.#world;
    const { clock, faults, random } = world;
    if (this.#crashes()) return NEVER;
    if (deadline.expired) throw new Failure('deadline', `${name}: no time left`);
    world.calls[service][name] = (world.calls[service][name] ?? 0) + 1;

    const latencyMs = random.between(...LATENCY_MS[service]);
    const timesOut = latencyMs > deadline.remainingMs;
    await clock.sleep(Math.min(latencyMs, deadline.remainingMs));
    try {
      const refusal = world.intercept?.(name) ?? this.#refusal(service, name);
      if (refusal) throw refusal;
      // A request that is on its way arrives even if its sender has crashed.
      const result = effect();
      if (timesOut || faults.strikes('lostReply')) throw new Failure('unavailable', `${name}: no answer`);
      return this.invocation.crashed ? await NEVER : result;
    } catch (error) {
      if (this.invocation.crashed) return NEVER;
      world.failedCalls[this.invocation.handler] = (world.failedCalls[this.invocation.handler] ?? 0) + 1;
      throw error;
    }
  }

  #crashes(): boolean {
    if (!this.invocation.crashed && this.#world.faults.strikes('crash')) {
      this.invocation.crashed = true;
      this.onCrash();
    }
    return this.invocation.crashed;
  }

  #refusal(service: Service, name: string): Failure | undefined {
    const world = this.#world;
    const { clock, faults } = world;
    if (faults.isDown(service) || faults.strikes('serverError')) return new Failure('unavailable', `${name}: 503`);
    if (faults.strikes('rateLimit')) world.limitedUntil[service] = clock.now() + (service === 'github' ? MINUTE_MS : 1);
    return clock.now() < (world.limitedUntil[service] ?? 0)
      ? new Failure('rate-limited', `${name}: rate limited`)
      : undefined;
  }
}
