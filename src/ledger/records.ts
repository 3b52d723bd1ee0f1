// What the ledger remembers, apart from jobs. These are stored data: a later release must still read every field.
// All times are milliseconds since the epoch.
import type { InstanceDescription } from '../fleet/instance.js';
import type { JobRef } from '../fleet/job.js';
import type { AssignedJob } from '../fleet/scale-set.js';
import type { Creator, StartedJob } from '../fleet/tags.js';
import type { Usage } from '../fleet/usage.js';
import { DAY_MS, HOUR_MS } from '../runtime/clock.js';

/** Jobs and instances are kept for this long after their last change. */
export const HISTORY_MS = 35 * DAY_MS;

/** The archive keeps them for this long, which covers the last three whole months. */
export const KEPT_FOR_REPORTS_MS = 125 * DAY_MS;

export interface InstanceRecord extends Pick<InstanceDescription, 'id' | 'launchedAt' | 'type' | 'market' | 'zone'> {
  environment: string;
  owner?: string;
  createdBy?: Creator;
  launchedFor?: JobRef;
  /** When a sweep first saw its runner online, or its first job started. */
  onlineAt?: number;
  /** The jobs that have started on it, newest first. */
  jobs: StartedJob[];
  /** What it says that its jobs used, newest first. */
  usage?: Usage[];
  /** It was launched as a standby. Only its disk was billed between its stop and its start. */
  standby?: { stoppedAt?: number; startedAt?: number; diskGb?: number };
  /** Our request to its agent, for as long as that stands. */
  retirement?: Pick<InstanceEnd, 'at' | 'reason' | 'evidence'>;
  end?: InstanceEnd;
}

export interface InstanceEnd {
  /** For an end that we did not cause, this is the time that EC2 gives, or else when we first saw it. */
  at: number;
  by: 'scale-down' | 'launcher' | 'itself' | 'ec2' | 'someone-else' | 'unknown';
  /** Our reason code, or else EC2's code for the state change. */
  reason?: string;
  /** For a removal: the first reading of its span, and what the job check found. */
  evidence?: { reading: string; since?: number; jobCheck?: string };
  /** Its agent ended it, at scale-down's request. */
  retired?: boolean;
  /** It was a failed boot. */
  neverOnline?: boolean;
}

/** A spot instance that EC2 has taken back, or has said that it will. */
export interface ReclaimRecord {
  instanceId: string;
  warnedAt?: number;
  /** Absent while there has only been a warning. */
  endedAt?: number;
  /** Neither EC2 nor an event gave the time, so `endedAt` is only when we first saw the end. */
  seenLate?: boolean;
  /** The jobs that may have been running on it. */
  candidates: JobRef[];
  /** The instance event handler has counted it in the metrics. */
  counted?: boolean;
  /** Those of the candidates that GitHub confirms as lost, and that still wait for a re-run. Absent until it is asked. */
  lost?: (JobRef & { runId: number })[];
}

/** A workflow run that we have asked GitHub to run again. The jobs of its later attempts launch on demand. */
export interface RerunRecord {
  at: number;
  jobIds: number[];
}

/** A slot that is taken before EC2 shows an instance in it. */
export interface Claim {
  /** The invocation that is launching. It is absent once the instance has its token. */
  holder?: string;
  instanceId?: string;
  /** The key of the job that it is for. It is absent for a place in the warm pool. */
  job?: string;
  labelSet: string;
  /** When it was made. Like `holder`, it is absent once the instance has its token. */
  at?: number;
  until: number;
}

/** One owner's claims in one pool. */
export interface SlotsRecord {
  /** It only ever grows, so its change between two reads is the number of claims made in between. */
  claimsMade: number;
  claims: Claim[];
}

/** What became of one launch, or of one boot. */
export interface Outcome {
  id: string;
  launchedAt: number;
  /** Absent for a success. A refusal is a failure that cost no instance. */
  failure?: { at: number; reason: string; error?: string; wasRefusal?: boolean };
}

/** The outcomes by which a class is judged. A class that has had no trouble lately has no record. */
export interface BreakerRecord {
  launches?: Outcome[];
  boots?: Outcome[];
  /** Names the image, the template and the release, as they were last seen while the breaker was tripped. */
  stamp?: string;
  stampChangedAt?: number;
  /** Only a scale set's class has this. */
  doubt?: DoubtRecord;
}

