// The tag codec. No other part of the control plane knows how a value is written in a tag.
import { parseIsoTime, toIsoTime } from '../runtime/iso-time.js';
import { jobKey, parseJobKey, type JobRef } from './job.js';
import { parseOwner, type Owner } from './owner.js';
import { parseUsage, type Usage } from './usage.js';

export const APPLICATION = 'github-action-runner';

/** Every EC2 tag that is read or written. They are stored data: a later release must still read each one. */
export const TAG = {
  /** `github-action-runner`. With the environment, it says which instances are ours. */
  application: 'ghr:Application',
  /** The pool's `ENVIRONMENT`. */
  environment: 'ghr:environment',
  /** `Org` or `Repo`. An enterprise's instance has none. */
  ownerType: 'ghr:Type',
  /** `acme`, `acme/api` or `enterprises/big`. An instance without an owner is left alone. */
  owner: 'ghr:Owner',
  /** `scale-up-lambda` or `pool-lambda`. */
  createdBy: 'ghr:created_by',
  /** The X-Ray root id of the launch, when tracing. */
  traceId: 'ghr:trace_id',
  /** From the template: what comes before the instance id in the runner's name. */
  namePrefix: 'ghr:runner_name_prefix',
  /** A hint, which the instance may write itself. The runner's name must still contain the instance id. */
  runnerId: 'ghr:github_runner_id',
  /** A JIT runner's labels, continued in `:2` to `:5` past 256 characters. */
  runnerLabels: 'ghr:runner_labels',
  /** Set it to `true` to keep the instance. */
  bypassRemoval: 'ghr:bypass-removal',
  /** When `runnerctl` asked for the instance to be drained. A boot test's has it from its launch. */
  drain: 'ghr:drain',
  /** `1` while the agent can answer a request to retire. `0` from our launch template until then, and if it no longer can. */
  agent: 'ghr:agent',
  /** The time of a request to retire, or `broken` if the tag could not be deleted. */
  retire: 'ghr:retire',
  /** From the agent: the time of the request that it refused. */
  retireRefused: 'ghr:retire_refused',
  /** The time of the first of an unbroken series of refusals, or `broken`. */
  refusingSince: 'ghr:refusing_since',
  /** From the instance: what its latest jobs used. Each has its start, seconds, CPUs, mean and peak CPU percent, memory and its peak, disk and its peak in MB, and out-of-memory kills. */
  usage: 'ghr:usage',
  /** When EC2 said that it will take the instance back. */
  spotWarnedAt: 'ghr:spot_warned_at',
  /** `true` if no runner was found, or a launch could not be undone. */
  orphan: 'ghr:orphan',
  /** When it was flagged as an orphan. A flag without this counts as old. */
  orphanSince: 'ghr:orphan_detected_at',
  /** When the window started, or `broken` if the tag could not be deleted. */
  idleSince: 'ghr:idle_detected_at',
  /** When a job check found the owner too large to scan, so that this window must reach 30 minutes. */
  beyondScanAt: 'ghr:beyond_scan_at',
  /** When its runner was first seen offline and busy, or `broken`. */
  hungSince: 'ghr:offline_busy_detected_at',
  /** Random, one for each request to EC2, so that its instances can be found if the answer is lost. */
  launchId: 'ghr:launch_id',
  /** Its class: `plain`, a digest of its dynamic labels, `boot-test`, or `set-<id>` for a scale set's. */
  labelSet: 'ghr:label_set',
  /** The job that it was launched for, as `acme/api#123`. */
  launchedFor: 'ghr:launched_for',
  /** The dispatch that launched it: `123:first`, `123:<retryCounter>`, `123:reconcile-<attempt>`, `boot-test` or `set-<id>`. */
  dispatch: 'ghr:dispatch',
  /** The end of the warm pool's lease. */
  keptUntil: 'ghr:kept_until',
  /** On a standby: a stamp of the image, the template's version, the release, the types and the subnets. */
  standby: 'ghr:standby',
  /** When scale-up started the standby, which is an ordinary instance from then on. */
  standbyClaimedAt: 'ghr:standby_claimed_at',
  /** On a bake's instance, image and snapshots: a random id. Such an instance installs, seals its disk and stops. */
  bake: 'ghr:bake',
  /** The `ENVIRONMENT` of the pool that a bake is for. Its instance has no `ghr:environment`, so no sweep counts it. */
  bakePool: 'ghr:bake_pool',
  /** The prefix of the deployment that made a bake, and that removes it once its pool no longer bakes. */
  bakeDeployment: 'ghr:bake_deployment',
  /** From a bake's instance, `true` once it has installed everything and removed its logs and identity. */
  sealed: 'ghr:sealed',
  /**
   * Followed by a job id, and holds `acme/api#123@<start time>`. Each job has a key of its own, because EC2 has no
   * conditional write to keep a late event from winning.
   */
  startedJobPrefix: 'ghr:started_job:',
} as const;

const CREATED_BY = { scaleUp: 'scale-up-lambda', warmPool: 'pool-lambda' } as const;
const TAG_VALUE_LENGTH = 256;
/** A runner's labels are joined, and cut into pieces for these tags. */
const LABEL_TAGS = [TAG.runnerLabels, ...[2, 3, 4, 5].map((piece) => `${TAG.runnerLabels}:${piece}`)];

