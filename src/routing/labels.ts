// The grammar of dynamic labels. It is that of terraform-aws-github-runner's webhook, because scale-up may run behind
// that webhook, and must not find a meaning in a label that its policy did not see.
const DYNAMIC_PREFIX = 'ghr-';
const EC2_PREFIX = 'ghr-ec2-';
const LONGEST_LABEL = 128;

/** Whether the workflow's author meant this as a dynamic label, however they wrote it. */
export const looksDynamic = (label: string): boolean => label.trim().toLowerCase().startsWith(DYNAMIC_PREFIX);

/** Why a label that looks dynamic is not a dynamic label. Undefined for a well-formed one and for a plain one. */
export function malformation(label: string): string | undefined {
  if (!looksDynamic(label)) return undefined;
  if (label.length > LONGEST_LABEL) return `it is longer than ${LONGEST_LABEL} characters`;
  if (/[^A-Za-z0-9._/;:-]/.test(label)) return 'it may hold only letters, digits and ._/;-: (no space, quote or comma)';
  return label.startsWith(DYNAMIC_PREFIX) ? undefined : `its prefix must be "${DYNAMIC_PREFIX}", in lower case`;
}

/** The well-formed labels with which a workflow asks for a special runner. */
export const dynamicLabelsOf = (labels: readonly string[]): string[] =>
  labels.filter((label) => looksDynamic(label) && !malformation(label));

/** Splits `ghr-ec2-<key>:<value>` at the first colon. Nothing is trimmed, and no letter changes its case. */
export function splitEc2Label(label: string): { key: string; value: string } | undefined {
  if (!label.startsWith(EC2_PREFIX)) return undefined;
  const [key = '', ...value] = label.slice(EC2_PREFIX.length).split(':');
  return { key, value: value.join(':') };
}

export const labelProblem = (label: string, cause: string): { problem: string } => ({
  problem: `label ${JSON.stringify(label.slice(0, 2 * LONGEST_LABEL))}: ${cause}`,
});
