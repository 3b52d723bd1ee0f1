/** The contents of Parameter Store. */
export interface Ssm {
  /** The runners' tokens, by parameter name. */
  readonly parameters: Map<string, { value: string; modifiedAt: number }>;
  /** The parameters that Terraform owns. */
  readonly configuration: Map<string, string>;
}
