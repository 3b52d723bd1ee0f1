import type { Job, Repository, WorkflowRun } from '../../fleet/job.js';
import { accountOf, type Owner } from '../../fleet/owner.js';
import { PAGE_SIZE, type Page, type Ports } from '../../fleet/ports.js';
import type { Runner } from '../../fleet/runner.js';
import { Failure } from '../../runtime/failure.js';
import type { Faults } from './faults.js';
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

const jobView = ({ id, runId, spec, status, labels, createdAt, runnerName }: TrueJob): Job => ({
  repository: spec.repository,
  id,
  runId,
  status,
  labels,
  createdAt,
  runnerName,
});

const repositoryView = (name: string): Repository => ({ name, pushedAt: 0, dormant: false });

interface GitHubParts {
  github: GitHub;
  webhooks: Webhooks;
  faults: Faults;
  observer: Observer;
}

/** What GitHub's API reports. */
export function githubPorts(
  { github, webhooks, faults, observer }: GitHubParts,
  connection: Connection,
): Pick<Ports, 'runners' | 'jobs' | 'app'> {
  const ofOwner = (owner: Owner) => [...github.runners.values()].filter((runner) => runner.owner === owner.name);
  const runnerOf = (owner: Owner, id: number) =>
    found(github.runners.get(id)?.owner === owner.name && github.runners.get(id));
  const visible = (repository: string) => found(github.repositories.has(repository) && repository);

  function runnerView(runner: TrueRunner): Runner {
    const { id, name, labels, everConnected } = runner;
    const busy = github.reportedBusy(runner);
    observer.reported?.(runner, busy, connection.invocation);
    return { id, name, labels, busy, online: github.reportedOnline(runner), neverConnected: !everConnected };
  }

  function runView(id: number): WorkflowRun {
    const jobs = found(github.runs.get(id));
    const uniform = jobs.every(({ status }) => status === jobs[0]!.status);
    return { id, status: uniform ? jobs[0]!.status : 'in_progress' };
  }

  return {
    runners: {
      list: (owner, page, deadline) =>
        connection.call('github', 'ListRunners', deadline, () => {
          const { total, items } = pageOf(ofOwner(owner), page, (runner) => runner);
          return { total, items: items.filter(() => !faults.strikes('listingSlip')).map(runnerView) };
        }),
      get: (owner, id, deadline) =>
        connection.call('github', 'GetRunner', deadline, () => runnerView(runnerOf(owner, id))),
      findByName: (owner, name, deadline) =>
        connection.call('github', 'FindRunner', deadline, () =>
          ofOwner(owner)
            .filter((runner) => runner.name === name)
            .map(runnerView),
        ),
      deregister: (owner, id, deadline) =>
        connection.call('github', 'DeleteRunner', deadline, () => {
          const runner = runnerOf(owner, id);
          if (runnerView(runner).busy)
            throw new Failure('rejected', '422 the runner is running a job', { code: '422' });
          observer.deregistering?.(runner, connection.invocation);
          github.deregister(runner);
        }),
      registerJit: (owner, { name, labels }, deadline) =>
        connection.call('github', 'RegisterJit', deadline, () => {
          if (ofOwner(owner).some((runner) => runner.name === name))
            throw new Failure('conflict', '409 the name is taken', { code: '409' });
          const { id } = github.register(owner.name, name, labels, true);
          return { runnerId: id, config: `jit:${id}` };
        }),
      registrationToken: (_, deadline) => connection.call('github', 'RegistrationToken', deadline, () => 'token'),
      listGroups: (_, page, deadline) =>
        connection.call('github', 'ListGroups', deadline, () =>
          pageOf(github.runnerGroups, page, (name) => ({
            id: 1,
            name,
            isDefault: name === 'Default',
            restricted: false,
          })),
        ),
      listGroupsOpenTo: (_, page, deadline) =>
        connection.call('github', 'ListGroups', deadline, () =>
          pageOf(github.runnerGroups, page, (name) => ({
            id: 1,
            name,
            isDefault: name === 'Default',
            restricted: false,
          })),
        ),
      jitWaitMs: () => 0,
    },

    jobs: {
      get: ({ repository, id }, deadline) =>
        connection.call('github', 'GetJob', deadline, () =>
          jobView(found(github.jobs.get(id)?.spec.repository === visible(repository) && github.jobs.get(id))),
        ),
      getRun: (_, runId, deadline) => connection.call('github', 'GetRun', deadline, () => runView(runId)),
      getRepository: (repository, deadline) =>
        connection.call('github', 'GetRepository', deadline, () => repositoryView(visible(repository))),
      listRepositories: (account, page, deadline) =>
        connection.call('github', 'ListRepositories', deadline, () =>
          pageOf(
            [...github.repositories].filter((name) => accountOf(name) === account),
            page,
            repositoryView,
          ),
        ),
      listRuns: (repository, status, page, deadline) =>
        connection.call('github', 'ListRuns', deadline, () => {
          visible(repository);
          const runs = [...github.unfinishedRuns]
            .filter((id) => github.runs.get(id)![0]!.spec.repository === repository)
            .map(runView);
          return pageOf(runs.filter((run) => run.status === status).reverse(), page, (run) => run);
        }),
      listRunsSince: (repository, _since, deadline) =>
        connection.call('github', 'ListRuns', deadline, () => {
          visible(repository);
          const ids = [...github.runs].filter(([, [first]]) => first!.spec.repository === repository).map(([id]) => id);
          return pageOf(ids.reverse(), 1, runView);
        }),
      listJobs: (_, runId, page, deadline) =>
        connection.call('github', 'ListJobs', deadline, () => pageOf(found(github.runs.get(runId)), page, jobView)),
      remainingQuota: () => undefined,
    },

    app: {
      listAccounts: (deadline) =>
        connection.call('github', 'ListInstallations', deadline, () =>
          [...new Set([...github.repositories].map(accountOf))].map((login, index) => ({
            login,
            isOrganization: true,
            installationId: index + 1,
          })),
        ),
      listDeliveries: (cursor, deadline) =>
        connection.call('github', 'ListDeliveries', deadline, () => {
          const end = Number(cursor ?? webhooks.deliveries.length);
          const start = Math.max(0, end - PAGE_SIZE);
          return {
            items: webhooks.deliveries.slice(start, end).reverse(),
            next: start > 0 ? String(start) : undefined,
          };
        }),
      redeliver: (id, deadline) => connection.call('github', 'Redeliver', deadline, () => webhooks.redeliver(id)),
    },
  };
}
