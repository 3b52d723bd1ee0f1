// Keeps instances ready, so that a job need not wait for a boot: idle runners, and standbys that have stopped.
import * as v from 'valibot';
import { Launcher, type LaunchServices } from '../launch/launcher.js';
import type { Report } from '../report/decision.js';
import type { Deadline } from '../runtime/deadline.js';
import type { WarmPoolSettings } from '../settings/handlers.js';
import { integer, oneOf } from '../settings/values.js';
import { countStandbys, describeStandby, type OwnedPlace } from './report.js';
import { keepRunners } from './runners.js';
import { keepStandbys } from './standbys.js';

const eventSchema = v.object({
  poolSize: integer(0, 10_000),
  standbySize: v.nullish(integer(0, 1000)),
  type: v.nullish(oneOf('ec2')),
});

export interface PoolEvent {
  poolSize: number;
  /** Default 0. More needs `ENABLE_STANDBY`. */
  standbySize?: number;
  type?: 'ec2';
}

export function createWarmPool(
  services: LaunchServices,
  settings: WarmPoolSettings,
): (event: PoolEvent, deadline: Deadline) => Promise<Report<OwnedPlace>> {
  const launcher = new Launcher(services, { ...settings, scope: settings.owner }, 'warmPool');

  return async (event, deadline) => {
    const parsed = v.safeParse(eventSchema, event);
    if (!parsed.success) {
      const [issue] = parsed.issues;
      return { decisions: [], failure: `invalid pool event: ${v.getDotPath(issue) ?? 'event'}: ${issue.message}` };
    }
    const standbySize = parsed.output.standbySize ?? 0;
    const [runners, standbys] = await Promise.all([
      keepRunners(services, settings, launcher, parsed.output.poolSize, deadline),
      settings.standby ? keepStandbys(services, settings, launcher, standbySize, deadline) : undefined,
    ]);
    const standbyFailure = !standbys && standbySize > 0 ? 'standbySize needs ENABLE_STANDBY' : standbys?.failure;
    const aboutStandbys = standbys?.decisions.map((decision) => describeStandby(decision, !settings.dryRun)) ?? [];
    return {
      decisions: runners.decisions,
      sideDecisions: [...(runners.sideDecisions ?? []), ...aboutStandbys],
      metrics: standbys && countStandbys(standbys.decisions),
      failure: [runners.failure, standbyFailure].filter(Boolean).join('; ') || undefined,
    };
  };
}
