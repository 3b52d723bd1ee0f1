import { onTestFinished, vi } from 'vitest';
import { startFakeAccount } from '../support/fake-aws-account.js';
import { refusal, startFakeAws } from '../support/fake-aws.js';
import { startFakeGitHub } from '../support/fake-github.js';
import { runnerctl } from './runnerctl.js';

let account;

export const minutesAgo = (minutes) => Date.now() - minutes * 60_000;

/** A healthy, empty deployment on loopback, which the AWS SDK's default chain finds. */
export async function startDeployment() {
  const [aws, github] = await Promise.all([startFakeAws(), startFakeGitHub()]);
  account = await startFakeAccount();
  for (const [name, value] of Object.entries({ ...aws.environment, ...account.environment })) vi.stubEnv(name, value);
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await Promise.all([aws.close(), github.close(), account.close()]);
  });
  const installation = github.install('acme');
  github.addRepository('acme/api');
  aws.addParameter('/app/id', github.app.id);
  aws.addParameter('/app/key', github.app.keyBase64);
  aws.addParameter('/app/webhook-secret', 'webhook-secret-value');
  const settings = {
    ENVIRONMENT: 'ci',
    GHES_URL: github.url,
    PARAMETER_GITHUB_APP_ID_NAME: '/app/id',
    PARAMETER_GITHUB_APP_KEY_BASE64_NAME: '/app/key',
    SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300',
  };

  /** An hour-old instance. It has an idle runner unless `runner` is null, and a job if `working`. */
  function addInstance({ runner = {}, tags, working, ...fields } = {}) {
    const instance = aws.addInstance({
      launchedAt: minutesAgo(60),
      tags: {
        'ghr:Application': 'github-action-runner',
        'ghr:environment': 'ci',
        'ghr:Type': 'Org',
        'ghr:Owner': 'acme',
        ...tags,
      },
      ...fields,
    });
    if (runner) github.addRunner('acme', { name: instance.id, ...runner });
    const job = working && github.addJob('acme/api', { status: 'in_progress', runner_name: instance.id });
    return { id: instance.id, job: job && `acme/api#${job.id}` };
  }

  const run = (argv, changes, options) => runnerctl(argv, { environment: { ...settings, ...changes }, ...options });
  return { aws, account, github, installation, settings, addInstance, run };
}

/** Adds the function `ci-scale-down` to the deployment that was last started. `refuse` is `GetFunction` or `download`. */
export function deployFunction({ variables, handler = 'scaleDownHandler', refuse, ...fields }) {
  account.functions.length = 0;
  account.refusesDownloads = refuse === 'download';
  if (refuse === 'GetFunction') account.fault(refuse, refusal('AccessDeniedException', 'Denied', 403));
  return account.addFunction('ci-scale-down', handler, variables, fields);
}

/** EC2 answers each dry run with the error code that `refusals` has for its action, or else allows it. */
export function allowDryRuns(aws, refusals = {}) {
  aws.fault(
    ({ input }) => input.DryRun === 'true',
    ({ action }) => refusal(refusals[action] ?? 'DryRunOperation', 'dry run', refusals[action] ? 403 : 412),
  );
}
