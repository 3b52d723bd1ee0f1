// The `ec2-runner-control-plane/idle-confirmation` entry point: the idle window for someone else's scale-down.
// It uses the same rule and the same EC2 adapter as ours, and must load neither Octokit nor Powertools.
import type { EC2Client } from '@aws-sdk/client-ec2';
import { ec2Instances } from './aws/ec2.js';
import { idleTag } from './fleet/tags.js';
import { systemClock } from './runtime/clock.js';
import { Deadline } from './runtime/deadline.js';
import { assertWindow, checkIdleWindow, IDLE_TAG, toMilliseconds } from './idle-confirmation/rule.js';
import { clearSpanTag } from './idle-confirmation/span-tags.js';

export { checkIdleWindow, IDLE_TAG, type IdleWindow, type IdleWindowInput } from './idle-confirmation/rule.js';

/** Each operation rejects after this long, including its retries. */
const TIMEOUT_MS = 20_000;

const instancesOf = (ec2: EC2Client) => ec2Instances(ec2, systemClock);
const newDeadline = () => new Deadline(systemClock, TIMEOUT_MS);

/** Reads the instance's idle tag and launch time. Resolves to undefined if EC2 does not know the instance. */
export async function readIdleTag(
  ec2: EC2Client,
  instanceId: string,
): Promise<{ tag: string | undefined; launchTime: Date } | undefined> {
  const [instance] = await instancesOf(ec2).describe({ ids: [instanceId] }, newDeadline());
  return instance && { tag: instance.tags[IDLE_TAG], launchTime: new Date(instance.launchedAt) };
}

/** Starts the window, by writing the time into the instance's idle tag. */
export async function setIdleTag(ec2: EC2Client, instanceId: string, now: Date | number = Date.now()): Promise<void> {
  await instancesOf(ec2).tag([instanceId], idleTag(toMilliseconds('now', now)), newDeadline());
}

/** Removes the idle tag. If EC2 refuses, it overwrites the tag with a value that is not a time, which has the same effect. */
export async function clearIdleTag(ec2: EC2Client, instanceId: string): Promise<void> {
  const failure = (await clearSpanTag(instancesOf(ec2), IDLE_TAG, [instanceId], newDeadline())).get(instanceId);
  if (failure && failure.kind !== 'not-found') throw failure;
}

export interface IdleReading {
  /** What GitHub has just said of the instance's runner. Pass `true` if you could not find out. */
  busy: boolean;
  windowSeconds: number;
  now?: Date | number;
}

/**
 * Records one reading of an instance's runner, and resolves to whether every reading for a whole window has been idle.
 * Call it for every instance on every sweep, because it is the busy readings that restart the window.
 */
export async function confirmIdle(ec2: EC2Client, instanceId: string, reading: IdleReading): Promise<boolean> {
  const { busy, windowSeconds, now = Date.now() } = reading;
  assertWindow(windowSeconds);
  if (typeof busy !== 'boolean') throw new TypeError(`busy must be true or false; got ${String(busy)}`);
  if (busy) {
    // The tag is not read first, because EC2 can be slow to show one that was just set.
    await clearIdleTag(ec2, instanceId);
    return false;
  }
  const found = await readIdleTag(ec2, instanceId);
  if (!found) return false;
  const { state } = checkIdleWindow({ ...found, windowSeconds, now });
  if (state === 'start') await setIdleTag(ec2, instanceId, now);
  return state === 'complete';
}
