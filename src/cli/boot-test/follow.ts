// Watches a boot test's instance until it has passed every stage, or has failed one. It only reads.
import { hasEnded, type Instance } from '../../fleet/instance.js';
import type { Services } from '../../fleet/ports.js';
import { UNREAD } from '../../fleet/reading.js';
import { decodeTags } from '../../fleet/tags.js';
import { lookUpRunner } from '../../observe/runner-lookup.js';
import { SECOND_MS } from '../../runtime/clock.js';
import { Deadline } from '../../runtime/deadline.js';
import { attempt, failed, type Failure } from '../../runtime/failure.js';
import { nameGuesser } from '../../scale-down/runner-names.js';
import { outcomeOf, STAGES, type Outcome, type Sighting, type Stage } from './stages.js';

const POLL_MS = 5 * SECOND_MS;
const LOOK_MS = 60 * SECOND_MS;

export interface BootTest {
  instanceId: string;
  runnerNamePrefix: string;
  bootTimeMs: number;
  /** When to stop waiting. */
  until: number;
  hasToken(): Promise<boolean>;
  onWait(stage: Stage): void;
}

export interface StageResult {
  stage: Stage;
  at: number;
  /** Undefined if the wait ended first. */
  outcome: Outcome | undefined;
  /** As it was last seen. Undefined if EC2 never showed it. */
  instance: Instance | undefined;
  /** Why the last look was incomplete, if it was. */
  unread?: Failure;
}

export async function* follow(
  services: Services<'instances' | 'runners'>,
  test: BootTest,
): AsyncGenerator<StageResult> {
  const { clock } = services;
  let latest: Sighting | undefined;
  let unread: Failure | undefined;

  async function look(): Promise<void> {
    const deadline = new Deadline(clock, LOOK_MS);
    const listed = await attempt(services.instances.describe({ ids: [test.instanceId] }, deadline));
    unread = failed(listed) ? listed : undefined;
    if (failed(listed) || !listed[0]) return;
    // An instance that has ended may have lost its tags.
    const tags = { ...(hasEnded(listed[0]) && latest?.instance.tags), ...listed[0].tags };
    const instance = { ...listed[0], ...decodeTags(tags), tags };
    const names = { ...UNREAD, otherNames: nameGuesser([], test.runnerNamePrefix)(instance) };
    const reading = await lookUpRunner(services.runners, { instance, reading: names }, deadline);
    // The token is read after the runner, so that one that is still there cannot be older news than the runner's start.
    const token = latest?.hasToken === false ? false : await attempt(test.hasToken());
    unread = reading.failure;
    latest = { at: clock.now(), instance, reading, hasToken: failed(token) ? undefined : token };
  }

  await look();
  for (const stage of STAGES) {
    const judge = () => latest && outcomeOf(stage, latest, test.bootTimeMs);
    while (!judge() && clock.now() < test.until) {
      test.onWait(stage);
      await clock.sleep(Math.min(POLL_MS, test.until - clock.now()));
      await look();
    }
    const outcome = judge();
    yield { stage, at: clock.now(), outcome, instance: latest?.instance, unread };
    if (!outcome || outcome.level === 'fail') return;
  }
}
