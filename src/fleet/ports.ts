// What the use cases need from the outside world. Every call ends by its deadline, and throws only `Failure`.
import type { Deadline } from '../runtime/deadline.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Image, Snapshot } from './image.js';
import type { Instance, InstanceDescription, InstanceState } from './instance.js';
import type { Job, JobRef, Repository, WorkflowRun } from './job.js';
import type { Enterprise, Owner } from './owner.js';
import type { Runner, RunnerGroup } from './runner.js';
import type { RunnerRelease } from './runner-release.js';
import type { ScaleSet, ScaleSetSpec, ScaleSetState, SetMessage } from './scale-set.js';
import type { TagFilter, Tags } from './tags.js';

export const PAGE_SIZE = 100;
/** GitHub lists no more workflow runs than this for one filter, however many pages are asked for. */
export const MAX_RUNS_LISTED = 1000;

/** Pages count from 1 and hold `PAGE_SIZE` items. Entries can slide between pages while they are read. */
export interface Page<T> {
  items: T[];
  total: number;
}

/** All given conditions must hold. An id that EC2 does not know is left out, and an empty list matches nothing. */
export interface InstanceQuery {
  ids?: string[];
  states?: InstanceState[];
  /** The image that they were launched from. */
  imageId?: string;
  /** Tag key to accepted values. */
  tags?: Record<string, string[]>;
}

/** Fields of an EC2 fleet override, as dynamic labels set them. */
export type LaunchOverrides = Record<string, unknown>;

export type CapacityType = 'spot' | 'on-demand';

export interface InstanceRequest {
  count: number;
  capacityType: CapacityType;
  launchTemplate: string;
  subnetIds: string[];
  instanceTypes: string[];
  priorities: Record<string, number>;
  allocationStrategy: string;
  /** For one instance, an hour. */
  maxSpotPrice?: string;
  imageId?: string;
  dedicatedHost: boolean;
  overrides: LaunchOverrides;
  tags: Tags;
}

export interface InstanceGrant {
  instanceIds: string[];
  /** By instance id, as far as EC2's answer says. */
  details?: Record<string, Pick<InstanceDescription, 'type' | 'market' | 'zone'>>;
  /** Why there are fewer than asked for. */
  errors: { code: string; message: string }[];
  /** A request got no answer, so there may be more instances than these. */
  inDoubt?: boolean;
}

/** A launch template's default version, which is the one that is launched. */
export interface TemplateVersion {
  version: number;
  imageId?: string;
  /** The size of its volumes together, if it gives one. */
  diskGb?: number;
}

export interface InstancePort {
  describe(query: InstanceQuery, deadline: Deadline): Promise<Instance[]>;
  launch(request: InstanceRequest, deadline: Deadline): Promise<InstanceGrant>;
  describeTemplate(name: string, deadline: Deadline): Promise<TemplateVersion>;
  /** After a failure, some of the instances may have started. */
  start(ids: string[], deadline: Deadline): Promise<void>;
  /** In these three, one unknown (`not-found`) or protected (`rejected`) instance fails the whole call. */
  tag(ids: string[], tags: Tags, deadline: Deadline): Promise<void>;
  untag(ids: string[], keys: string[], deadline: Deadline): Promise<void>;
  terminate(ids: string[], deadline: Deadline): Promise<void>;
}

/** The account's own images and snapshots, as far as bakes have made them. */
export interface ImagePort {
  describe(tags: TagFilter, deadline: Deadline): Promise<Image[]>;
  describeSnapshots(tags: TagFilter, deadline: Deadline): Promise<Snapshot[]>;
  /** Returns the image's id. Its snapshots get the same tags. */
  create(request: { instanceId: string; name: string; tags: Tags }, deadline: Deadline): Promise<string>;
  deregister(id: string, deadline: Deadline): Promise<void>;
  /** It is `rejected` while an image has the snapshot. */
  deleteSnapshot(id: string, deadline: Deadline): Promise<void>;
}

export interface ParameterPage {
  items: { name: string; modifiedAt: number }[];
  next?: string;
}

export interface ParameterPort {
  /** Decrypted values in the order of `names`. A missing one is `not-found`. */
  read(names: string[], deadline: Deadline): Promise<string[]>;
  /** The versions of a plain parameter, oldest first. SSM keeps the last hundred. */
  history(name: string, deadline: Deadline): Promise<{ value: string; modifiedAt: number }[]>;
  /** Never overwrites: a name that is taken is a `conflict`. */
  createSecret(name: string, value: string, tags: Tags, deadline: Deadline): Promise<void>;
  /** Stores plain text, over any value that the parameter has. */
  write(name: string, value: string, deadline: Deadline): Promise<void>;
  list(path: string, next: string | undefined, deadline: Deadline): Promise<ParameterPage>;
  delete(name: string, deadline: Deadline): Promise<void>;
}

export interface QueuePort {
  send(queueUrl: string, body: string, delaySeconds: number | undefined, deadline: Deadline): Promise<void>;
  /** Sets when received messages come back to the queue. */
  returnAfter(
    queueUrl: string,
    messages: { receiptHandle: string; seconds: number }[],
    deadline: Deadline,
  ): Promise<void>;
  /** Visible, in-flight and delayed messages together. */
  depth(queueUrl: string, deadline: Deadline): Promise<number>;
}

export interface JitRequest {
  name: string;
  groupId: number;
  labels: string[];
}

