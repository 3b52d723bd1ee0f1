// Scale-up's reads: the snapshot, and the answers to the plan's questions.
import { classKey, labelSetOf } from '../demand/class.js';
import type { PoolView } from '../demand/view.js';
import { isLaterDispatch } from '../fleet/dispatch.js';
import type { Instance } from '../fleet/instance.js';
import { needsRunner } from '../fleet/job.js';
import { accountKey, ownerFor, ownerKey } from '../fleet/owner.js';
import { UNREAD } from '../fleet/reading.js';
import type { Launcher } from '../launch/launcher.js';
import { withInstance } from '../ledger/instance-record.js';
import { withFacts, type JobRecord } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { askGitHub, checkJob, type JobCheck } from '../observe/job-state.js';
import { addTagEvidence, namedJob } from '../observe/sources.js';
import { groupBy, idsOf, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { SCALE_UP_TIME } from '../runtime/time-budgets.js';
import { FRESH_MS, type Candidate } from './batch.js';
import type { Question, Snapshot } from './snapshot.js';

type Services = LedgerServices<'jobs' | 'instances'>;

/** `launchBy` is the deadline that the launches will have. */
export async function observe(
  services: Services,
  launcher: Launcher,
  candidates: Candidate[],
  { readBy, launchBy }: { readBy: Deadline; launchBy: Deadline },
): Promise<Snapshot> {
  const { ledger, clock } = services;
  const ids = candidates.map(({ job }) => job.id);
  const reading = ledger.readJobs(ids, readBy);
  const inHand = reading.then((records) =>
    candidates.map((one) => withDispatch(records.get(one.job.id), one, clock.now())),
  );
  const classes = candidates.map(({ owner, customisation }) => classKey(owner, labelSetOf(customisation.labels)));
  const [stored, observed, breakers, booked] = await Promise.all([
    reading,
    launcher.observer.observe(
      candidates.map(({ owner }) => owner),
      inHand,
      readBy,
    ),
    launcher.breakers.read(classes, readBy),
    launcher.turns.read(readBy),
  ]);

  const turnLimits: Snapshot['turnLimits'] = new Map();
  for (const [account, ofAccount] of groupBy(candidates, ({ owner }) => accountKey(owner.name))) {
    const turns = launcher.turns.preview(
      booked,
      ofAccount.map(({ owner }) => owner),
      launchBy,
    );
    const reason = turns.find((turn) => typeof turn === 'string');
    if (reason) turnLimits.set(account, { count: turns.indexOf(reason), reason });
  }

  const snapshot: Snapshot = {
    observed,
    breakers,
    stored,
    turnLimits,
    checks: new Map(),
    instancesRead: new Map(),
    bootsRead: new Set(),
    isShutOut: new Map(),
  };
  // A job's latest instance that is not listed has either ended or is too new to show.
  const unlisted = ids.flatMap((id) => {
    const job = observed.view.jobs.get(id)!;
    const instanceId = needsRunner(job) ? job.launches.at(-1)?.instanceId : undefined;
    return instanceId && !observed.view.fleet.has(instanceId) ? instanceId : [];
  });
  await readInstances(services, snapshot, unlisted, readBy);
  return snapshot;
}

/** The message's labels stand, because those are the ones that a webhook has passed. */
function withDispatch(record: JobRecord | undefined, { job, message, firstSeenAt }: Candidate, now: number): JobRecord {
  const facts = { ownerType: message.repoOwnerType, createdAt: firstSeenAt, ...job };
  return Object.assign(withFacts(record, facts, now), { labels: message.labels ?? [] });
}

export async function answer(
  services: Services,
  launcher: Launcher,
  snapshot: Snapshot,
  questions: Question[],
  deadline: Deadline,
): Promise<void> {
  const about = <Kind extends Question['about']>(kind: Kind) =>
    questions.filter((question): question is Extract<Question, { about: Kind }> => question.about === kind);

  async function readAccessThenJobs(): Promise<void> {
    const accessBy = SCALE_UP_TIME.groupAccess(deadline);
    const byOwner = groupBy(about('access'), ({ candidate }) => ownerKey(candidate.owner));
    await mapConcurrently([...byOwner.values()], async (ofOwner) => {
      const repositories = [...new Set(ofOwner.map(({ repository }) => repository))];
      const shutOut = await launcher.groups.shutOutAmong(ofOwner[0].candidate.owner, repositories, accessBy);
      for (const repository of repositories) snapshot.isShutOut.set(repository, shutOut.includes(repository));
    });
    const open = about('job').filter(({ job }) => !snapshot.isShutOut.get(job.repository));
    await mapConcurrently(open, ({ job, candidate }) => check(services, snapshot, job, candidate, deadline));
  }

  async function readBoots(key: string): Promise<void> {
    const [fleet, known] = await Promise.all([
      launcher.instancesOf(key, snapshot.observed, deadline),
      snapshot.breakers.get(key) ?? launcher.breakers.read([key], deadline).then((records) => records.get(key)!),
    ]);
    snapshot.breakers.set(key, await launcher.breakers.addBoots(key, fleet, known, deadline));
    snapshot.bootsRead.add(key);
  }

  await Promise.all([
    readAccessThenJobs(),
    readInstances(services, snapshot, [...new Set(about('instance').map(({ id }) => id))], deadline),
    mapConcurrently([...new Set(about('boots').map(({ classKey: key }) => key))], readBoots),
  ]);
}

/** Finds out whether the job still needs a runner, and puts the answer in the snapshot. */
export async function check(
  services: Services,
  { checks, stored, observed }: Snapshot,
  job: JobRecord,
  candidate: Candidate,
  deadline: Deadline,
): Promise<JobCheck> {
  const isOwn = job.id === candidate.job.id;
  // The ledger has only just been asked about the dispatch's own job.
  let found = await (isOwn || stored.has(job.id) ? askGitHub : checkJob)(services, job, deadline);
  const isFresh =
    isOwn && !isLaterDispatch(candidate.message) && services.clock.now() - candidate.firstSeenAt <= FRESH_MS;
  if (found.reason === 'job-missing' && isFresh)
    found = { reason: 'job-unknown', job, error: 'the jobs API does not show the job yet' };
  checks.set(job.id, found);
  observed.view.jobs.set(job.id, found.job);
  return found;
}

/** Adds the instances to the view with their records, and the jobs that they were launched for. */
async function readInstances(
  { instances, ledger, clock }: Services,
  { observed: { view }, instancesRead }: Snapshot,
  ids: string[],
  deadline: Deadline,
): Promise<void> {
  if (ids.length === 0) return;
  const unlisted = ids.filter((id) => !view.fleet.has(id));
  const [described, records] = await Promise.all([
    unlisted.length > 0 ? attempt(instances.describe({ ids: unlisted }, deadline)) : [],
    ledger.readMany('instance', ids, deadline),
  ]);
  for (const id of ids) instancesRead.set(id, failed(described) ? described : undefined);
  for (const [id, record] of records) view.instanceRecords.set(id, record);
  for (const instance of failed(described) ? [] : described) {
    view.fleet.set(instance.id, { instance: inThisPool(instance, view), reading: UNREAD });
  }
  if (view.knowsEveryJob) {
    // An instance that the table has no record of has not been seen online either.
    for (const { instance } of ids.flatMap((id) => (records.has(id) ? [] : (view.fleet.get(id) ?? []))))
      view.instanceRecords.set(instance.id, withInstance(undefined, instance));
    return;
  }

  const named = ids.flatMap((id) => {
    const instance = [view.fleet.get(id)?.instance, records.get(id)].find((one) => one?.launchedFor);
    return instance && !view.jobs.has(instance.launchedFor!.id) ? namedJob(instance) : [];
  });
  const known = await ledger.readJobs(idsOf(named), deadline);
  for (const job of named) view.jobs.set(job.id, known.get(job.id) ?? job);
  addTagEvidence(
    view.jobs,
    [...view.fleet.values()].map(({ instance }) => instance),
    clock.now(),
  );
}

/** EC2 can drop an ended instance's tags, and then its job tells its class. Another pool's instance has no class here. */
function inThisPool(instance: Instance, view: PoolView): Instance {
  if (instance.environment === view.environment) return instance;
  if (instance.environment !== undefined) return { ...instance, owner: undefined };
  for (const job of view.jobs.values()) {
    const launch = job.launches.find(({ instanceId }) => instanceId === instance.id);
    if (launch) return { ...instance, owner: ownerFor(job.repository, view.scope), labelSet: launch.labelSet };
  }
  return instance;
}
