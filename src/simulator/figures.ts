import { isNeedless, isStranded } from './checkers.js';
import { hoursByPhase, toHours, waitPercentiles, type HoursByPhase, type WaitSeconds } from './time-figures.js';
import type { World } from './world/world.js';

export interface Figures {
  jobs: number;
  jobsSucceeded: number;
  jobsCancelled: number;
  /** By the control plane. */
  jobsKilled: number;
  /** To a spot reclaim or a hung runner. */
  jobsLost: number;
  jobsStranded: number;
  boots: number;
  /** Runners launched for a job that came online and never ran one. */
  needlessBoots: number;
  /** From queued to started, over the jobs that started. */
  waitSeconds: WaitSeconds;
  instanceHours: number;
  hoursByPhase: HoursByPhase;
  /** Calls at the ports: without authentication and retries, and with the requests that an ETag would make free. */
  apiCalls: { github: number; aws: number; byCall: Record<string, number> };
  simulatedHours: number;
}

const sum = (numbers: number[]) => numbers.reduce((total, one) => total + one, 0);

export function figuresOf({ github, ec2, network, startAt }: World, endAt: number): Figures {
  const { calls } = network;
  const jobs = [...github.jobs.values()];
  const instances = [...ec2.instances.values()];
  const ended = (ending: string) => jobs.filter((job) => job.ending === ending).length;
  const waits = jobs.flatMap((job) => (job.startedAt === undefined ? [] : job.startedAt - job.createdAt));
  const aws = { ...calls.ec2, ...calls.ssm, ...calls.sqs };
  return {
    jobs: jobs.length,
    jobsSucceeded: ended('success'),
    jobsCancelled: ended('cancelled'),
    jobsKilled: ended('killed'),
    jobsLost: ended('lost'),
    jobsStranded: jobs.filter(isStranded).length,
    boots: instances.filter(({ launchedAt }) => launchedAt >= startAt).length,
    needlessBoots: instances.filter(isNeedless).length,
    waitSeconds: waitPercentiles(waits),
    instanceHours: toHours(sum(instances.map(({ launchedAt, endedAt = endAt }) => endedAt - launchedAt))),
    hoursByPhase: hoursByPhase(instances, endAt),
    apiCalls: {
      github: sum(Object.values(calls.github)),
      aws: sum(Object.values(aws)),
      byCall: { ...calls.github, ...aws },
    },
    simulatedHours: toHours(endAt - startAt),
  };
}
