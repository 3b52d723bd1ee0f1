import type { Job, Repository, WorkflowRun } from '../../fleet/job.js';
import { accountOf, type Owner } from '../../fleet/owner.js';
import { PAGE_SIZE, type Page, type Ports } from '../../fleet/ports.js';
import type { Runner, RunnerGroup } from '../../fleet/runner.js';
import type { Clock } from '../../runtime/clock.js';
import { Failure } from '../../runtime/failure.js';
import type { Faults } from './faults.js';
import { GitHubSession } from './github-session.js';
import type { GitHub } from './github.js';
import type { Connection } from './network.js';
import type { Observer, TrueJob, TrueRunner } from './truth.js';
import type { Webhooks } from './webhooks.js';

function found<T>(value: T | undefined | false): T {
  if (!value) throw new Failure('not-found', '404 Not Found', { code: '404' });
  return value;
}

const pageOf = <T, View>(all: T[], page: number, view: (item: T) => View): Page<View> => ({
  total: all.length,
  items: all.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE).map(view),
});

const jobView = ({ id, runId, spec, status, labels, createdAt, runnerName, startedAt, endedAt }: TrueJob): Job => ({
  repository: spec.repository,
  id,
  runId,
  status,
  labels,
  createdAt,
  runnerName,
  startedAt,
  completedAt: endedAt,
});

const groupView = (name: string): RunnerGroup => ({ id: 1, name, isDefault: name === 'Default', restricted: false });

const repositoryView = (repository: Repository): Repository => ({ ...repository });

const rerunsAreNotSimulated = () => Promise.reject(new Failure('rejected', 'Re-runs are not simulated'));

interface GitHubParts {
  github: GitHub;
  webhooks: Webhooks;
  clock: Clock;
  faults: Faults;
  observer: Observer;
}

