// GitHub may refuse a release of the runner 30 days after its successor, and from then on every boot fails.
import type { Instance } from '../../fleet/instance.js';
import { ownerKey, type Owner } from '../../fleet/owner.js';
import { instanceIdsIn } from '../../fleet/runner.js';
import { listRunnerVersions, offeredVersion } from '../../github/runner-versions.js';
import { groupBy, uniqueBy } from '../../runtime/collections.js';
import { decodeCheck } from '../../runner-release/stored-release.js';
import { DAY_MS } from '../../runtime/clock.js';
import { parseIsoTime } from '../../runtime/iso-time.js';
import { attempt, failed } from '../../runtime/failure.js';
import { counted } from '../format.js';
import { checkEach, inAMinute, only, type Examination } from './examination.js';
import { findingsOf, type Finding } from './finding.js';
import type { WorkingApp } from './github.js';

const { ok, warn, fail, skip } = findingsOf('release');

/** With repository runners there can be hundreds of owners, and a few show which release the images have. */
const MAX_OWNERS = 10;
const RISK = 'GitHub may refuse a release 30 days after its successor';

const isOlder = (version: string, other: string) => version.localeCompare(other, 'en', { numeric: true }) < 0;

/** Checks the release that our module keeps in SSM, which is the one that new instances install. */
export function checkStoredRelease({ aws, handlers }: Examination): Promise<Finding[]> {
  return checkEach(only(handlers, 'runnerReleaseHandler'), async ({ settings: { releaseParameter } }) => {
    const values = await attempt(aws.parameters.read([releaseParameter], inAMinute()));
    if (failed(values))
      return [skip('the release for new instances is not known', `Make ${releaseParameter} readable.`)];
    const check = decodeCheck(values[0]);
    const readTheLog = "The function's log says why it cannot read GitHub's releases.";
    if (!check) {
      const fix = "After a first apply, wait two minutes. If it stays empty, the function's log says why.";
      return [fail(`${releaseParameter} holds no release, so no instance can install the runner`, fix)];
    }
    const { version, latest, checkedAt } = check;
    if (aws.clock.now() - (parseIsoTime(checkedAt) ?? 0) > DAY_MS) {
      return [
        warn(`new instances get release ${version}, which was last checked at ${checkedAt}; ${RISK}`, readTheLog),
      ];
    }
    return isOlder(version, latest)
      ? [
          warn(
            `new instances get release ${version}, but ${latest} is out; ${RISK}`,
            'Raise or remove runner_release.version.',
          ),
        ]
      : [ok(`new instances get release ${version}, which is the latest`)];
  });
}

/** Compares the releases that the fleet's runners report with the one that GitHub offers. */
export async function checkRunnerVersions(
  { services: { github } }: WorkingApp,
  instances: Instance[],
): Promise<Finding[]> {
  const ids = new Set(instances.map(({ id }) => id));
  const known = instances.flatMap(({ owner }) => owner ?? []);
  const owners = uniqueBy(known, ownerKey).slice(0, MAX_OWNERS);
  const versions: string[] = [];
  let readable: Owner | undefined;
  for (const owner of owners) {
    const runners = await attempt(listRunnerVersions(github, owner, inAMinute()));
    if (failed(runners)) continue;
    readable = owner;
    const ours = runners.filter(({ name }) => instanceIdsIn(name).some((id) => ids.has(id)));
    versions.push(...ours.flatMap(({ version }) => version || []));
  }
  if (!readable || versions.length === 0)
    return [skip('no runner of the fleet reports its release', 'Run this again while a runner is up.')];

  const offered = await attempt(offeredVersion(github, readable, inAMinute()));
  if (!offered || failed(offered)) {
    const fix = `Compare ${[...new Set(versions)].join(', ')} with the releases of actions/runner.`;
    return [skip(`GitHub did not say which release it offers${failed(offered) ? `: ${offered.message}` : ''}`, fix)];
  }
  return [...groupBy(versions, (version) => version)].map(([version, same]) =>
    isOlder(version, offered)
      ? warn(
          `release ${version} is on ${counted(same.length, 'runner')}, but ${offered} is out; ${RISK}`,
          'Update the runner in the image or the boot script, and replace the instances that stay up.',
        )
      : ok(`release ${version} is current, on ${counted(same.length, 'runner')}`),
  );
}