export type Tags = Record<string, string>;
export type TagFilter = Record<string, string[]>;
export type Creator = keyof typeof CREATED_BY;

export interface StartedJob extends JobRef {
  startedAt: number;
}

/** What marks an instance, an image or a snapshot as a bake's. */
export interface BakeMark {
  id: string;
  /** That of the pool for which it was made. */
  environment: string;
}

/** What an instance's tags say. A damaged tag reads as a missing one. */
export interface TagValues {
  /** Undefined for an instance that is not a runner's. */
  environment?: string;
  owner?: Owner;
  createdBy?: Creator;
  namePrefix?: string;
  /** The instance can write this itself, so it is only a hint. */
  runnerId?: number;
  /** Undefined if they were not recorded, or may not all have fitted. */
  runnerLabels?: string[];
  bypassRemoval: boolean;
  /** When an operator asked for it to be drained. */
  drainedAt?: number;
  /** When EC2 said that it will take the instance back. `isWarned` says whether that still holds. */
  spotWarnedAt?: number;
  /** The incumbent, and a launch that could not be undone, set this flag without a time. */
  orphan?: { since: number | undefined };
  /** These three are left as text for the window's rule, which treats a damaged time as a reason to start again. */
  idleMark?: string;
  hungMark?: string;
  refusingMark?: string;
  /** When a job check last found that its owner is too large to scan in full. */
  beyondScanAt?: number;
  /** It has an agent that has proved that it can see jobs arrive. */
  hasAgent: boolean;
  /** The request to retire. It has no time if the tag is damaged. */
  retireRequest?: { at: number | undefined; refused: boolean };
  /** The time of the last request that it refused, which may have been withdrawn since. */
  lastRefusalAt?: number;
  launchId?: string;
  /** The short name of its dynamic labels. */
  labelSet?: string;
  launchedFor?: JobRef;
  /** The key of the dispatch that it was launched by. */
  dispatch?: string;
  /** The end of the warm pool's lease on it. `isLeased` says whether that is believed. */
  keptUntil?: number;
  /** It was launched as a standby. The stamp names its image and release. A claim whose tag is damaged has no time. */
  standby?: { stamp: string; claim?: { at: number | undefined } };
  bake?: BakeMark;
  /** It says that its disk is ready to become an image. */
  isSealed: boolean;
  /** The jobs that job events have placed on it, newest first. */
  startedJobs: StartedJob[];
  /** What the instance says that its latest jobs used. */
  usage?: Usage[];
}

export function decodeTags(tags: Tags): TagValues {
  const isTrue = (key: string) => tags[key]?.trim().toLowerCase() === 'true';
  const owner = parseOwner(tags[TAG.owner] ?? '');
  const labels = LABEL_TAGS.reduce((text, key) => text + (tags[key] ?? ''), '');
  const usage = tags[TAG.usage];
  const request = tags[TAG.retire];
  const stamp = tags[TAG.standby];
  const claim = tags[TAG.standbyClaimedAt];
  return {
    environment: tags[TAG.application] === APPLICATION ? tags[TAG.environment] : undefined,
    owner: owner?.type === 'Enterprise' || owner?.type === tags[TAG.ownerType] ? owner : undefined,
    createdBy: (Object.keys(CREATED_BY) as Creator[]).find((creator) => CREATED_BY[creator] === tags[TAG.createdBy]),
    namePrefix: tags[TAG.namePrefix],
    runnerId: /^\d{1,15}$/.test(tags[TAG.runnerId] ?? '') ? Number(tags[TAG.runnerId]) : undefined,
    runnerLabels: labels && labels.length < LABEL_TAGS.length * TAG_VALUE_LENGTH ? labels.split(',') : undefined,
    bypassRemoval: isTrue(TAG.bypassRemoval),
    drainedAt: parseIsoTime(tags[TAG.drain]),
    spotWarnedAt: parseIsoTime(tags[TAG.spotWarnedAt]),
    orphan: isTrue(TAG.orphan) ? { since: parseIsoTime(tags[TAG.orphanSince]) } : undefined,
    idleMark: tags[TAG.idleSince],
    hungMark: tags[TAG.hungSince],
    refusingMark: tags[TAG.refusingSince],
    beyondScanAt: parseIsoTime(tags[TAG.beyondScanAt]),
    hasAgent: tags[TAG.agent] === '1',
    retireRequest:
      request === undefined ? undefined : { at: parseIsoTime(request), refused: tags[TAG.retireRefused] === request },
    lastRefusalAt: parseIsoTime(tags[TAG.retireRefused]),
    launchId: tags[TAG.launchId],
    labelSet: tags[TAG.labelSet],
    launchedFor: parseJobKey(tags[TAG.launchedFor]),
    dispatch: tags[TAG.dispatch],
    keptUntil: parseIsoTime(tags[TAG.keptUntil]),
    standby:
      stamp === undefined ? undefined : { stamp, claim: claim === undefined ? undefined : { at: parseIsoTime(claim) } },
    bake: decodeBakeMark(tags),
    isSealed: isTrue(TAG.sealed),
    startedJobs: decodeStartedJobs(tags),
    usage: usage === undefined ? undefined : parseUsage(usage),
  };
}

