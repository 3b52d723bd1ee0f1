// Checks each pool that is a scale set: that something listens to it, and that GitHub lets us have it.
import { scaleSetOf } from '../../fleet/pools.js';
import { describeScaleSet, type ScaleSetSpec } from '../../fleet/scale-set.js';
import { mapConcurrently } from '../../runtime/collections.js';
import { attempt, failed } from '../../runtime/failure.js';
import { connectAll } from '../../wiring/connect.js';
import { SILENT_RUNTIME } from '../deployment/deployment.js';
import { readScaleSet } from '../fleet/scale-set.js';
import { counted } from '../format.js';
import { inAMinute, only, type Examination, type ValidHandler } from './examination.js';
import { findingsOf, REAPPLY, type Finding } from './finding.js';

const { ok, warn, fail } = findingsOf('scale-set');

export async function checkScaleSets(examination: Examination): Promise<Finding[]> {
  const { deployment, handlers, routes } = examination;
  const pools = routes.filter(({ scaleSet }) => scaleSet);
  const [listener] = only(handlers, 'scaleSetHandler');
  if (!listener) {
    const problem = (key: string) => fail(`no function runs scaleSetHandler, so ${key} gets no jobs`, REAPPLY);
    return deployment.isWhole ? pools.map(({ key }) => problem(key)) : [];
  }

  const findings = await mapConcurrently(pools, async (pool) => {
    const unaware = only(handlers, 'adjustPool').filter(
      ({ settings }) =>
        settings.environment === pool.environment &&
        !settings.pools?.some(({ scaleSet, environment }) => scaleSet && environment === pool.environment),
    );
    return [
      await checkSet(examination, listener, scaleSetOf(pool, listener.settings)!),
      ...unaware.map(() =>
        fail(
          `the warm pool of ${pool.key} registers its runners outside the set`,
          "Give it the pool's entry in RUNNER_POOLS.",
        ),
      ),
    ];
  });
  return findings.flat();
}

async function checkSet(
  { clients, sources }: Examination,
  { settings }: ValidHandler<'scaleSetHandler'>,
  spec: ScaleSetSpec,
): Promise<Finding> {
  const set = `the scale set ${describeScaleSet(spec)}`;
  const found = await attempt(connectAll(clients, SILENT_RUNTIME, settings).scaleSets.find(spec, inAMinute()));
  if (failed(found)) {
    const fixes: Partial<Record<typeof found.kind, string>> = {
      rejected: "Create the runner group on GitHub, or correct the pool's runner_group.",
      denied: `Check that the App, or for an enterprise the token, may manage the runners of ${spec.owner.name}.`,
    };
    return fail(`${set}: ${found.message}`, fixes[found.kind] ?? 'Check GHES_URL and the network, then try again.');
  }
  if (!found) return warn(`${set} does not exist yet`, 'The listener makes it on its next run, within a minute.');

  const { problem } = await readScaleSet(sources, spec);
  if (!problem) return ok(`${set} has ${counted(found.count ?? 0, 'job')} waiting`);
  const fix =
    problem.reason === 'session-taken'
      ? 'If this lasts for more than a few minutes, stop the other listener, or give the pool a set of another name.'
      : "Read the listener's log.";
  return warn(`${set}: ${problem.text}`, fix);
}
