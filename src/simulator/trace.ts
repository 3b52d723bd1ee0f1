import type { WrittenReport } from '../report/reporter.js';
import type { HandlerName } from '../wiring/handlers.js';
import type { Interval, TrueInstance, TrueJob } from './world/truth.js';
import type { World } from './world/world.js';

/** All times in a trace are milliseconds since the epoch. */
export interface Decision {
  at: number;
  reason: string;
  /** The log line. */
  message: string;
  instanceId?: string;
}

/** One invocation that reported a census. */
export interface Tick {
  at: number;
  handler: HandlerName;
  census: string;
  decisions: Decision[];
}

export interface Phase {
  kind: 'booting' | 'working' | 'idle' | 'hung';
  from: number;
  to: number;
  job?: { id: number; repository: string; name?: string; durationMs: number; ending: TrueJob['ending'] };
}

export interface InstanceTimeline {
  id: string;
  launchedAt: number;
  endedAt: number;
  endedBy: TrueInstance['endedBy'];
  /** The truth. */
  phases: Phase[];
  /** What GitHub's flag said. */
  reportedBusy: Interval[];
  /** Only those that differ from the one before. */
  decisions: Decision[];
}

export interface Trace {
  ticks: Tick[];
  instances: InstanceTimeline[];
}

/** Builds a trace from the handlers' own decisions. */
export class Recorder {
  readonly #world: World;
  readonly #ticks: Tick[] = [];
  readonly #byInstance = new Map<string, Decision[]>();

  constructor(world: World) {
    this.#world = world;
  }

  record(handler: HandlerName, { census, decisions: reported }: WrittenReport): void {
    if (!census) return;
    const at = this.#world.clock.now();
    const decisions = reported
      .filter(({ level }) => level !== 'debug')
      .map(({ reason, message, instanceId }) => ({ at, reason, message, instanceId }));
    this.#ticks.push({ at, handler, census: census.line, decisions });
    for (const decision of decisions) {
      if (!decision.instanceId) continue;
      const earlier = this.#byInstance.get(decision.instanceId) ?? [];
      if (earlier.at(-1)?.reason !== decision.reason) this.#byInstance.set(decision.instanceId, [...earlier, decision]);
    }
  }

  trace(until: number): Trace {
    const instances = [...this.#world.ec2.instances.values()].map((instance) => ({
      ...timelineOf(instance, instance.endedAt ?? until),
      decisions: this.#byInstance.get(instance.id) ?? [],
    }));
    return { ticks: this.#ticks, instances };
  }
}

function timelineOf(instance: TrueInstance, endedAt: number): Omit<InstanceTimeline, 'decisions'> {
  const { id, launchedAt, endedBy, onlineAt = endedAt, hungAt } = instance;
  // A standby boots twice, and the time for which it is stopped is left blank.
  const { stoppedAt = onlineAt, startedAt = onlineAt } = instance.standby ?? {};
  const phases: Phase[] = [
    { kind: 'booting', from: launchedAt, to: stoppedAt },
    { kind: 'booting', from: startedAt, to: onlineAt },
  ];
  const reportedBusy: Interval[] = [];
  for (const job of instance.jobs) {
    const [from, to] = [job.startedAt!, job.endedAt ?? endedAt];
    const { repository, name, durationMs } = job.spec;
    phases.push({ kind: 'idle', from: phases.at(-1)!.to, to: from });
    phases.push({ kind: 'working', from, to, job: { id: job.id, repository, name, durationMs, ending: job.ending } });
    reportedBusy.push(...without([from, to], job.reportedNotBusy));
  }
  phases.push({ kind: hungAt === undefined ? 'idle' : 'hung', from: phases.at(-1)!.to, to: endedAt });
  if (hungAt !== undefined) reportedBusy.push([hungAt, endedAt]);
  return { id, launchedAt, endedAt, endedBy, phases: phases.filter(({ from, to }) => to > from), reportedBusy };
}

function without(whole: Interval, gaps: Interval[]): Interval[] {
  return gaps.reduce<Interval[]>(
    (parts, [gapFrom, gapTo]) =>
      parts
        .flatMap(([from, to]): Interval[] => [
          [from, Math.min(to, gapFrom)],
          [Math.max(from, gapTo), to],
        ])
        .filter(([from, to]) => to > from),
    [whole],
  );
}
