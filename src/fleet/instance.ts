import { decodeTags, type Tags, type TagValues } from './tags.js';

export type InstanceState = 'pending' | 'running' | 'stopping' | 'stopped' | 'shutting-down' | 'terminated';

/** An instance as EC2 describes it. */
export interface InstanceDescription {
  id: string;
  state: InstanceState;
  /** The latest start. */
  launchedAt: number;
  /** It has been stopped and started. This is known only for an instance that was asked for by its id. */
  restarted?: boolean;
  /** Such as `m7g.large`. */
  type?: string;
  market?: 'spot' | 'on-demand';
  zone?: string;
  /** EC2's code for why it has stopped or ended, such as `Server.SpotInstanceTermination`. */
  stateReason?: string;
  /** When it began to stop or end, if EC2 says. */
  endedAt?: number;
  /** As they are stored, for showing to people. Decisions use the decoded values. */
  tags: Tags;
}

export interface Instance extends InstanceDescription, TagValues {}

/** This avoids a spread, with which Node 20 gives each instance a hidden class of its own, and reads them all slowly. */
export const toInstance = (description: InstanceDescription): Instance =>
  Object.assign(decodeTags(description.tags), description);

export const LIVE_STATES: InstanceState[] = ['pending', 'running'];
/** Every state of an instance that has not ended. */
export const PRESENT_STATES: InstanceState[] = [...LIVE_STATES, 'stopping', 'stopped'];

export const isLive = ({ state }: Instance): boolean => LIVE_STATES.includes(state);
export const hasEnded = ({ state }: Instance): boolean => state === 'shutting-down' || state === 'terminated';

/** Once scale-up has claimed a standby, it is an instance like any other. */
export const isUnclaimedStandby = ({ standby }: Instance): boolean => standby !== undefined && !standby.claim;

/** Scale-up tags an instance once it has its token. Without such a tag, a crash may have left it with none. */
export const wasEnrolled = ({ createdBy, launchedFor, dispatch }: Instance): boolean =>
  createdBy !== 'scaleUp' || launchedFor !== undefined || dispatch !== undefined;

/** Whether it is one that scale-down removes sooner or later. A stopped instance is not, unless it is a standby. */
export const isInFleet = (instance: Instance): boolean =>
  isLive(instance) || (isUnclaimedStandby(instance) && !hasEnded(instance));

/**
 * When it was last started, or last began a job. Either breaks a span, although the span's tag stays. A job's start
 * that lies in the future is not believed, or no span could begin until then.
 */
export const lastStartOf = ({ launchedAt, startedJobs }: Instance, now: number): number =>
  Math.max(launchedAt, startedJobs.find((job) => job.startedAt <= now)?.startedAt ?? -Infinity);

export const endedItself = (instance: Instance): boolean =>
  hasEnded(instance) && instance.stateReason === 'Client.InstanceInitiatedShutdown';

export const isReclaimCode = (stateReason: string | undefined): boolean =>
  stateReason?.startsWith('Server.SpotInstance') === true;

/** EC2 has taken a spot instance back. */
export const wasReclaimed = (instance: Instance): boolean => hasEnded(instance) && isReclaimCode(instance.stateReason);
