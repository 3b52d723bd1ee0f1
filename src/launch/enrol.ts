import type { LedgerServices } from '../ledger/ledger.js';
import { failedReading } from '../fleet/reading.js';
import type { Runner } from '../fleet/runner.js';
import { orphanTags, type Tags } from '../fleet/tags.js';
import type { Decision } from '../report/decision.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, tolerate, type Failure } from '../runtime/failure.js';
import { retry, type RetryPolicy } from '../runtime/retry.js';
import { LAUNCH_TIME } from '../runtime/time-budgets.js';
import type { LaunchSettings } from '../settings/handlers.js';
import { objectionTo, terminate, type Evidence } from '../termination/terminate.js';
import type { Registrar } from './registrar.js';
import type { LauncherReason } from './result.js';

/** For some seconds EC2 may not know a new instance, nor the tags that our right to touch it depends on. */
const UNTIL_VISIBLE: RetryPolicy = { attempts: 9, when: ({ kind }) => kind === 'not-found' || kind === 'denied' };

export const NO_TOKEN: Evidence = { kind: 'no-token' };

export interface Enrolment {
  services: LedgerServices<'instances' | 'parameters'>;
  settings: LaunchSettings;
  registrar: Registrar;
  /** The stock role of the warm pool may not terminate. */
  mayTerminate: boolean;
  /** Told of each instance whose launch is undone, and of what became of the standbys. */
  onDecision: (decision: Decision<LauncherReason>) => void;
}

/** Gives a new instance its registration and token, or else deregisters and discards it. Returns the failure, if it failed. */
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
    await undo(enrolment, instanceId, { mayHaveToken: false }, deadline);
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
    await undo(enrolment, instanceId, { mayHaveToken: stored.inDoubt }, deadline);
    return stored;
  }

  // Only now, because the dispatch tag says that this dispatch has its runner. The runner works without the tags.
  const allTags = Object.assign({}, registration.tags, tags);
  if (Object.keys(allTags).length === 0) return undefined;
  const tagged = await untilVisible(services, workDeadline, () =>
    services.instances.tag([instanceId], allTags, workDeadline),
  );
  if (failed(tagged)) services.log.warn(`could not tag ${instanceId}`, { instanceId, error: tagged.message });
  return undefined;
}

const untilVisible = ({ clock }: Enrolment['services'], deadline: Deadline, call: () => Promise<void>) =>
  attempt(retry(clock, deadline, UNTIL_VISIBLE, call));

async function undo(
  enrolment: Enrolment,
  instanceId: string,
  { mayHaveToken }: { mayHaveToken: boolean },
  deadline: Deadline,
): Promise<void> {
  const { services, registrar } = enrolment;
  // A runner that has connected did get its token. It may have a job that GitHub does not show yet.
  const spare = (runner: Runner) => mayHaveToken && !runner.neverConnected;
  const result = await attempt(registrar.deregister(instanceId, LAUNCH_TIME.deregistration(deadline), spare));
  if (failed(result)) services.log.warn(`could not deregister ${instanceId}`, { instanceId, error: result.message });
  const deregistration = failed(result) ? { reading: failedReading(result), deleted: [] } : result;
  const evidence: Evidence = mayHaveToken
    ? { kind: 'deregistered', ...deregistration }
    : { kind: 'no-token', deletion: failed(result) ? result : undefined };
  await discard(enrolment, instanceId, evidence, deadline);
}

/** Ends an instance whose launch has failed, or else leaves it for scale-down. Says whether it has ended. */
export async function discard(
  { services, mayTerminate, onDecision }: Pick<Enrolment, 'services' | 'mayTerminate' | 'onDecision'>,
  instanceId: string,
  evidence: Evidence,
  deadline: Deadline,
): Promise<boolean> {
  const { instances } = services;
  const decision = { reason: 'launch-undone', instanceId } as const;
  const objection = objectionTo(evidence);
  if (objection) {
    // It is not flagged as an orphan, because it may be booting well, and then needs its whole boot time.
    const message = `left ${instanceId} for scale-down: its launch failed, but it may get a job`;
    onDecision({ ...decision, level: 'warn', message, details: { flagged: false, objection } });
    return false;
  }

  async function terminateOrThrow(): Promise<void> {
    const failure = (await terminate(services, [{ instanceId, evidence }], deadline)).get(instanceId);
    if (failure) throw failure;
  }
  if (mayTerminate && !failed(await untilVisible(services, deadline, terminateOrThrow))) {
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
