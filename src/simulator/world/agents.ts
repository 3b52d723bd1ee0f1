// The instances' half of retirement, as docs/architecture.md#the-agent describes it.
import { TAG } from '../../fleet/tags.js';
import { MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import { parseIsoTime } from '../../runtime/iso-time.js';
import type { Context } from './context.js';
import type { Ec2 } from './ec2.js';
import type { Interval, TrueInstance } from './truth.js';

/** From the listener's start to the announcement. The agent rehearses in between. */
const REHEARSAL_MS: Interval = [5 * SECOND_MS, 15 * SECOND_MS];
/** The agent polls every five seconds. AWS does not say how long a tag takes to reach the metadata service. */
const ANSWER_MS: Interval = [0, 10 * SECOND_MS];
const REQUEST_LIFE_MS = 15 * MINUTE_MS;

export interface AgentPlan {
  /** The share of the instances that have an agent. */
  share: number;
  /** The share of those agents that announce themselves and then never answer. */
  silent?: number;
}

export class Agents {
  readonly #context: Context;
  readonly #ec2: Ec2;
  readonly #plan: AgentPlan;
  readonly #answering = new WeakSet<TrueInstance>();

  constructor(context: Context, ec2: Ec2, plan: AgentPlan) {
    this.#context = context;
    this.#ec2 = ec2;
    this.#plan = plan;
  }

  /** For an instance whose listener has been running since `onlineAt`. */
  start(instance: TrueInstance): void {
    const { clock, random } = this.#context;
    if (instance.foreign || !random.chance(this.#plan.share)) return;
    if (!random.chance(this.#plan.silent ?? 0)) this.#answering.add(instance);
    const announce = () => this.#hasListener(instance) && this.#ec2.retag(instance, { [TAG.agent]: '1' });
    const waitMs = instance.onlineAt! + random.between(...REHEARSAL_MS) - clock.now();
    if (waitMs > 0) clock.after(waitMs, announce);
    else announce();
  }

  /** An instance ends itself after its ephemeral runner's job, unless that job has taken it over. */
  runnerExited(instance: TrueInstance): void {
    if (this.#answering.has(instance) && this.#context.faults.strikes('badFaith')) instance.refusesInBadFaith = true;
    else this.#ec2.shutDownSoon(instance);
  }

  requested(instance: TrueInstance): void {
    const { clock, random } = this.#context;
    if (this.#answering.has(instance)) clock.after(random.between(...ANSWER_MS), () => this.#answer(instance));
  }

  #hasListener({ runner }: TrueInstance): boolean {
    return runner?.online === true && !runner.listenerKilled;
  }

  /** The listener is frozen while the agent looks, so no job can start between the look and the kill. */
  #answer(instance: TrueInstance): void {
    const request = instance.tags[TAG.retire];
    if (instance.refusesInBadFaith) return this.#ec2.retag(instance, { [TAG.retireRefused]: request });
    const askedAt = parseIsoTime(request);
    if (askedAt === undefined || request === instance.tags[TAG.retireRefused] || !this.#hasListener(instance)) return;

    const isOutOfDate = askedAt < instance.onlineAt! || this.#context.clock.now() - askedAt >= REQUEST_LIFE_MS;
    if (instance.runner!.job || isOutOfDate) return this.#ec2.retag(instance, { [TAG.retireRefused]: request });
    instance.runner!.listenerKilled = true;
    this.#ec2.shutDownSoon(instance);
  }
}
