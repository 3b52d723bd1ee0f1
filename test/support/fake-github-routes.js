// What the fake GitHub answers, by route. Required fields that are left out here are filled from the description.
import { randomUUID } from 'node:crypto';
import { accountOf, sameName } from './fake-github-state.js';

const HOUR_MS = 3_600_000;
const ENTERPRISE_SCOPE = 'manage_runners:enterprise';

const error = (status, message) => ({ status, body: { message } });
const NOT_FOUND = error(404, 'Not Found');
const found = (record, show = (same) => same) => (record ? { status: 200, body: show(record) } : NOT_FOUND);

const pageSize = (query) => Math.min(100, Number(query.per_page ?? 30));
function pageOf(items, query) {
  const start = (Number(query.page ?? 1) - 1) * pageSize(query);
  return items.slice(start, start + pageSize(query));
}
const listing = (key, items, query, show) => ({
  status: 200,
  body: { total_count: items.length, [key]: pageOf(items, query).map(show) },
});

const without = (field) => (record) => ({ ...record, [field]: undefined });
const showRunner = (runner) => ({ ...without('owner')(runner), labels: runner.labels.map((name) => ({ name })) });
const showGroup = without('owner', 'repositories');
const showInRepository = without('repository');
const showInstallation = ({ id, appId, login, type, permissions, suspended_at }) => ({
  id,
  app_id: appId,
  account: login === undefined ? null : { login, type, name: login },
  permissions,
  suspended_at,
});

const installationsOf = ({ state, app }) => state.installations.filter(({ appId }) => appId === app.id);
const repositoriesOf = (state, login) =>
  state.repositories.filter(({ full_name, hidden }) => !hidden && sameName(accountOf(full_name), login));

function canSee(state, { login = '', type }, scope) {
  if (!scope.includes('/')) return type === 'Organization' && sameName(login, scope);
  return repositoriesOf(state, login).some(({ full_name }) => sameName(full_name, scope));
}

const findInstallation = (call) =>
  found(
    installationsOf(call).find((installation) => canSee(call.state, installation, call.scope)),
    showInstallation,
  );

const showApp = ({ id, name, html_url }) => ({ id, name, html_url, owner: { login: 'acme' }, permissions: {} });
const showHook = ({ url }) => ({ url, content_type: 'json', secret: '********' });

/** Routes that take no credentials. */
export const ANONYMOUS_ROUTES = {
  'POST /app-manifests/{code}/conversions'({ state, path }) {
    const app = state.apps.find(({ code }) => code === path.code);
    if (!app) return NOT_FOUND;
    delete app.code;
    return { status: 201, body: { ...showApp(app), pem: app.pem, webhook_secret: app.hook.secret } };
  },
};

/** Routes that take the App's JWT. */
export const APP_ROUTES = {
  'GET /app': ({ app }) => found(app, showApp),
  'GET /app/hook/config': ({ app }) => found(app.hook, showHook),
  'PATCH /app/hook/config': ({ app, body }) => found(app.hook && Object.assign(app.hook, body), showHook),
  'GET /app/installations': (call) => found(pageOf(installationsOf(call), call.query).map(showInstallation)),
  'GET /orgs/{org}/installation': findInstallation,
  'GET /repos/{owner}/{repo}/installation': findInstallation,

  'POST /app/installations/{installation_id}/access_tokens'(call) {
    const installation = installationsOf(call).find(({ id }) => id === Number(call.path.installation_id));
    if (!installation) return NOT_FOUND;
    if (installation.suspended_at) return error(403, 'This installation has been suspended');
    const token = `ghs_${randomUUID()}`;
    const expiresAt = call.now + HOUR_MS;
    const permissions = { ...installation.permissions };
    call.state.tokens.set(token, { installationId: installation.id, expiresAt, permissions });
    return { status: 201, body: { token, expires_at: new Date(expiresAt).toISOString(), permissions } };
  },

  'GET /app/hook/deliveries'({ state, query, url }) {
    const start = Number(query.cursor?.replace('v1_', '') ?? 0);
    const end = start + pageSize(query);
    const next = new URL(url);
    next.searchParams.set('cursor', `v1_${end}`);
    const headers = end < state.deliveries.length ? { link: `<${next.href}>; rel="next"` } : {};
    return { status: 200, headers, body: state.deliveries.toReversed().slice(start, end) };
  },

  'GET /app/hook/deliveries/{delivery_id}': ({ state, path }) =>
    found(state.deliveries.find(({ id }) => String(id) === path.delivery_id)),

  'POST /app/hook/deliveries/{delivery_id}/attempts'({ state, path }) {
    const delivery = state.deliveries.find(({ id }) => String(id) === path.delivery_id);
    if (!delivery) return NOT_FOUND;
    state.addDelivery({ guid: delivery.guid, event: delivery.event, action: delivery.action, redelivery: true });
    return { status: 202, body: {} };
  },
};