/** What GitHub's API reports. */
export function githubPorts(
  { github, webhooks, clock, faults, observer }: GitHubParts,
  connection: Connection,
  pointsPerMinute: number,
): Pick<Ports, 'runners' | 'jobs' | 'app'> {
  const runnerOf = (owner: Owner, id: number) =>
    found(github.runners.get(id)?.owner === owner.name && github.runners.get(id));
  const visible = (repository: string) => found(github.repositories.get(repository));

  const sessions = new Map<string, GitHubSession>();
  function session(ownerOrRepository: string): GitHubSession {
    const account = accountOf(ownerOrRepository);
    if (!sessions.has(account))
      sessions.set(
        account,
        new GitHubSession({ clock, observer, connection, pointsPerMinute }, github.installation(account)),
      );
    return sessions.get(account)!;
  }

  function runnerView(runner: TrueRunner): Runner {
    const { id, name, everConnected, ephemeral } = runner;
    const labels = runner.scaleSetId === undefined ? runner.labels : [];
    const busy = github.reportedBusy(runner);
    observer.reported?.(runner, busy, connection.invocation);
    return { id, name, labels, busy, online: github.reportedOnline(runner), neverConnected: !everConnected, ephemeral };
  }

  function slips(): boolean {
    if (!faults.strikes('listingSlip')) return false;
    connection.noteHarm('ListRunners', 'listing-slip');
    return true;
  }

  function runView(id: number): WorkflowRun {
    const jobs = found(github.runs.get(id));
    const isPending =
      jobs.some(({ spec, status }) => spec.pendingRun && status === 'queued') &&
      !jobs.some(({ status }) => status === 'in_progress');
    if (isPending) return { id, status: 'pending' };
    const uniform = jobs.every(({ status }) => status === jobs[0]!.status);
    return { id, status: uniform ? jobs[0]!.status : 'in_progress' };
  }

  return {
    runners: {
      list: (owner, page, deadline) =>
        session(owner.name).get('ListRunners', `${owner.name} ${page}`, deadline, () => {
          const { total, items } = pageOf(github.runners.ofOwner(owner.name), page, (runner) => runner);
          return { total, items: items.filter(() => !slips()).map(runnerView) };
        }),
      get: (owner, id, deadline) =>
        session(owner.name).get('GetRunner', `${owner.name} ${id}`, deadline, () => runnerView(runnerOf(owner, id))),
      findByName: (owner, name, deadline) =>
        session(owner.name).get('FindRunner', `${owner.name} ${name}`, deadline, () =>
          github.runners.named(owner.name, name).map(runnerView),
        ),
      deregister: (owner, id, deadline) =>
        session(owner.name).write('DeleteRunner', deadline, () => {
          const runner = runnerOf(owner, id);
          if (runnerView(runner).busy)
            throw new Failure('rejected', '422 the runner is running a job', { code: '422' });
          observer.deregistering?.(runner, connection.invocation);
          github.deregister(runner);
        }),
      registerJit: (owner, { name, labels }, deadline) =>
        session(owner.name).write('RegisterJit', deadline, () => {
          if (github.runners.named(owner.name, name).length > 0)
            throw new Failure('conflict', '409 the name is taken', { code: '409' });
          const { id } = github.register(owner.name, name, labels, true);
          return { runnerId: id, config: `jit:${id}` };
        }),
      registrationToken: (owner, deadline) => session(owner.name).write('RegistrationToken', deadline, () => 'token'),
      listGroups: (owner, page, deadline) =>
        session(owner.name).get('ListGroups', `${page}`, deadline, () => pageOf(github.runnerGroups, page, groupView)),
      listGroupOrganizations: async () => ({ total: 0, items: [] }),
      noteInstallation: () => {},
      listGroupsOpenTo: (owner, repository, page, deadline) =>
        session(owner.name).get('ListGroups', `${repository} ${page}`, deadline, () =>
          pageOf(github.runnerGroups, page, groupView),
        ),
      jitWaitMs: (owner) => session(owner.name).waitMs('RegisterJit'),
      appCount: () => 1,
    },

    jobs: {
      get: ({ repository, id }, deadline) =>
        session(repository).get('GetJob', `${id}`, deadline, () => {
          observer.read?.('job', id, connection.invocation);
          return jobView(
            found(github.jobs.get(id)?.spec.repository === visible(repository).name && github.jobs.get(id)),
          );
        }),
      getRun: (repository, runId, deadline) =>
        session(repository).get('GetRun', `${runId}`, deadline, () => runView(runId)),
      getRepository: (repository, deadline) =>
        session(repository).get('GetRepository', repository, deadline, () => repositoryView(visible(repository))),
      listRepositories: (account, page, deadline) =>
        session(account).get('ListRepositories', `${page}`, deadline, () =>
          pageOf(github.repositories.ofAccount(account), page, repositoryView),
        ),
      listRuns: (repository, status, page, deadline) =>
        session(repository).get('ListRuns', `${repository} ${status} ${page}`, deadline, () => {
          visible(repository);
          const runs = [...(github.unfinishedRuns.get(repository) ?? [])].map(runView);
          if (status === 'in_progress') observer.read?.('repository', repository, connection.invocation);
          return pageOf(runs.filter((run) => run.status === status).reverse(), page, (run) => run);
        }),
      listRunsSince: (repository, _since, deadline) =>
        session(repository).get('ListRuns', `${repository} recent`, deadline, () => {
          visible(repository);
          // No simulation lasts long enough for a run to grow too old for this list.
          const runs = github.runsByRepository.get(repository) ?? [];
          return { total: runs.length, items: runs.slice(-PAGE_SIZE).reverse().map(runView) };
        }),
      listJobs: (repository, runId, page, deadline) =>
        session(repository).get('ListJobs', `${runId} ${page}`, deadline, () => {
          observer.read?.('run', runId, connection.invocation);
          return pageOf(found(github.runs.get(runId)), page, jobView);
        }),
      listLatestRunsLike: rerunsAreNotSimulated,
      rerunJob: rerunsAreNotSimulated,
      rerunFailedJobs: rerunsAreNotSimulated,
      remainingQuota: (account) => session(account).remainingQuota,
    },

    // The App makes these calls as itself, so no installation's limits apply.
    app: {
      listAccounts: (deadline) =>
        connection.call('github', 'ListInstallations', deadline, () =>
          github.repositories.accounts.map((login, index) => ({
            login,
            isOrganization: true,
            installationId: index + 1,
          })),
        ),
      listFailedDeliveries: (cursor, deadline) =>
        connection.call('github', 'ListDeliveries', deadline, () => {
          const end = Number(cursor ?? webhooks.failedDeliveries.length);
          const start = Math.max(0, end - PAGE_SIZE);
          return {
            items: webhooks.failedDeliveries.slice(start, end).reverse(),
            next: start > 0 ? String(start) : undefined,
          };
        }),
      redeliver: (id, deadline) => connection.call('github', 'Redeliver', deadline, () => webhooks.redeliver(id)),
    },
  };
}