/** A runner has stayed idle while its scale set counted jobs that wait. */
export interface DoubtRecord {
  since: number;
  failedAt: number;
  /** How many of the counted jobs it passed over. */
  count: number;
}

/** The jobs that wait for a scale set, by its count and by its messages. The two can disagree. */
export interface Backlog {
  count: number;
  jobs: AssignedJob[];
  /** Absent while nothing waits. */
  waitingSince?: number;
}

/** What the listener last knew of one scale set. */
export interface ScaleSetRecord {
  id?: number;
  backlog: Backlog;
  /** When a poll last ended well. */
  heardAt?: number;
  trouble?: { reason: 'session-taken' | 'listen-failed'; error: string; since: number };
}

/** An operator's order that a pool launch nothing. */
export interface Pause {
  at: number;
  note?: string;
}

/** What the invocations that launch into one pool share. */
export interface PoolRecord {
  pause?: Pause;
  /** Only release 0.1.0 wrote these. `earlierClaims` reads them. */
  claims?: Record<string, { holder: string; owner: string; jobId?: number; instanceId?: string; until: number }>;
  /** When EC2 lately reclaimed its instances, by instance id. */
  reclaims?: Record<string, number>;
  /** Launch requests that EC2 did not answer, by launch id, with the instances that have been enrolled or discarded. */
  unanswered?: Record<string, { instanceIds: string[]; until: number }>;
}

/** What EC2 may not show yet of one pool's standbys. Both are by instance id. */
export interface StandbysRecord {
  /** Who may start or terminate each. */
  claims?: Record<string, { holder: string; at: number }>;
  /** When the warm pool made its latest launches. */
  launched?: Record<string, number>;
}

/** A pool's baked images, and the bake that is under way. Only what this names is ever imaged or launched. */
export interface ImagesRecord {
  /** Newest first: at most one on trial, and one that is good. */
  images: BakedImage[];
  bake?: Bake;
  attempts?: BakeAttempts;
}

export interface BakedImage {
  id: string;
  /** Names the base image, the release and the recipe that it was baked from. */
  stamp: string;
  recipe: string;
  /** When the stamp ceased to be the pool's. */
  outdatedAt?: number;
  boots: Outcome[];
  /** When its latest trials were launched. */
  trials: number[];
}

export interface Bake {
  id: string;
  stamp: string;
  /** The hooks that it was launched with. They may change before its image is ready. */
  recipe: string;
  startedAt: number;
  instanceId?: string;
  imageId?: string;
}

/** What has been spent on one stamp without a good image to show for it. */
export interface BakeAttempts {
  stamp: string;
  /** When the first of `bakes` began. */
  since?: number;
  bakes: number;
  rejected: number;
  outcomes: Outcome[];
}

/** A bake's instance or snapshot, for the cost report. Only an instance has a type, and only a snapshot has a size. */
export interface BakePartRecord {
  id: string;
  environment: string;
  createdAt: number;
  type?: string;
  sizeGb?: number;
  stoppedAt?: number;
  endedAt?: number;
}

/** A number of requests that is earned back with time. */
export interface BudgetRecord {
  left: number;
  at: number;
}

/** The turns that launches have booked, in all pools. Each list is in order of time, and is stored packed. */
export interface TurnsRecord {
  /** When tokens are stored in SSM. */
  writes: number[];
  /** The registrations of the last minute and those to come, by account in lower case. */
  registrations: Record<string, number[]>;
  /** When GitHub has said that an account may register again. */
  blockedUntil: Record<string, number>;
  /** The time of each launcher's last turn, for as long as that is in the future. */
  inLineUntil: Record<string, number>;
}

/** The last group of a pool's parked dispatches that is to come back. The key is the owner in lower case, or `<owner> backlog`. */
export type ReturnsRecord = Record<string, { at: number; count: number }>;

/** A backup for one pool's idle tags, because EC2 can refuse to clear one, or be slow to show one. */
export interface SpansRecord {
  /** When each recent idle tag was written, by instance id. */
  started: Record<string, number>;
  broken: Record<string, number>;
  /** A sweep could not list the fleet, and so had no tags to clear. */
  allBrokenAt?: number;
}

/** A pool's last listing of an owner's runners. It is kept only if it took several pages. */
export interface LastListing {
  at: number;
  pages: number;
  /** The pool's live instances that it did not show as busy. */
  notBusy: string[];
}

