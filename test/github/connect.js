import { Octokit } from '@octokit/rest';
import { onTestFinished } from 'vitest';
import { GitHubClient } from '../../src/github/client.js';
import { githubApp, githubJobs, githubRunners } from '../../src/github/ports.js';
import { Deadline } from '../../src/runtime/deadline.js';
import { parseSettings } from '../../src/settings/parse.js';
import { github as githubVariables } from '../../src/settings/variables.js';
import { createFakeClock } from '../support/fake-clock.js';
import { startFakeGitHub } from '../support/fake-github.js';

export const ORG = { type: 'Org', name: 'acme' };
export const REPO = { type: 'Repo', name: 'acme/api' };
export const MINT = 'POST /app/installations/{installation_id}/access_tokens';
export const LIST = 'GET /orgs/{org}/actions/runners';

const silent = { debug() {}, info() {}, warn() {}, error() {} };

/** A fake GitHub with the App installed on `acme`, and `connect`, which gives the real ports to it. */
export async function setUp() {
  const clock = createFakeClock();
  const github = await startFakeGitHub({ clock });
  onTestFinished(() => github.close());
  const installation = github.install('acme');
  github.addRepository('acme/api');
  const stored = { '/id': String(github.app.id), '/key': github.app.keyBase64 };
  const parameters = { read: async (names) => names.map((name) => stored[name]) };

  function connect(environment = {}, { fetch, random = () => 0 } = {}) {
    const defaults = {
      PARAMETER_GITHUB_APP_ID_NAME: '/id',
      PARAMETER_GITHUB_APP_KEY_BASE64_NAME: '/key',
      GHES_URL: github.url,
    };
    const settings = parseSettings({ ...defaults, ...environment }, githubVariables);
    const octokit = new Octokit({ log: silent, request: { fetch } });
    const client = new GitHubClient(octokit, parameters, settings, { clock, random });
    return { client, runners: githubRunners(client), jobs: githubJobs(client), app: githubApp(client) };
  }
  const within = (ms = 60_000) => new Deadline(clock, ms);
  return { clock, github, installation, stored, parameters, connect, within };
}
