// The examples in docs/library.md, run in a project that has installed the package.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { startDeployment } from '../cli/deployment.js';

const page = readFileSync(join(import.meta.dirname, '../../docs/library.md'), 'utf8');
/** Each example's first line is a comment with its file name. */
const examples = Object.fromEntries(
  Array.from(page.matchAll(/```js\n(.*?)```/gs), ([, code]) => [/^\/\/ (\S+)\n/.exec(code)[1], code]),
);
const bundleArguments = /^npx esbuild (.*)$/m.exec(page)[1].split(' ');
const esmBanner = /`--banner:js="(.*?)"`/.exec(page)[1];

/** `run(command, args, environment)` runs in the project, and `tool(name)` is the path of a build tool. */
export function testLibraryPage({ project, run, tool }) {
  const node = (args, environment) => run(process.execPath, args, environment);
  const evaluate = (script, environment) => node(['--input-type=module', '--eval', script], environment);

  beforeAll(() => {
    for (const [file, code] of Object.entries(examples)) writeFileSync(join(project, file), code);
  });

  it('has examples that compile, and each is run below', async () => {
    const files = Object.keys(examples);
    expect(files).toEqual(['sweep.mjs', 'mocked.test.mjs', 'own-scale-down.mjs', 'function.mjs', 'fleet.test.mjs']);
    const flags = ['--strict', '--module', 'nodenext', '--types', 'node', '--checkJs', '--noEmit', '--skipLibCheck'];
    await run(tool('tsc'), [...flags, ...files]);
  });

  it('runs sweep.mjs', async () => {
    const { addInstance, settings } = await startDeployment();
    const { id } = addInstance({ runner: { busy: true } });
    const { stdout } = await node(['sweep.mjs'], settings);
    expect(stdout).toContain(`\n${id} is working\n0 of 1 would be terminated\n`);
  });

  it.each(['mocked.test.mjs', 'fleet.test.mjs'])('passes %s', async (file) => {
    expect((await node(['--test', '--test-reporter=tap', file])).stdout).toContain('\n# pass 1\n');
  });

  it('runs own-scale-down.mjs', async () => {
    const { aws, addInstance } = await startDeployment();
    const tags = { 'ghr:idle_detected_at': new Date(Date.now() - 301_000).toISOString() };
    const [due, busy, fresh] = [addInstance({ tags }), addInstance({ tags }), addInstance()];
    const runners = [due, busy, fresh].map(({ id }) => ({ instanceId: id, busy: id === busy.id }));
    const script = `await (await import('./own-scale-down.mjs')).scaleDown(${JSON.stringify(runners)}, console.log)`;
    expect((await evaluate(script)).stdout).toBe(`${due.id}\n`);
    expect(aws.instances.map((instance) => 'ghr:idle_detected_at' in instance.tags)).toEqual([true, false, true]);
  });

  it.each([
    ['dist/index.cjs', []],
    ['dist/index.mjs', ['--format=esm', `--banner:js=${esmBanner}`, '--outfile=dist/index.mjs']],
  ])('bundles function.mjs as %s, which reads settings.env and can trace', async (bundle, flags) => {
    const { stderr } = await run(tool('esbuild'), [...bundleArguments, ...flags]);
    expect(stderr).not.toContain('WARNING');
    writeFileSync(join(project, 'dist/settings.env'), 'SCALE_DOWN_JOB_CHECK=false\nENVIRONMENT=ci\n');

    const { addInstance, settings } = await startDeployment();
    addInstance();
    const daemon = createSocket('udp4');
    onTestFinished(() => daemon.close());
    await once(daemon.bind(0, '127.0.0.1'), 'listening');
    const segment = once(daemon, 'message');
    const script = `await (await import('./${bundle}')).handler({}, { getRemainingTimeInMillis: () => 60000 })`;
    const { stdout } = await evaluate(script, {
      ...settings,
      ENVIRONMENT: '',
      SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '0',
      POWERTOOLS_TRACE_ENABLED: 'true',
      AWS_EXECUTION_ENV: 'AWS_Lambda_nodejs24.x',
      LAMBDA_TASK_ROOT: project,
      AWS_XRAY_DAEMON_ADDRESS: `127.0.0.1:${daemon.address().port}`,
      _X_AMZN_TRACE_ID: 'Root=1-67c0ffee-0123456789abcdef01234567;Parent=0123456789abcdef;Sampled=1',
    });
    expect(stdout).toContain('\nterminated 1\n');
    expect(String((await segment)[0])).toContain('1-67c0ffee-0123456789abcdef01234567');
  });
}
