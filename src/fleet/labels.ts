/** GitHub ignores letter case when it matches a job's labels to a runner's. */
export const hasAllLabels = (offered: readonly string[], wanted: readonly string[]): boolean =>
  wanted.every((label) => offered.some((other) => other.toLowerCase() === label.toLowerCase()));
