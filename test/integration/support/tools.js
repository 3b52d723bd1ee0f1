import { execFile } from 'node:child_process';
import { join } from 'node:path';

export const REPOSITORY = join(import.meta.dirname, '../../..');
export const TOOLS = join(REPOSITORY, '.tools/integration');
export const REGION = 'eu-west-1';

const CLOSED_PORT = 'http://127.0.0.1:9';

/** Built from nothing, so that no real credential is inherited. Whatever is not for loopback meets a closed port. */
export const SEALED_ENVIRONMENT = {
  PATH: `${join(TOOLS, 'bin')}:/usr/bin:/bin`,
  AWS_ACCESS_KEY_ID: 'testing',
  AWS_SECRET_ACCESS_KEY: 'testing',
  AWS_REGION: REGION,
  AWS_ENDPOINT_URL: CLOSED_PORT,
  AWS_EC2_METADATA_DISABLED: 'true',
  DOCKER_HOST: CLOSED_PORT.replace('http', 'tcp'),
  HTTP_PROXY: CLOSED_PORT,
  HTTPS_PROXY: CLOSED_PORT,
  NO_PROXY: '127.0.0.1',
};

/** Runs an installed program to its end. A failure is a result, with the program's own words in `output`. */
export function runTool(name, args, { cwd = REPOSITORY, env } = {}) {
  const options = { cwd, env: { ...SEALED_ENVIRONMENT, ...env }, maxBuffer: 64 * 2 ** 20 };
  return new Promise((resolve) => {
    execFile(join(TOOLS, 'bin', name), args, options, (error, stdout, stderr) =>
      resolve({ passed: !error, stdout, output: stdout + (error?.message ?? stderr) }),
    );
  });
}
