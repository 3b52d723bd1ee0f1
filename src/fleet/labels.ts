const DYNAMIC_PREFIX = 'ghr-';
const EC2_PREFIX = 'ghr-ec2-';
const WELL_FORMED = /^[A-Za-z0-9._/;:-]{1,128}$/;

/** A label with which a workflow asks for a special runner. */
export const isDynamic = (label: string): boolean => label.toLowerCase().startsWith(DYNAMIC_PREFIX);

export const dynamicLabelsOf = (labels: readonly string[]): string[] =>
  labels.filter((label) => isDynamic(label) && WELL_FORMED.test(label));

/** Splits `ghr-ec2-<key>:<value>`. The webhook's policy and the launch must read a label the same way. */
export function splitEc2Label(label: string): { key: string; value: string } | undefined {
  if (!label.toLowerCase().startsWith(EC2_PREFIX)) return undefined;
  const [key = '', ...value] = label.slice(EC2_PREFIX.length).split(':');
  return { key: key.toLowerCase(), value: value.join(':') };
}

export const hasAllLabels = (offered: readonly string[], wanted: readonly string[]): boolean =>
  wanted.every((label) => offered.some((other) => other.toLowerCase() === label.toLowerCase()));
