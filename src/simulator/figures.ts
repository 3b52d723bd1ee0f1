import { hoursByPhase, toHours, waitPercentiles, type HoursByPhase, type WaitSeconds } from './time-figures.js';
import { SERVICES, type Service } from './world/faults.js';
import { isNeedless, isStranded, stoppedMs } from './world/truth.js';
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
  /** The hours for which standbys were stopped. They are not in `instanceHours`. */
  standbyHours: number;
  hoursByPhase: HoursByPhase;
  /** Calls at the ports: without authentication and retries, and with the requests that an ETag would make free. */
  apiCalls: { github: number; aws: number; byCall: Record<string, number>; byService: Record<Service, number> };
  /** What DynamoDB would charge for the ledger's calls. */
  tableUnits: { read: number; write: number };
  githubQuota: {
    /** Requests charged to the hourly quota. */
    charged: number;
    /** The most that one account was charged in one hour. */
    busiestHour: number;
    /** Requests that an ETag made free. */
    notModified: number;
    /** Requests that a spent quota or a secondary limit refused. */
    refused: number;
  };
  simulatedHours: number;
}

const sum = (numbers: number[]) => numbers.reduce((total, one) => total + one, 0);

export function figuresOf({ github, ec2, network, table, startAt }: World, endAt: number): Figures {
  const { calls } = network;
  const jobs = [...github.jobs.values()].filter(({ spec }) => !spec.servedBy);
  const instances = [...ec2.instances.values()];
  const ended = (ending: string) => jobs.filter((job) => job.ending === ending).length;
  const waits = jobs.flatMap((job) => (job.startedAt === undefined ? [] : job.startedAt - job.createdAt));
  const standbyMs = sum(instances.map((instance) => stoppedMs(instance, endAt)));
  const aws = { ...calls.ec2, ...calls.ssm, ...calls.sqs, ...calls.dynamodb };
  const byService = SERVICES.map((service) => [service, sum(Object.values(calls[service]))]);
  const installations = [...github.installations.values()];
  const quotaHours = installations.flatMap((installation) => installation.hours);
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
    instanceHours: toHours(sum(instances.map(({ launchedAt, endedAt = endAt }) => endedAt - launchedAt)) - standbyMs),
    standbyHours: toHours(standbyMs),
    hoursByPhase: hoursByPhase(instances, endAt),
    apiCalls: {
      github: sum(Object.values(calls.github)),
      aws: sum(Object.values(aws)),
      byCall: { ...calls.github, ...aws },
      byService: Object.fromEntries(byService) as Record<Service, number>,
    },
    tableUnits: { ...table.units },
    githubQuota: {
      charged: sum(quotaHours.map(({ charged }) => charged)),
      busiestHour: quotaHours.reduce((most, { charged }) => Math.max(most, charged), 0),
      notModified: sum(installations.map(({ notModified }) => notModified)),
      refused: sum([...quotaHours.map(({ refused }) => refused), ...installations.map((one) => one.secondaryRefusals)]),
    },
    simulatedHours: toHours(endAt - startAt),
  };
}
