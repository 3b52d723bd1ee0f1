import { expect, test } from 'vitest';
import { Failure } from '../../src/runtime/failure.js';
import { isUp, keptIds, MINUTE, SECOND, SimulatedFleet } from '../support/simulated-fleet.js';

/** The first launch works but is not answered, and its instances show in listings after these delays. */
function fleetWithLostAnswer(delaysMs, settings) {
  const fleet = new SimulatedFleet({ RUNNERS_MAXIMUM_COUNT: `${delaysMs.length}`, ...settings });
  fleet.patch = ({ instances }) => {
    const launch = instances.launch.bind(instances);
    instances.launch = async (...args) => {
      instances.launch = launch;
      await launch(...args);
      fleet.machines().forEach((machine, index) => (machine.visibleAt = fleet.now() + delaysMs[index]));
      throw new Failure('unavailable', 'no answer', { code: 'RequestLimitExceeded' });
    };
  };
  return { fleet, records: delaysMs.map(() => fleet.record(fleet.addJob())) };
}

test('instances that show within seconds get their tokens', async () => {
  const { fleet, records } = fleetWithLostAnswer([0, 2 * SECOND]);
  expect(keptIds(await fleet.scaleUp(records))).toEqual([]);
  expect([fleet.machines().length, fleet.world.parameters.size]).toEqual([2, 2]);
});

test('one that shows later is terminated, and its slot is used again', async () => {
  const { fleet, records } = fleetWithLostAnswer([0, 20 * SECOND]);
  const kept = keptIds(await fleet.scaleUp(records));
  await fleet.advance(MINUTE / 2);
  const redelivered = records.filter(({ messageId }) => kept.includes(messageId));
  await fleet.scaleUp(redelivered);
  expect(keptIds(await fleet.scaleUp(redelivered))).toEqual([]);
  expect(fleet.machines().map(isUp)).toEqual([true, false, true]);
});

test('no on-demand instance is requested in place of one that may exist', async () => {
  const settings = { ENABLE_ON_DEMAND_FAILOVER_FOR_ERRORS: '["RequestLimitExceeded"]' };
  const { fleet, records } = fleetWithLostAnswer([MINUTE], settings);
  await fleet.scaleUp(records);
  expect(fleet.machines()).toHaveLength(1);
});
