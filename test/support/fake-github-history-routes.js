// What the fake GitHub adds for reading past jobs: an organisation's repositories, and the filters on runs and jobs.
import { INSTALLATION_ROUTES } from './fake-github-routes.js';
import { sameName } from './fake-github-state.js';

const RUNS = 'GET /repos/{owner}/{repo}/actions/runs';
const JOBS = 'GET /repos/{owner}/{repo}/actions/runs/{run_id}/jobs';
const MAX_FILTERED_RUNS = 1000;
const TIME_RANGE = /^([\d-]{10}T[\d:]{8}Z)\.\.([\d-]{10}T[\d:]{8}Z)$/;

/** The usual answer of a route, from only some of the records. */
const answerFrom = (records, route, call) =>
  INSTALLATION_ROUTES[route]({ ...call, state: { ...call.state, ...records } });

export const HISTORY_ROUTES = {
  'GET /orgs/{org}/repos'(call) {
    if (!sameName(call.scope, call.installation.login)) return { status: 404, body: { message: 'Not Found' } };
    return { status: 200, body: INSTALLATION_ROUTES['GET /installation/repositories'](call).body.repositories };
  },

  /** `total_count` counts every match, but the pages after the first 1,000 are empty. */
  [RUNS](call) {
    const { created, page = 1, per_page = 30 } = call.query;
    if (!created || created.startsWith('>=')) return INSTALLATION_ROUTES[RUNS](call);
    const [from, to] = TIME_RANGE.exec(created).slice(1).map(Date.parse);
    const runs = call.state.runs.filter(
      ({ created_at }) => from <= Date.parse(created_at) && Date.parse(created_at) <= to,
    );
    const answer = answerFrom({ runs }, RUNS, call);
    if (answer.status === 200 && page * per_page > MAX_FILTERED_RUNS) answer.body.workflow_runs = [];
    return answer;
  },

  /** Without `filter=all`, only the jobs of the run's latest attempt are listed. */
  [JOBS](call) {
    const latest = call.state.runs.find(({ id }) => id === Number(call.path.run_id))?.run_attempt;
    if (!latest || call.query.filter === 'all') return INSTALLATION_ROUTES[JOBS](call);
    return answerFrom(
      { jobs: call.state.jobs.filter(({ run_attempt = latest }) => run_attempt === latest) },
      JOBS,
      call,
    );
  },
};
