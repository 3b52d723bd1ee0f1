/** The platforms that the Terraform module boots, as actions/runner names them. */
export const PLATFORMS = ['linux-x64', 'linux-arm64', 'win-x64'] as const;

export interface RunnerRelease {
  /** With no leading `v`, as the runner itself prints it. */
  version: string;
  archives: Record<(typeof PLATFORMS)[number], { url: string; sha256: string }>;
}
