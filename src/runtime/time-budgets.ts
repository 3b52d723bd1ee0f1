// How each handler divides its time. Every entry takes the time that is left when its step begins, and gives the
// deadline of that step, so a step that ends early leaves its time to those after it.
import { SECOND_MS } from './clock.js';
import type { Deadline } from './deadline.js';

type Budget = (left: Deadline) => Deadline;

const share =
  (fraction: number, atMostSeconds = Infinity): Budget =>
  (left) =>
    left.share(fraction).atMost(atMostSeconds * SECOND_MS);
const allBut =
  (seconds: number): Budget =>
  (left) =>
    left.sparing(seconds * SECOND_MS);

/** The last second of every invocation is for its report. */
export const WORK_TIME = allBut(1);

export const SCALE_DOWN_TIME = {
  observe: share(1 / 2),
  /** Of the observation. */
  endedInstances: share(1 / 4),
  /** What remains is for the tags of the instances that were spared. */
  removals: allBut(2),
  /** Of the removals. */
  jobCheck: share(1 / 2),
  /** Of the job check. The scan has the rest. */
  knownJobs: share(1 / 2),
  /** Of the removals. Evidence goes stale while a step waits, so none may take more than ten seconds. */
  confirmationRead: share(1 / 4, 10),
  deregistration: share(1 / 2, 10),
  history: share(1, 10),
  leftovers: share(1, 10),
};

export const REMOVED_POOLS_TIME = {
  /** The sweeps have the rest. */
  observe: share(1 / 4),
};

export const SCALE_UP_TIME = {
  /** This runs beside the plan. */
  readAppKey: share(1 / 4),
  plan: share(1 / 3),
  /** Of the plan. */
  instances: share(3 / 4),
  groupAccess: share(1 / 3),
  setRunners: share(1 / 2),
  /** What remains is for the retry messages and the jobs' records. */
  launch: allBut(1),
  rechecks: share(1 / 2),
};

export const SCALE_SET_TIME = {
  /** These two are both of the whole run. The last message is handled between them, and then the session is closed. */
  listen: allBut(3),
  handle: allBut(1.25),
  close: share(3 / 4),
  /** A read or a record that no job may wait long for. */
  step: share(1 / 2, 3),
};

export const WARM_POOL_TIME = {
  observe: share(1 / 3),
  leases: share(1 / 4),
  /** What remains is for the records of the new standbys. */
  launchStandbys: allBut(3),
};

export const BAKE_TIME = {
  observe: share(1 / 3),
  /** Of the observation. The rest is for the images' boots. */
  list: share(2 / 3),
  /** What remains is for recording what was created. */
  create: allBut(5),
};

/** The steps of a launch, in scale-up and the warm pool. */
export const LAUNCH_TIME = {
  discardLatecomers: share(1 / 4),
  claim: share(1 / 4),
  /** What remains is for settling the claims. The steps below are shares of this one. */
  provision: allBut(0.5),
  /** The latest turn that a launch may book. The rest is for a slow fleet request, and for retries. */
  waitForTurn: (left: Deadline) => allBut(4)(left).share(3 / 4),
  askGitHub: share(1 / 4),
  /** A job must not wait long for a standby that it may not get, so each of these steps is short. */
  findStandbys: share(1 / 8, 3),
  standbyStep: share(1 / 6, 5),
  acquire: share(3 / 5),
  /** Of the acquisition. The base will do if the table is slow to name an image. */
  chooseImage: share(1 / 8, 2),
  /** Of the acquisition. The rest is for finding the instances of a request that got no answer. */
  fleetRequest: share(3 / 4),
  /** What remains is for undoing the launch. */
  enrol: allBut(3),
  /** Of the enrolment, so that a registration whose reply was lost can be made again. */
  registration: share(1 / 2),
  /** Of the undoing. The termination has the rest. */
  deregistration: share(1 / 2),
};

export const RECONCILE_TIME = {
  redeliver: share(1 / 5),
  listInstances: share(1 / 4),
  repair: share(1 / 3),
  observe: share(1 / 2),
  confirm: share(1 / 2),
};

export const INSTANCE_EVENT_TIME = { noteWarning: share(1 / 4), readRunners: share(1 / 2) };

/** The rest is for storing the pinned release. */
export const RUNNER_RELEASE_TIME = { latestUnderPin: share(1 / 2) };

export const JOB_RETRY_TIME = { lookUp: share(1 / 2) };

/** GitHub waits ten seconds for the answer. */
export const WEBHOOK_TIME = { answer: share(1, 8) };