export function decodeBakeMark(tags: Tags): BakeMark | undefined {
  const id = tags[TAG.bake];
  const environment = tags[TAG.bakePool];
  return id && environment ? { id, environment } : undefined;
}

function decodeStartedJobs(tags: Tags): StartedJob[] {
  const jobs: StartedJob[] = [];
  for (const key in tags) {
    if (!key.startsWith(TAG.startedJobPrefix)) continue;
    const [name, time] = tags[key]!.split('@');
    const job = parseJobKey(name);
    const startedAt = parseIsoTime(time);
    if (job && startedAt !== undefined) jobs.push({ startedAt, ...job });
  }
  return jobs.sort((a, b) => b.startedAt - a.startedAt);
}

/** The incumbent takes every type but `Org` for a repository, and skips an instance that has none. So an enterprise's has none. */
export const ownerTags = ({ type, name }: Owner): Tags => ({
  [TAG.owner]: name,
  ...(type !== 'Enterprise' && { [TAG.ownerType]: type }),
});

export const launchTags = (launch: {
  environment: string;
  owner: Owner;
  createdBy: Creator;
  traceId?: string;
}): Tags => ({
  [TAG.application]: APPLICATION,
  [TAG.environment]: launch.environment,
  ...ownerTags(launch.owner),
  [TAG.createdBy]: CREATED_BY[launch.createdBy],
  ...(launch.traceId && { [TAG.traceId]: launch.traceId }),
});

export const launchIdTag = (launchId: string): Tags => ({ [TAG.launchId]: launchId });

export const labelSetTag = (labelSet: string): Tags => ({ [TAG.labelSet]: labelSet });

export const dispatchTags = (dispatchKey: string, launchedFor?: JobRef): Tags => ({
  [TAG.dispatch]: dispatchKey,
  ...(launchedFor && { [TAG.launchedFor]: jobKey(launchedFor) }),
});

export function runnerTags(runnerId: number, labels: string[]): Tags {
  const tags: Tags = { [TAG.runnerId]: String(runnerId) };
  const joined = labels.join(',');
  for (const [index, key] of LABEL_TAGS.entries()) {
    const piece = joined.slice(index * TAG_VALUE_LENGTH, (index + 1) * TAG_VALUE_LENGTH);
    if (piece) tags[key] = piece;
  }
  return tags;
}

export const idleTag = (since: number): Tags => ({ [TAG.idleSince]: toIsoTime(since) });

export const beyondScanTag = (at: number): Tags => ({ [TAG.beyondScanAt]: toIsoTime(at) });

export const refusingTag = (since: number): Tags => ({ [TAG.refusingSince]: toIsoTime(since) });

export const spotWarningTag = (at: number): Tags => ({ [TAG.spotWarnedAt]: toIsoTime(at) });

export const drainTag = (at: number): Tags => ({ [TAG.drain]: toIsoTime(at) });

export const hungTag = (since: number): Tags => ({ [TAG.hungSince]: toIsoTime(since) });

export const retireTag = (at: number): Tags => ({ [TAG.retire]: toIsoTime(at) });

export const leaseTag = (until: number): Tags => ({ [TAG.keptUntil]: toIsoTime(until) });

export const standbyTag = (stamp: string): Tags => ({ [TAG.standby]: stamp });

export const standbyClaimTag = (at: number): Tags => ({ [TAG.standbyClaimedAt]: toIsoTime(at) });

export const bakeTags = ({ id, environment }: BakeMark, deployment: string): Tags => ({
  [TAG.bake]: id,
  [TAG.bakePool]: environment,
  [TAG.bakeDeployment]: deployment,
});

export const orphanTags = (since?: number): Tags => ({
  [TAG.orphan]: 'true',
  ...(since !== undefined && { [TAG.orphanSince]: toIsoTime(since) }),
});

export const ORPHAN_TAG_KEYS = [TAG.orphan, TAG.orphanSince];

export const startedJobTagKey = (job: JobRef): string => `${TAG.startedJobPrefix}${job.id}`;

export const startedJobTag = (job: StartedJob): Tags => ({
  [startedJobTagKey(job)]: `${jobKey(job)}@${toIsoTime(job.startedAt)}`,
});

/** IAM does not separate environments, so this filter is all that does. */
export const inEnvironment = (...environments: string[]): TagFilter => ({
  [TAG.application]: [APPLICATION],
  [TAG.environment]: environments,
});

export const withLaunchedFor = (job: JobRef): TagFilter => ({ [TAG.launchedFor]: [jobKey(job)] });

export const withLaunchId = (launchIds: string[]): TagFilter => ({ [TAG.launchId]: launchIds });

export const bakedFor = (...environments: string[]): TagFilter => ({ [TAG.bakePool]: environments });

export const bakedBy = (deployment: string): TagFilter => ({ [TAG.bakeDeployment]: [deployment] });
