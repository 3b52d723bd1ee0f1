import type { LedgerServices } from '../ledger/ledger.js';
import { orphanTags, type Tags } from '../fleet/tags.js';
import type { Decision } from '../report/decision.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, tolerate, type Failure } from '../runtime/failure.js';
import { retry, type RetryPolicy } from '../runtime/retry.js';
import { LAUNCH_TIME } from '../runtime/time-budgets.js';
import type { LaunchSettings } from '../settings/handlers.js';
import type { Registrar } from './registrar.js';
import type { LauncherReason } from './result.js';

/** For some seconds EC2 may not know a new instance, nor the tags that our right to touch it depends on. */
const UNTIL_VISIBLE: RetryPolicy = { attempts: 9, when: ({ kind }) => kind === 'not-found' || kind === 'denied' };

export interface Enrolment {
  services: LedgerServices<'instances' | 'parameters'>;
  settings: LaunchSettings;
  registrar: Registrar;
  /** The stock role of the warm pool may not terminate. */
  mayTerminate: boolean;
  /** Told of each instance whose launch is undone, and of what became of the standbys. */
  onDecision: (decision: Decision<LauncherReason>) => void;
}

/** Gives a new instance its registration and token, or undoes all three. Returns the failure, if it failed. */
export async function enrol(
  enrolment: Enrolment,
  instanceId: string,
  tags: Tags,
  deadline: Deadline,
): Promise<Failure | undefined> {
  const { services, settings, registrar } = enrolment;
  const workDeadline = LAUNCH_TIME.enrol(deadline);
  const registration = await attempt(registrar.register(instanceId, workDeadline));
  if (failed(registration)) {
    await Promise.all([deregister(enrolment, instanceId, deadline), discard(enrolment, instanceId, deadline)]);
    return registration;
  }

  const parameterTags = { ...settings.parameterTags, InstanceId: instanceId };
  const stored = await attempt(
    services.parameters
      .createSecret(`${settings.tokenPath}/${instanceId}`, registration.secret, parameterTags, workDeadline)
      // The name holds a new instance's id, so it is our own write, whose reply was lost.
      .catch(tolerate('conflict')),
  );
  if (failed(stored)) {
    const withdrawn = await deregister(enrolment, instanceId, LAUNCH_TIME.deregistration(deadline));
    // With a registration, and perhaps a token, it could take a job. Scale-down will judge it on evidence.
    if (withdrawn || stored.kind !== 'unavailable') await discard(enrolment, instanceId, deadline);
    return stored;
  }

  // Only now, because the dispatch tag says that this dispatch has its runner. The runner works without the tags.
  const allTags = { ...registration.tags, ...tags };
  if (Object.keys(allTags).length === 0) return undefined;
  const tagged = await untilVisible(services, workDeadline, () =>
    services.instances.tag([instanceId], allTags, workDeadline),
  );
  if (failed(tagged)) services.log.warn(`could not tag ${instanceId}`, { instanceId, error: tagged.message });
  return undefined;
}

const untilVisible = ({ clock }: Enrolment['services'], deadline: Deadline, call: () => Promise<void>) =>
  attempt(retry(clock, deadline, UNTIL_VISIBLE, call));

async function deregister(
  { services, registrar }: Enrolment,
  instanceId: string,
  deadline: Deadline,
): Promise<boolean> {
  const result = await attempt(registrar.deregister(instanceId, deadline));
  if (failed(result)) services.log.warn(`could not deregister ${instanceId}`, { instanceId, error: result.message });
  return !failed(result);
}

/** Ends an instance that has no token, or else flags it for scale-down. Says whether it has ended. */
export async function discard(
  { services, mayTerminate, onDecision }: Pick<Enrolment, 'services' | 'mayTerminate' | 'onDecision'>,
  instanceId: string,
  deadline: Deadline,
): Promise<boolean> {
  const { instances } = services;
  const decision = { reason: 'launch-undone', instanceId } as const;
  if (
    mayTerminate &&
    !failed(await untilVisible(services, deadline, () => instances.terminate([instanceId], deadline)))
  ) {
    const end = { at: services.clock.now(), by: 'launcher', reason: decision.reason } as const;
    await services.ledger.update('instance', instanceId, (record) => record && { ...record, end }, deadline);
    onDecision({ ...decision, level: 'info', message: `terminated ${instanceId}: its launch failed` });
    return true;
  }
  const flagged = !failed(
    await untilVisible(services, deadline, () => instances.tag([instanceId], orphanTags(), deadline)),
  );
  const message = `left ${instanceId} for scale-down: its launch failed`;
  onDecision({ ...decision, level: 'warn', message, details: { flagged } });
  return false;
}