/** Another account's resources look absent, and a missing right is a 403. */
const guarded = (permission, answer) => (call) => {
  if (call.path.enterprise)
    return call.installation.scopes?.includes(permission) ? answer(call) : error(403, 'Must have admin rights');
  if (!canSee(call.state, call.installation, call.scope)) return NOT_FOUND;
  if (permission && !call.permissions[permission]) return error(403, 'Resource not accessible by integration');
  return answer(call);
};

const runnersOf = ({ state, scope }) => state.runners.filter(({ owner }) => sameName(owner, scope));
const runnerOf = (call) => runnersOf(call).find(({ id }) => id === Number(call.path.runner_id));
const within = (records, scope) => records.filter(({ repository }) => sameName(repository, scope));

const runnerRoutes = (root, permission) => ({
  [`GET ${root}/actions/runners`]: guarded(permission, (call) => {
    const named = runnersOf(call).filter(({ name }) => name === (call.query.name ?? name));
    return listing('runners', named, call.query, showRunner);
  }),

  [`POST ${root}/actions/runners/generate-jitconfig`]: guarded(permission, (call) => {
    const { name, labels, runner_group_id } = call.body;
    if (runnersOf(call).some((runner) => runner.name === name)) return error(409, 'Already exists');
    const unconnected = { os: 'unknown', status: 'offline', ephemeral: true };
    const runner = call.state.addRunner(call.scope, { name, labels, runner_group_id, ...unconnected });
    return { status: 201, body: { runner: showRunner(runner), encoded_jit_config: call.state.jitConfigOf(runner) } };
  }),

  [`POST ${root}/actions/runners/registration-token`]: guarded(permission, ({ now }) => ({
    status: 201,
    body: { token: `registration-${randomUUID()}`, expires_at: new Date(now + HOUR_MS).toISOString() },
  })),

  [`GET ${root}/actions/runners/downloads`]: guarded(permission, ({ state }) =>
    found([{ filename: `actions-runner-linux-x64-${state.offeredRelease}.tar.gz` }]),
  ),

  [`GET ${root}/actions/runners/{runner_id}`]: guarded(permission, (call) => found(runnerOf(call), showRunner)),

  [`DELETE ${root}/actions/runners/{runner_id}`]: guarded(permission, (call) => {
    const runner = runnerOf(call);
    if (!runner) return NOT_FOUND;
    if (runner.busy) return error(422, `Runner ${runner.name} is still running a job`);
    call.state.runners.splice(call.state.runners.indexOf(runner), 1);
    return { status: 204 };
  }),
});

