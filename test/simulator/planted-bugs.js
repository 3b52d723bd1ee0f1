// Bugs that the campaign must catch. `npm run campaign -- --planted` bundles the product with each in turn.
//
// Each edit is a file in `src`, a text that occurs once in it, and what replaces that text. `seed` is where the search
// begins. A change to the product can move it, and the campaign then prints the new one. `settings` are a
// user's choices under which nothing else covers for the bug.
const JOB_CHECK_ALONE = { SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '0', SCALE_DOWN_JOB_CHECK: 'true' };
/** A pool that is at its maximum has no room for a needless boot. */
const NO_MAXIMUM = { RUNNERS_MAXIMUM_COUNT: '-1' };

export const PLANTED_BUGS = {
  // Baking.
  'images-an-instance-that-was-stopped-in-mid-install': {
    edits: [['bake/plan.ts', 'isStopped && instance.isSealed', 'isStopped']],
    caughtBy: 'bake-misused',
    seed: 89,
  },
  'gives-a-new-image-no-trial': {
    edits: [['launch/images.ts', 'images.find(({ boots }) => isProven(boots))', 'images.at(0)']],
    caughtBy: 'bake-misused',
    seed: 89,
  },
  'launches-an-image-with-old-hooks': {
    edits: [
      ['launch/images.ts', 'recipe === settings.bakeRecipe', 'recipe.length > 0'],
      ['bake/plan.ts', 'image.recipe !== bakeRecipe ||', '!bakeRecipe ||'],
    ],
    caughtBy: 'bake-misused',
    seed: 168,
  },
  'keeps-the-snapshots-of-old-images': {
    edits: [['bake/parts.ts', '!hasImage(one.bake)', 'images.length === 0']],
    caughtBy: 'bake-leaked',
    seed: 58,
  },
  'keeps-the-images-of-a-pool-that-stopped-baking': {
    edits: [['bake/abandoned.ts', 'baking.includes(part.bake.environment) &&', 'baking.length >= 0 &&']],
    caughtBy: 'bake-leaked',
    seed: 10,
  },

  // No job is killed.
  'ignores-a-running-job': {
    edits: [['scale-down/job-check.ts', 'if (found) return {', 'if (false) return {']],
    caughtBy: 'job-killed',
    seed: 16,
  },
  'takes-a-failed-job-check-for-no-job': {
    edits: [['scale-down/job-check.ts', "withFailure(candidate, 'job-check-failed', found)", 'candidate']],
    settings: JOB_CHECK_ALONE,
    caughtBy: 'job-killed',
    seed: 32,
  },
  'reads-only-the-jobs-that-events-named': {
    edits: [['scale-down/job-check.ts', '?? scan?.running.get(instance.id) ', '']],
    settings: JOB_CHECK_ALONE,
    caughtBy: 'job-killed',
    seed: 19,
  },
  'checks-one-organisation-of-an-enterprise': {
    edits: [
      [
        'scale-down/running-jobs.ts',
        'mapConcurrently(reach.organizations,',
        'mapConcurrently(reach.organizations.slice(0, 1),',
      ],
    ],
    settings: JOB_CHECK_ALONE,
    caughtBy: 'job-killed',
    seed: 16,
  },
  'halves-the-window': {
    edits: [['idle-confirmation/window.ts', 'now - since >= windowMs', 'now - since >= windowMs / 2']],
    caughtBy: 'no-evidence',
    seed: 19,
  },
  'keeps-the-window-open-across-a-busy-reading': {
    edits: [
      [
        'scale-down/marks.ts',
        "foundWorking(decision) || !(isNotBusy(decision.reading) || decision.reading.state === 'unread')",
        'false',
      ],
    ],
    caughtBy: 'no-evidence',
    seed: 19,
  },
  'gives-a-hung-runner-no-grace': {
    edits: [['scale-down/plan.ts', 'windowMs = settings.hungGraceMs', 'windowMs = 1']],
    caughtBy: 'no-evidence',
    seed: 96,
  },
  'terminates-after-a-failed-deregistration': {
    edits: [['scale-down/remove.ts', 'if (failed(result)) {', 'if (false) {']],
    caughtBy: 'no-evidence',
    seed: 144,
  },
  'sweeps-another-deployment': {
    edits: [['fleet/tags.ts', '[TAG.environment]: environments,', '']],
    caughtBy: 'no-evidence',
    seed: 14,
  },

  // No job is stranded.
  'acknowledges-without-acquiring': {
    edits: [['scale-sets/listener.ts', 'if (offered.length > 0) await', 'if (false) await']],
    caughtBy: 'wait-too-long',
    seed: 258,
  },
  'keeps-failed-boots-for-25-hours': {
    edits: [
      ['scale-down/plan.ts', 'instance.launchedAt + settings.bootTimeMs', 'instance.launchedAt + 25 * 60 * MINUTE_MS'],
    ],
    caughtBy: 'wait-too-long',
    seed: 3,
  },
  'drops-the-dispatch-of-a-job-that-took-a-runner': {
    edits: [['scale-up/subject.ts', 'if (!hasRun ||', 'if (true ||']],
    caughtBy: 'wait-too-long',
    seed: 112,
  },
  'never-dispatches-a-stranded-job': {
    edits: [['reconcile/plan.ts', "return { reason: 'stranded' };", "return { reason: 'too-recent' };"]],
    caughtBy: 'wait-too-long',
    seed: 6,
  },
  'never-allows-a-trial': {
    edits: [['demand/breaker.ts', 'now >= nextTrialAt(tripped) ? 1 : 0', '0']],
    caughtBy: 'wait-too-long',
    seed: 2,
  },

  // No boot for a dead job.
  'trusts-a-dispatch-that-has-waited': {
    edits: [['scale-up/batch.ts', 'settings.checkWaitedJobs && hasWaited(dispatch, now)', 'false']],
    caughtBy: 'needless-boots',
    seed: 8,
  },
  'launches-for-a-job-that-has-a-runner-coming': {
    edits: [['scale-up/plan.ts', "whyUnnamed ? { is: 'uncovered' }", "true ? { is: 'uncovered' }"]],
    settings: NO_MAXIMUM,
    caughtBy: 'needless-boots',
    seed: 102,
  },
  'never-trips-the-breaker': {
    edits: [['demand/breaker.ts', 'if (!tripped) return [];', 'return [];']],
    caughtBy: 'needless-boots',
    seed: 17,
  },
  'forgets-the-claims-of-other-invocations': {
    edits: [['demand/slots.ts', 'Math.max(0, record.claimsMade - count.claimsMade)', '0']],
    caughtBy: 'over-maximum',
    seed: 121,
  },
  'overlooks-a-sets-booting-runners': {
    edits: [
      [
        'scale-up/scale-sets.ts',
        'shortfallOfSet(wants, supply)',
        'shortfallOfSet(wants, supply.filter(({ state }) => state !== "booting"))',
      ],
    ],
    caughtBy: 'needless-boots',
    seed: 17,
  },
};
