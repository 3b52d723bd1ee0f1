// The true state of the world. What the ports report of it can be late or wrong, so the checkers read it directly.
import type { Instance } from '../../fleet/instance.js';
import { TAG, type Tags } from '../../fleet/tags.js';
import type { HandlerName } from '../../wiring/handlers.js';
import type { QuotaHour } from './github-limits.js';

export type Interval = [from: number, to: number];

/** A job as a workload describes it. Times count from the start of the run, and may be before it. */
export interface JobSpec {
  atMs: number;
  durationMs: number;
  repository: string;
  /** What a report calls it. */
  name?: string;
  /** The labels that it asks for in addition to the fleet's own. */
  labels?: string[];
  /** The labels that it asks for instead of the fleet's own. */
  runsOn?: string[];
  /** Who runs it, if we do not. Its `runsOn` should then match no pool. */
  servedBy?: 'hosted' | 'other-fleet';
  /** Jobs with the same number share a workflow run. */
  run?: number;
  /** Of the run's jobs that have this, GitHub hands out so many at a time. The others are held, but read `queued`. */
  maxParallel?: number;
  /** GitHub lists its run as `pending` whenever none of the run's jobs is in progress. */
  pendingRun?: boolean;
  /** Whether a push caused it, which GitHub shows in its listing of repositories. */
  pushed?: boolean;
  /** So many of the first instances that could run it never come online. */
  failedBoots?: number;
  cancelAfterMs?: number;
  /** When its `queued` webhook arrives, if not at once. */
  webhookAtMs?: number;
  /** When GitHub reports its runner not busy, from the job's start. Without it, the faults decide. */
  flagFalseMs?: Interval[];
  /** GitHub keeps it queued and never gives it to a runner. */
  zombie?: boolean;
}

export interface TrueJob {
  id: number;
  runId: number;
  spec: JobSpec;
  labels: string[];
  createdAt: number;
  /** When its turn came, if it has: at once, unless `max-parallel` held it. */
  runnableAt?: number;
  /** The job whose end gave this held job its turn. */
  releasedBy?: TrueJob;
  /** The earliest time at which a runner can start it. */
  offeredAt: number;
  /** When our webhook first accepted each of its events. */
  acceptedAt: Partial<Record<TrueJob['status'], number>>;
  /** The message of its latest assignment to a scale set was lost. */
  isUnnamed?: boolean;
  /** The instances that are tagged as launched for it. */
  launches: TrueInstance[];
  status: 'queued' | 'in_progress' | 'completed';
  ending?: 'success' | 'cancelled' | 'expired' | 'lost' | 'killed';
  instance?: TrueInstance;
  runnerName?: string;
  startedAt?: number;
  endedAt?: number;
  /** When GitHub wrongly reports the job's runner as not busy. */
  reportedNotBusy: Interval[];
  /** When GitHub wrongly reports the job's runner as offline. */
  reportedOffline: Interval[];
}

export interface TrueRunner {
  id: number;
  name: string;
  owner: string;
  labels: string[];
  ephemeral: boolean;
  online: boolean;
  everConnected: boolean;
  /** Its agent has killed its listener. GitHub still shows it online, and may send it a job. */
  listenerKilled?: boolean;
  /** It is shown online and idle, and never takes a job. */
  wedged?: boolean;
  scaleSetId?: number;
  /** The id of the instance, if the runner's name contains one. */
  instanceId?: string;
  /** GitHub reports the runner busy until this time, although it has no job. */
  stuckBusyUntil: number;
  instance?: TrueInstance;
  job?: TrueJob;
}

/** A class, so that all instances have one shape, which makes a listing several times faster. */
export class TrueInstance {
  readonly id: string;
  launchedAt: number;
  tags: Tags;
  /** EC2's API does not know of the instance before this time. */
  visibleAt: number;
  /** The tags as EC2's API reports them, which can lag behind `tags`. */
  reportedTags: Tags;
  /** It belongs to another fleet. */
  foreign?: boolean;
  /** For a standby that has been started, the invocation that started it. */
  launchedBy?: Invocation;
  launchedFor?: TrueJob;
  /** Its runner will never come online. */
  bootFails?: boolean;
  /** The name of its token in SSM, and the labels that the token gives its runner. */
  token?: { name: string; labels: string[] };
  /** What EC2's API last said of it. */
  description?: Instance;
  tagsVanished?: boolean;
  /** Whether termination protection is on. */
  protected?: boolean;
  /** Whether it has booted and is polling SSM for its runner's token. */
  awaitsToken?: boolean;
  /** It was launched as a standby. `launchedAt` stays its first launch. */
  standby?: TrueStandby;
  /** It is a bake's. It stops as a standby does, so it has `standby` too. */
  isBake?: boolean;
  /** The baked image that it was launched from, if any. */
  image?: TrueImage;
  /** The version of the hooks that are installed on it. */
  hooks?: number;
  /** EC2 has warned that it will take the instance back. */
  warned?: boolean;
  /** It stays up after its job, and refuses every request to retire. */
  refusesInBadFaith?: boolean;
  onlineAt?: number;
  hungAt?: number;
  runner?: TrueRunner;
  jobs: TrueJob[] = [];
  endedAt?: number;
  endedBy?: HandlerName | 'itself' | 'spot' | 'ec2';

  constructor(id: string, tags: Tags, launchedAt: number) {
    this.id = id;
    this.tags = this.reportedTags = tags;
    this.launchedAt = this.visibleAt = launchedAt;
  }
}