/** Routes that take an installation token, or for an enterprise a classic one. */
export const INSTALLATION_ROUTES = {
  ...runnerRoutes('/orgs/{org}', 'organization_self_hosted_runners'),
  ...runnerRoutes('/repos/{owner}/{repo}', 'administration'),
  ...runnerRoutes('/enterprises/{enterprise}', ENTERPRISE_SCOPE),

  'GET /enterprises/{enterprise}/actions/runner-groups': guarded(ENTERPRISE_SCOPE, ({ state, scope, query }) => {
    const name = query.visible_to_organization;
    const groups = state.groups.filter(
      ({ owner, organizations }) => sameName(owner, scope) && (!name || (organizations?.includes(name) ?? true)),
    );
    return listing('runner_groups', groups, query, ({ id, name, organizations, default: isDefault }) => ({
      id,
      name,
      default: isDefault,
      allows_public_repositories: true,
      visibility: organizations ? 'selected' : 'all',
    }));
  }),

  'GET /enterprises/{enterprise}/actions/runner-groups/{runner_group_id}/organizations': guarded(
    ENTERPRISE_SCOPE,
    ({ state, scope, path, query }) => {
      const group = state.groups.find(({ owner, id }) => sameName(owner, scope) && id === Number(path.runner_group_id));
      return listing('organizations', group.organizations ?? [], query, (login) => ({ login }));
    },
  ),

  'GET /orgs/{org}/actions/runner-groups': guarded('organization_self_hosted_runners', ({ state, scope, query }) => {
    const isOpen = ({ repositories }) =>
      !query.visible_to_repository || (repositories?.includes(query.visible_to_repository) ?? true);
    const groups = state.groups.filter((group) => sameName(group.owner, scope) && isOpen(group));
    return listing('runner_groups', groups, query, showGroup);
  }),

  'GET /rate_limit'({ installation: { remaining, resetAt } }) {
    const core = { limit: 5000, remaining, reset: Math.ceil(resetAt / 1000), used: 5000 - remaining };
    return found({ resources: { core }, rate: core });
  },

  'GET /installation/repositories': ({ state, installation, query }) =>
    listing('repositories', repositoriesOf(state, installation.login), query, (repository) => repository),

  'GET /repos/{owner}/{repo}': guarded(undefined, ({ state, scope }) =>
    found(state.repositories.find(({ full_name }) => sameName(full_name, scope))),
  ),

  'GET /repos/{owner}/{repo}/actions/runs': guarded('actions', ({ state, scope, query }) => {
    const runs = within(state.runs, scope).filter(({ status }) => status === (query.status ?? status));
    return listing('workflow_runs', runs, query, showInRepository);
  }),

  'GET /repos/{owner}/{repo}/actions/workflows/{workflow_id}/runs': guarded(
    'actions',
    ({ state, scope, path, query }) => {
      const runs = within(state.runs, scope).filter(
        ({ workflow_id, head_branch }) => workflow_id === Number(path.workflow_id) && head_branch === query.branch,
      );
      return listing('workflow_runs', runs, query, showInRepository);
    },
  ),

  'GET /repos/{owner}/{repo}/actions/runs/{run_id}': guarded('actions', ({ state, scope, path }) =>
    found(
      within(state.runs, scope).find(({ id }) => id === Number(path.run_id)),
      showInRepository,
    ),
  ),

  'GET /repos/{owner}/{repo}/actions/runs/{run_id}/jobs': guarded('actions', ({ state, scope, path, query }) => {
    const jobs = within(state.jobs, scope).filter(({ run_id }) => run_id === Number(path.run_id));
    return listing('jobs', jobs, query, showInRepository);
  }),

  'POST /repos/{owner}/{repo}/actions/jobs/{job_id}/rerun': guarded('actions', () => ({ status: 201, body: {} })),

  'POST /repos/{owner}/{repo}/actions/runs/{run_id}/rerun-failed-jobs': guarded('actions', () => ({
    status: 201,
    body: {},
  })),

  'GET /repos/{owner}/{repo}/actions/jobs/{job_id}': guarded('actions', ({ state, scope, path }) =>
    found(
      within(state.jobs, scope).find(({ id }) => id === Number(path.job_id)),
      showInRepository,
    ),
  ),
};