/** `not-found` can also mean lost access. A failure to authenticate is never `not-found`. */
export interface RunnerPort {
  list(owner: Owner, page: number, deadline: Deadline): Promise<Page<Runner>>;
  get(owner: Owner, id: number, deadline: Deadline): Promise<Runner>;
  findByName(owner: Owner, name: string, deadline: Deadline): Promise<Runner[]>;
  /** A runner that GitHub holds to be busy is `rejected`. */
  deregister(owner: Owner, id: number, deadline: Deadline): Promise<void>;
  /** A name that is taken is a `conflict`. */
  registerJit(owner: Owner, request: JitRequest, deadline: Deadline): Promise<{ runnerId: number; config: string }>;
  /** How long it will be until GitHub's limits allow another call of `registerJit`. It makes no request. */
  jitWaitMs(owner: Owner): number;
  /** How many Apps are known to register for the owner. Each has limits of its own. It makes no request. */
  appCount(owner: Owner): number;
  registrationToken(owner: Owner, deadline: Deadline): Promise<string>;
  listGroups(owner: Owner, page: number, deadline: Deadline): Promise<Page<RunnerGroup>>;
  /** Those of an organisation's groups that the repository `name` may use, or of an enterprise's that its organisation may. */
  listGroupsOpenTo(owner: Owner, name: string, page: number, deadline: Deadline): Promise<Page<RunnerGroup>>;
  /** The names of the organisations that one of an enterprise's groups is restricted to. */
  listGroupOrganizations(owner: Enterprise, groupId: number, page: number, deadline: Deadline): Promise<Page<string>>;
  /** Passes on the installation that a webhook named, which can spare a look-up. It makes no request. */
  noteInstallation(account: string, id: number): void;
}

export interface JobPort {
  get(job: JobRef, deadline: Deadline): Promise<Job>;
  getRun(repository: string, runId: number, deadline: Deadline): Promise<WorkflowRun>;
  getRepository(repository: string, deadline: Deadline): Promise<Repository>;
  /** The repositories that the App's installation on this account can see. */
  listRepositories(account: string, page: number, deadline: Deadline): Promise<Page<Repository>>;
  listRuns(repository: string, status: string, page: number, deadline: Deadline): Promise<Page<WorkflowRun>>;
  /** The first page of the runs, of any status, that were created on or after the day of `since`. */
  listRunsSince(repository: string, since: number, deadline: Deadline): Promise<Page<WorkflowRun>>;
  /** The jobs of the run's latest attempt, or of all its attempts. */
  listJobs(repository: string, runId: number, page: number, deadline: Deadline, filter?: 'all'): Promise<Page<Job>>;
  /** The newest hundred runs that have this run's workflow and branch name. */
  listLatestRunsLike(repository: string, run: WorkflowRun, deadline: Deadline): Promise<WorkflowRun[]>;
  /**
   * These two also run the jobs that depend on those that they name. They fail with `conflict` until the run has ended,
   * with `denied` if the App lacks the right, and with `rejected` if GitHub will never run it again.
   */
  rerunJob(job: JobRef, deadline: Deadline): Promise<void>;
  rerunFailedJobs(repository: string, runId: number, deadline: Deadline): Promise<void>;
  /** Requests left in the account's hourly quota, as of the last answer. */
  remainingQuota(account: string): number | undefined;
}

export interface Delivery {
  /** A 64-bit number. */
  id: string;
  /** The same for every attempt to deliver one event. */
  guid: string;
  event: string;
  action: string | undefined;
  statusCode: number;
  redelivery: boolean;
  deliveredAt: number;
}

/** The App that owns the webhook. */
export interface AppPort {
  listAccounts(deadline: Deadline): Promise<{ login: string; isOrganization: boolean; installationId: number }[]>;
  /** Newest first. */
  listFailedDeliveries(cursor: string | undefined, deadline: Deadline): Promise<{ items: Delivery[]; next?: string }>;
  redeliver(deliveryId: string, deadline: Deadline): Promise<void>;
}

/** A set has one session at a time. A call fails with `not-found` once the session has expired, or the set has vanished. */
export interface ScaleSetSession {
  /** The set's count when the session was opened. */
  count?: number;
  /** Waits for the next message, and gives none if the deadline comes first. `capacity` includes the running jobs. */
  poll(capacity: number, deadline: Deadline): Promise<SetMessage | undefined>;
  acquire(requestIds: number[], deadline: Deadline): Promise<void>;
  acknowledge(messageId: number, deadline: Deadline): Promise<void>;
  close(deadline: Deadline): Promise<void>;
}

export interface ScaleSetPort {
  /** These two are `rejected` if the owner has no such runner group. */
  find(spec: ScaleSetSpec, deadline: Deadline): Promise<ScaleSetState | undefined>;
  create(spec: ScaleSetSpec, deadline: Deadline): Promise<ScaleSetState>;
  get(set: ScaleSet, deadline: Deadline): Promise<ScaleSetState>;
  setAutoUpdate(set: ScaleSet, spec: ScaleSetSpec, deadline: Deadline): Promise<void>;
  /** A name that is taken is a `conflict`. The runner is listed and deregistered like any other. */
  registerJit(set: ScaleSet, name: string, deadline: Deadline): Promise<{ runnerId: number; config: string }>;
  /** It is a `conflict` while the set has a session, whoever opened that. */
  openSession(set: ScaleSet, listenerName: string, deadline: Deadline): Promise<ScaleSetSession>;
}

export interface ReleasePort {
  /** The runner's release with this version, or else the latest. It has an archive and a checksum for every platform. */
  read(releasesUrl: string, version: string | undefined, deadline: Deadline): Promise<RunnerRelease>;
}

export interface Ports {
  instances: InstancePort;
  images: ImagePort;
  parameters: ParameterPort;
  queues: QueuePort;
  runners: RunnerPort;
  jobs: JobPort;
  app: AppPort;
  releases: ReleasePort;
  scaleSets: ScaleSetPort;
}

/** The ports that a use case names, with the runtime. */
export type Services<Used extends keyof Ports = keyof Ports> = Pick<Ports, Used> & Runtime;
