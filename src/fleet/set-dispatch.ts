// The message in which a scale set's listener tells scale-up that jobs wait. `dispatch.ts` has the message for one job.
import * as v from 'valibot';
import { wholeNumber } from '../runtime/schemas.js';

const dispatchSchema = v.object({
  scaleSet: v.object({ id: wholeNumber, name: v.string(), owner: v.string() }),
  count: wholeNumber,
  jobs: v.array(v.object({ key: v.string(), repository: v.string(), runId: wholeNumber, assignedAt: v.number() })),
  /** Jobs have been waiting without a break since then. */
  waitingSince: v.number(),
  at: v.number(),
});

/** The listener's message to scale-up: what it knew of the waiting jobs at the time `at`. */
export type SetDispatch = v.InferOutput<typeof dispatchSchema>;

/** Undefined for any other message. */
export function parseSetDispatch(body: string): SetDispatch | undefined {
  const parsed = body.includes('"scaleSet"') && v.safeParse(v.pipe(v.string(), v.parseJson(), dispatchSchema), body);
  return parsed && parsed.success ? parsed.output : undefined;
}