/** A workflow run in which GitHub holds jobs back, as it does the legs of a `max-parallel` matrix. */
export interface HeldRunRecord {
  since: number;
  /** When a runner last passed over one of its jobs. */
  failedAt: number;
  /** The run's jobs that have ended since then, and its held jobs that have started. */
  endedJobIds: number[];
  startedJobIds: number[];
  lastEndAt?: number;
}

/** The failed delivery of an event that GitHub was last asked to send again. */
export interface RedeliveryRecord {
  deliveryId: string;
}

/** Where the reconciler's scan of one account has got to. */
export interface ScanRecord {
  budget: BudgetRecord;
  /** The position of the next repository in GitHub's list. It is absent between rounds. */
  position?: number;
  /** Unfinished runs whose jobs have not been read yet. */
  runs: { repository: string; id: number }[];
  roundStartedAt: number;
  /** Of our jobs in this round: whether events had told of every one. It is absent until the round finds one. */
  eventsArrive?: boolean;
}

export type ArchivedKind = 'instance' | 'job';

/** The archive has a copy of every job and instance that last changed from `from` until `to`. */
export interface ArchiveRecord {
  from: number;
  to: number;
  /** Where the round that will move `to` on has got to. It is absent between rounds. */
  round?: { to: number; kind: ArchivedKind; after?: string };
}

/** By kind, which is the item's `pk`. */
export interface Records {
  /** `all`. How far jobs and instances have been copied to `archived-job` and `archived-instance`, whose `sk` is the time of the last change and the original `sk`. The copies are kept as long. */
  archive: ArchiveRecord;
  /** By instance id: what it was launched for, its type and market, its last 20 jobs, and how and why it ended. */
  instance: InstanceRecord;
  /** By instance id: a spot instance that EC2 took back, and the jobs that wait for a re-run. */
  reclaim: ReclaimRecord;
  /** One item, `all`: the turns that launches have booked in SSM's and GitHub's limits. */
  turns: TurnsRecord;
  /** By environment: when the last parked dispatches of each owner are to come back. */
  returns: ReturnsRecord;
  /** By environment: an operator's pause, recent reclaims, and launch requests that EC2 did not answer. */
  pool: PoolRecord;
  /** By environment: what is left of the budget for re-checking parked jobs. */
  rechecks: BudgetRecord;
  /** By environment: a backup of recent idle tags, and of the windows that were broken. */
  spans: SpansRecord;
  /** By environment: the last listing of each owner, in lower case, that has more than a page of runners. */
  listings: Record<string, LastListing>;
  /** By environment: recent claims on standbys, and the warm pool's latest launches of them. */
  standbys: StandbysRecord;
  /** By environment: the baked images with their boots, the bake that is under way, and the day's failed bakes. */
  images: ImagesRecord;
  /** By its id: a bake's instance or snapshot, for the cost report. */
  'bake-part': BakePartRecord;
  /** By environment and owner: the claims on slots whose instances EC2 may not list yet. */
  slots: SlotsRecord;
  /** By environment and class: the launches and boots by which the class is judged. */
  breaker: BreakerRecord;
  /** By the event's guid: the failed delivery that GitHub was last asked to send again. */
  redelivery: RedeliveryRecord;
  /** By run id: a run in which GitHub holds jobs back. */
  'held-run': HeldRunRecord;
  /** By run id: that we asked GitHub to run it again, and for which jobs. */
  rerun: RerunRecord;
  /** By account, in lower case: where the reconciler's scan has got to, and what is left of its budget. */
  scan: ScanRecord;
  /** By owner and set name: the set's id, its count, up to 100 assigned jobs, and any trouble. */
  'scale-set': ScaleSetRecord;
}

/** How long each kind is kept after its last change. */
export const LIFETIMES_MS: Record<keyof Records, number> = {
  archive: KEPT_FOR_REPORTS_MS,
  instance: HISTORY_MS,
  reclaim: 2 * DAY_MS,
  rerun: HISTORY_MS,
  // Nothing writes to the record of a paused pool, and the pause must not lapse.
  pool: 365 * DAY_MS,
  turns: DAY_MS,
  returns: DAY_MS,
  rechecks: DAY_MS,
  spans: DAY_MS,
  listings: DAY_MS,
  standbys: DAY_MS,
  images: 365 * DAY_MS,
  'bake-part': KEPT_FOR_REPORTS_MS,
  slots: DAY_MS,
  breaker: 2 * HOUR_MS,
  redelivery: DAY_MS,
  'held-run': 2 * DAY_MS,
  scan: 7 * DAY_MS,
  'scale-set': 2 * DAY_MS,
};
