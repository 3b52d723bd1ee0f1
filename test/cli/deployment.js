import { createServer } from 'node:http';
import { once } from 'node:events';
import { strToU8, zipSync } from 'fflate';
import { onTestFinished, vi } from 'vitest';
import { startFakeAws } from '../support/fake-aws.js';
import { startFakeGitHub } from '../support/fake-github.js';
import { runnerctl } from './runnerctl.js';

export const minutesAgo = (minutes) => Date.now() - minutes * 60_000;

/** A healthy, empty deployment on loopback, which the AWS SDK's default chain finds. */
export async function startDeployment() {
  const [aws, github] = await Promise.all([startFakeAws(), startFakeGitHub()]);
  for (const [name, value] of Object.entries(aws.environment)) vi.stubEnv(name, value);
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await Promise.all([aws.close(), github.close()]);
  });
  const installation = github.install('acme');
  github.addRepository('acme/api');
  aws.addParameter('/app/id', github.app.id);
  aws.addParameter('/app/key', github.app.keyBase64);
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
  return { aws, github, installation, settings, addInstance, run };
}

/** Lambda's API with one function, `ci-scale-down`. `refuse` is `GetFunction` or `download`. */
export async function deployFunction({ variables, files, handler = 'scaleDownHandler', refuse, environmentError }) {
  const contents = { 'index.js': '', 'package.json': '{"name":"ec2-runner-control-plane"}', ...files };
  const zip = zipSync(Object.fromEntries(Object.entries(contents).map(([name, text]) => [name, strToU8(text)])));
  const Configuration = {
    Handler: `index.${handler}`,
    Role: 'arn:aws:iam::123456789012:role/ci-scale-down',
    Environment: environmentError ? { Error: { Message: environmentError } } : { Variables: variables },
  };
  const server = createServer(({ url: path }, response) => {
    const fail = (status, type) => response.writeHead(status, { 'x-amzn-errortype': type }).end('{}');
    if (path.startsWith('/code')) return refuse === 'download' ? fail(403, '') : response.end(zip);
    if (!path.includes('ci-scale-down')) return fail(404, 'ResourceNotFoundException');
    if (path.endsWith('/configuration')) return response.end(JSON.stringify(Configuration));
    if (refuse === 'GetFunction') return fail(403, 'AccessDeniedException');
    return response.end(JSON.stringify({ Configuration, Code: { Location: `${url}/code?signature=secret` } }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  vi.stubEnv('AWS_ENDPOINT_URL_LAMBDA', url);
  onTestFinished(() => server.close().closeAllConnections());
}
