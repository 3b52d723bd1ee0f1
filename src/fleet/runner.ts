/** A registration at GitHub. `busy` and `online` are what GitHub reports, which can be wrong. */
export interface Runner {
  id: number;
  name: string;
  online: boolean;
  busy: boolean;
  labels: string[];
  /** Registered just in time, and no agent has connected since. */
  neverConnected: boolean;
}

export interface RunnerGroup {
  id: number;
  name: string;
  isDefault: boolean;
}

/** The only trusted link from a runner to its instance: an instance can forge its own runner id tag. */
export const instanceIdOf = (runnerName: string | undefined): string | undefined =>
  /i-[0-9a-f]{8,17}$/.exec(runnerName ?? '')?.[0];
