import { onTestFinished } from 'vitest';
import { connectAws } from '../../src/wiring/connect.js';
import { Deadline } from '../../src/runtime/deadline.js';
import { startFakeAws } from '../support/fake-aws.js';
import { createFakeClock } from '../support/fake-clock.js';

export const REQUEST = {
  count: 1,
  capacityType: 'spot',
  launchTemplate: 'runners',
  subnetIds: ['subnet-a'],
  instanceTypes: ['m5.large'],
  priorities: {},
  allocationStrategy: 'lowest-price',
  dedicatedHost: false,
  overrides: {},
  tags: { 'ghr:Owner': 'acme' },
};

/** A fake AWS, and the real ports to it. */
export async function setUp({ ssmWritesPerSecond = 3 } = {}) {
  const clock = createFakeClock();
  const aws = await startFakeAws({ clock });
  onTestFinished(() => aws.close());
  const within = (ms = 60_000) => new Deadline(clock, ms);
  return { ...connectAws(aws.clients(), { clock }, { ssmWritesPerSecond }), aws, within };
}

/** The form fields under a prefix, without it. */
export const fieldsUnder = (prefix, input) =>
  Object.fromEntries(
    Object.entries(input).flatMap(([key, value]) =>
      key.startsWith(prefix) ? [[key.slice(prefix.length), value]] : [],
    ),
  );

export function overridesIn(input) {
  const overrides = [];
  for (const [key, value] of Object.entries(fieldsUnder('LaunchTemplateConfigs.1.Overrides.', input))) {
    const [, position, field] = /^(\d+)\.(.*)$/.exec(key);
    (overrides[position - 1] ??= {})[field] = value;
  }
  return overrides;
}
