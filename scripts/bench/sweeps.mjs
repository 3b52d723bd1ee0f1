import { withStack } from './stack.mjs';

const HOUR_MS = 3_600_000;
/** So that one sweep removes the idle ones. */
const SINGLE_READING = { SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '0', SCALE_DOWN_JOB_CHECK: 'false' };
const TAGS = {
  'ghr:Application': 'github-action-runner',
  'ghr:environment': 'ci',
  'ghr:Type': 'Org',
  'ghr:Owner': 'acme',
};

/** Loads the bundle in a new process, and sweeps once. */
export const coldSweep = ({ size, idle, table, latency, bundle, execArgv }) =>
  withStack({ table, latency }, async ({ aws, github, startContainer }) => {
    for (let index = 0; index < size; index++) {
      const { id } = aws.addInstance({ tags: { ...TAGS }, launchedAt: Date.now() - HOUR_MS });
      github.addRunner('acme', { name: id, busy: index >= idle });
    }
    const { loadMs, invoke } = await startContainer({ settings: SINGLE_READING, bundle, execArgv });
    const { result, ms, cpuMs, peakMb } = await invoke('scaleDownHandler');
    if (result.evaluated !== size || result.terminated !== idle)
      throw new Error(`the sweep went wrong: ${JSON.stringify(result)}`);
    return {
      'load ms': loadMs,
      'sweep ms': ms,
      'both ms': loadMs + ms,
      'CPU ms': cpuMs,
      'peak MB': peakMb,
      'GitHub calls': github.calls.length,
      'AWS calls': aws.calls.length,
    };
  });
