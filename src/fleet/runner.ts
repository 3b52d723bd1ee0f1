/** A registration at GitHub. `busy` and `online` are what GitHub reports, which can be wrong. */
export interface Runner {
  id: number;
  name: string;
  online: boolean;
  busy: boolean;
  labels: string[];
  /** Registered just in time, and nothing has connected since. */
  neverConnected: boolean;
  /** GitHub removes it after one job. */
  ephemeral?: boolean;
}

export interface RunnerGroup {
  id: number;
  name: string;
  isDefault: boolean;
  /** Some of the organisation's repositories may not use it. */
  restricted: boolean;
  /** No public repository may use it. */
  isPrivateOnly?: boolean;
}

/**
 * The instance ids in a runner's name. This is the only trusted link from a runner to its instance, because an instance
 * can forge its own runner id tag. Boot scripts put text before and after the id, and may start several runners.
 */
export const instanceIdsIn = (runnerName: string | undefined): string[] =>
  runnerName?.toLowerCase().match(/i-[0-9a-f]{8,17}/g) ?? [];

export const namesInstance = (runnerName: string | undefined, instanceId: string): boolean =>
  runnerName?.toLowerCase().includes(instanceId) ?? false;

/** A boot script that starts several runners puts a number after the id, so a name that ends with it is the only one. */
export const isOnlyRunnerOf = (runnerName: string, instanceId: string): boolean => runnerName.endsWith(instanceId);

/** We keep track of this many runners on one instance, each of which can have a job. */
export const MOST_RUNNERS_PER_INSTANCE = 8;

/** Only an ephemeral runner can be registered just in time. Any other registers itself, with a token. */
export const usesJit = ({ ephemeral, jitConfig }: { ephemeral?: boolean; jitConfig?: boolean }): boolean =>
  !!ephemeral && !!jitConfig;