export interface TrueStandby {
  stoppingAt?: number;
  stoppedAt?: number;
  startedAt?: number;
  /** EC2's API still shows it as stopped until this time. */
  shownStoppedUntil?: number;
  /** EC2's API shows its start and its claim from this time at the latest. */
  shownClaimedAt?: number;
  /** It started, in a call that failed because EC2 had no capacity for others. */
  startFailed?: boolean;
  /** When it went back to `stopped`, after its start. */
  revertedAt?: number;
}

/** EC2 fails to make it, or refuses to launch it; or its boots fail, from the first or only after it has served a while. */
export type ImageFlaw = 'never-made' | 'refused' | 'never-boots' | 'stops-booting';

interface Listed {
  id: string;
  tags: Tags;
  createdAt: number;
  visibleAt: number;
}

export interface TrueImage extends Listed {
  source: TrueInstance;
  /** Its instance had finished installing, and had stopped. */
  wasSealed: boolean;
  flaw?: ImageFlaw;
  /** When it ceases to be pending. */
  madeAt: number;
  deregisteredAt?: number;
  boots: TrueInstance[];
}

export interface TrueSnapshot extends Listed {
  image: TrueImage;
}

/** One run of a handler. */
export interface Invocation {
  handler: HandlerName;
  /** The environment of the function's pool. */
  environment?: string;
  startedAt: number;
  crashed: boolean;
  overlapped: boolean;
  /** The jobs that the messages of its batch name. */
  jobs?: TrueJob[];
  /** The names of the calls that got no answer, for whatever reason. */
  unanswered?: Set<string>;
  /** The names of those that an injected fault failed. */
  faulted?: Set<string>;
}

/** Is told what happens in the world, and what the control plane reads and does. */
export interface Observer {
  jobQueued?(job: TrueJob): void;
  /** The job has started, or has ended without starting. */
  jobLeftQueue?(job: TrueJob): void;
  /** A fault has kept the job's `queued` webhook or its dispatch from arriving, or has delayed it until `until`. */
  dispatchHarmed?(job: TrueJob, fault: string, until?: number): void;
  instanceEnded?(instance: TrueInstance): void;
  /** A fault has failed one of the invocation's calls, or has crashed it. */
  invocationHarmed?(invocation: Invocation, fault: string): void;
  reported?(runner: TrueRunner, busy: boolean, to: Invocation): void;
  /** An answer that shows the jobs in progress of a repository or a run, or a job's state. */
  read?(kind: 'repository' | 'run' | 'job', id: string | number, by: Invocation): void;
  charged?(hour: QuotaHour): void;
  /** An instance has begun to count towards the maximum: at its launch, or for a standby when it is tagged as claimed. */
  launched?(instance: TrueInstance, by: Invocation): void;
  /** A request for so many instances has named this baked image. */
  askedForImage?(image: TrueImage, count: number, by: Invocation): void;
  starting?(instance: TrueInstance, by: Invocation): void;
  givingToken?(instance: TrueInstance, by: Invocation): void;
  tokenGiven?(instance: TrueInstance, by: Invocation): void;
  sweepEnded?(sweep: Invocation, succeeded: boolean): void;
  deregistering?(runner: TrueRunner, by: Invocation): void;
  terminating?(instance: TrueInstance, by: Invocation): void;
}

export const isStranded = ({ status, ending, spec }: TrueJob): boolean =>
  !spec.zombie && (status === 'queued' || ending === 'expired');

/** Whether it was launched for a job, came online and ran none. */
export const isNeedless = ({ jobs, onlineAt, launchedBy }: TrueInstance): boolean =>
  jobs.length === 0 && onlineAt !== undefined && launchedBy !== undefined && launchedBy.handler !== 'adjustPool';

export const environmentOf = ({ tags }: TrueInstance): string => tags[TAG.environment] ?? '';
export const ownerOf = ({ tags }: TrueInstance): string => tags[TAG.owner] ?? '';

/** Whether it has been told that it is about to go, by EC2 or by us. */
export const isLeaving = ({ warned, tags }: TrueInstance): boolean => !!warned || TAG.retire in tags;

/** A simulated enterprise holds every organisation. */
const includes = (owner: string, repository: string): boolean =>
  owner.startsWith('enterprises/') || repository === owner || repository.startsWith(`${owner}/`);

/** Whether GitHub could give the job to a runner of this owner that has these labels. */
export const fits = (owner: string, labels: string[], job: TrueJob): boolean =>
  includes(owner, job.spec.repository) && hasLabels(labels, job.labels);

export const hasLabels = (offered: string[], wanted: string[]): boolean =>
  wanted.every((label) => offered.includes(label) || offered.some((one) => one.toLowerCase() === label.toLowerCase()));

/** How long it has been stopped as a standby, in which time only its disk is billed. */
export function stoppedMs({ standby, endedAt }: TrueInstance, now: number): number {
  return standby?.stoppedAt === undefined ? 0 : (standby.startedAt ?? endedAt ?? now) - standby.stoppedAt;
}

/** When the boot began that can bring its runner online. */
export const lastStartOf = ({ standby, launchedAt }: TrueInstance): number => standby?.startedAt ?? launchedAt;

export const holdsSlot = ({ standby, tags }: TrueInstance): boolean => !standby || TAG.standbyClaimedAt in tags;
