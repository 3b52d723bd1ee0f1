// One batch of dispatches: read it, count the demand, and launch what is missing.
import { BOOT_TEST } from '../demand/class.js';
import type { QueueEvent } from '../fleet/dispatch.js';
import { accountOf } from '../fleet/owner.js';
import { Launcher } from '../launch/launcher.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { Report } from '../report/decision.js';
import { SECOND_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { SCALE_UP_TIME } from '../runtime/time-budgets.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { createApply, SKIP_APPLY } from './apply.js';
import { readBatch, type Candidate } from './batch.js';
import { launchBootTest, type BootTestRequest, type BootTestResult } from './boot-test.js';
import { categoryOf, type DispatchDecision } from './decision.js';
import { answer, observe } from './observe.js';
import { planBatch, type Plan } from './plan.js';
import { markOverdue, recheck } from './rechecks.js';
import { createSetServer, splitBatch } from './scale-sets.js';
import type { Question, Snapshot } from './snapshot.js';

/** With less, a look-up would fail open for lack of time alone, and boot a runner for a dead job. */
const SHORTEST_CHECK_MS = 3 * SECOND_MS;

/** Only a direct invocation can ask for a boot test: a message on the queue cannot. */
export interface ScaleUpEvent extends QueueEvent {
  bootTest?: BootTestRequest;
}

/** Lambda's partial batch response: the messages that go back to the queue. */
export interface BatchResponse {
  batchItemFailures: { itemIdentifier: string }[];
  bootTest?: BootTestResult;
}

export function createScaleUp(
  services: LedgerServices<'instances' | 'parameters' | 'queues' | 'runners' | 'jobs' | 'scaleSets'>,
  settings: ScaleUpSettings,
): (event: ScaleUpEvent, deadline: Deadline) => Promise<Report<DispatchDecision, BatchResponse>> {
  const { clock } = services;
  const launcher = new Launcher(services, settings, 'scaleUp');
  const apply = settings.dryRun ? SKIP_APPLY : createApply(services, settings, launcher);
  const serveSets = createSetServer(services, settings, launcher);

  /** Plans again after each round of answers, because a job that has gone passes its slot and its runner on to the next. */
  async function planUntilAnswered(candidates: Candidate[], snapshot: Snapshot, deadline: Deadline): Promise<Plan> {
    for (;;) {
      const plan = planBatch(candidates, snapshot, settings, clock.now());
      if (plan.questions.length === 0) return plan;
      const isLate = snapshot.checks.size > 0 && deadline.remainingMs < SHORTEST_CHECK_MS;
      const open: Question[] = [];
      for (const question of plan.questions) {
        if (isLate && question.about === 'job') snapshot.checks.set(question.job.id, 'out-of-time');
        else open.push(question);
      }
      await answer(services, launcher, snapshot, open, deadline);
    }
  }

  async function serve(candidates: Candidate[], deadline: Deadline): Promise<DispatchDecision[]> {
    if (candidates.length === 0) return [];
    const planBy = SCALE_UP_TIME.plan(deadline);
    const readBy = SCALE_UP_TIME.instances(planBy);
    const snapshot = await observe(services, launcher, candidates, { readBy, launchBy: deadline });
    const applied = await apply.launch(await planUntilAnswered(candidates, snapshot, planBy), snapshot, deadline);

    // A trial that worked has raised the breaker's allowance, so those that waited for it are served again below.
    const trialWorked = applied.some(({ reason, instanceId }) => instanceId && categoryOf(reason) === 'launched');
    const again = applied.filter(({ waitsForTrial }) => waitsForTrial && trialWorked);
    const final = applied.filter((decision) => !again.includes(decision));

    const recheckBy = SCALE_UP_TIME.rechecks(deadline);
    const rechecked = await recheck(services, settings, final, snapshot, recheckBy, (gone) =>
      planUntilAnswered(gone, snapshot, recheckBy),
    );
    const decisions = rechecked.map((decision) => markOverdue(decision, settings, clock.now()));
    await apply.record(decisions, snapshot, deadline);
    const waited = candidates.filter((candidate) => again.some(({ dispatch }) => dispatch === candidate));
    return [...decisions, ...(await serve(waited, deadline))];
  }

  return async (event, deadline) => {
    if (event.bootTest && event.Records.length === 0) {
      const bootTest = await launchBootTest(services, settings, launcher, event.bootTest, deadline);
      const decisions = [{ messageId: BOOT_TEST, ...bootTest }];
      return { decisions, sideDecisions: launcher.takeDecisions(), result: { batchItemFailures: [], bootTest } };
    }
    const { ofSets, ofJobs } = splitBatch(event.Records);
    const batch = readBatch(ofJobs, settings, clock.now());
    for (const { job } of batch.candidates)
      if (job.installationId) services.runners.noteInstallation(accountOf(job.repository), job.installationId);
    const [served, sets] = await Promise.all([serve(batch.candidates, deadline), serveSets(ofSets, deadline)]);
    const decisions = [...batch.decisions, ...served];
    const kept = [...decisions.filter(apply.keeps).map(({ messageId }) => messageId), ...sets.kept];
    await apply.returnEarly(decisions, event.Records, deadline);
    return {
      decisions: [...decisions, ...sets.decisions].map((one) => ({
        waitedMs: one.dispatch && clock.now() - one.dispatch.firstSeenAt,
        ...one,
      })),
      sideDecisions: launcher.takeDecisions(),
      metrics: { DispatchesOverdue: decisions.filter(({ reason }) => reason === 'overdue').length },
      result: {
        batchItemFailures: kept.map((itemIdentifier) => ({ itemIdentifier })),
      },
    };
  };
}
