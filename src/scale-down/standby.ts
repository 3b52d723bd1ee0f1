// A standby has no runner, so GitHub has no evidence about it. What makes its removal safe is the claim in the ledger.
import type { Instance } from '../fleet/instance.js';
import { cameOnline } from '../fleet/phase.js';
import { wasRead, type ObservedInstance } from '../fleet/reading.js';
import { isStuck, isWanted } from '../fleet/standby.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { claimStandbys } from '../ledger/standby-claims.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed } from '../runtime/failure.js';
import type { ScaleDownSettings } from '../settings/handlers.js';
import { terminate } from '../termination/terminate.js';
import { afterTermination, withFailure, type InstanceDecision, type SweepReason } from './decision.js';

export const isStandbyRemoval = ({ reason }: InstanceDecision): boolean =>
  reason === 'standby-released' || reason === 'standby-stuck' || reason === 'standby-never-started';

/** EC2 can accept a start, and then put the instance back to stopped, as when it cannot use the disk's key. */
export function reasonForStopped(observed: ObservedInstance, settings: ScaleDownSettings, now: number): SweepReason {
  const { instance, reading } = observed;
  const isDue = now - (instance.standby?.claim?.at ?? now) >= settings.bootTimeMs;
  if (!isDue || !wasRead(reading) || instance.state !== 'stopped' || cameOnline(observed)) return 'stopped';
  return settings.maxTerminations?.amount === 0 ? 'termination-cap' : 'standby-never-started';
}

/** The cap on terminations protects runners, so only a cap of 0, which stops every removal, holds for standbys. */
export function reasonForStandby(instance: Instance, settings: ScaleDownSettings, now: number): SweepReason {
  const stuck = isStuck(instance, settings.bootTimeMs, now);
  if (!stuck && isWanted(instance, now)) return instance.state === 'stopped' ? 'standby-ready' : 'standby-preparing';
  if (settings.maxTerminations?.amount === 0) return 'termination-cap';
  return stuck ? 'standby-stuck' : 'standby-released';
}

/** Terminates the candidates that it can claim, and returns each one's final decision. */
export async function removeStandbys(
  services: LedgerServices<'instances'>,
  environment: string,
  candidates: InstanceDecision[],
  deadline: Deadline,
): Promise<InstanceDecision[]> {
  if (candidates.length === 0) return [];
  const ids = candidates.map(({ instance }) => instance.id);
  // All sweeps claim under one name, so that the next one can retry a failed termination at once.
  const claimed = await claimStandbys(services, { environment, holder: 'scale-down' }, ids, ids.length, deadline);
  if (failed(claimed)) return candidates.map((one) => withFailure(one, 'standby-claims-unknown', claimed));

  const terminations = claimed.map((instanceId) => ({ instanceId, evidence: { kind: 'standby-claim' } as const }));
  const failures = await terminate(services, terminations, deadline);
  return candidates.map((decision) =>
    claimed.includes(decision.instance.id)
      ? afterTermination(decision, failures.get(decision.instance.id))
      : { ...decision, reason: 'standby-claimed' },
  );
}
