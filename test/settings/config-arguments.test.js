import { expect, test } from 'vitest';
import { HANDLERS } from '../../src/wiring/handlers.js';
import { STOCK } from './stock-environment.js';

const ORGANISATION = { ENABLE_ORGANIZATION_RUNNERS: 'true', RUNNER_OWNER: 'acme' };
const SPACED_GROUP = { RUNNER_GROUP_NAME: 'Build servers' };

function refusedSettings(handler, changes) {
  try {
    HANDLERS[handler].settings.read({ ...STOCK[handler], ...ORGANISATION, ...changes });
    return [];
  } catch (error) {
    return error.problems.map(({ variable }) => variable);
  }
}

test.each([
  [{ RUNNER_LABELS: 'linux,big disk' }, ['RUNNER_LABELS']],
  [{ RUNNER_LABELS: 'windows,big disk' }, []],
  [{ RUNNER_LABELS: 'windows,19"' }, ['RUNNER_LABELS']],
  [{ RUNNER_LABELS: 'osx,R&D' }, []],
  [{ RUNNER_LABELS: 'R&D' }, ['RUNNER_LABELS']],
  [{ RUNNER_LABELS: 'linux,windows,R&D' }, ['RUNNER_LABELS']],
  [{ RUNNER_LABELS: 'c++' }, []],
  [{ RUNNER_GROUP_NAME: 'c*' }, ['RUNNER_GROUP_NAME']],
  [{ RUNNER_GROUP_NAME: '--replace' }, ['RUNNER_GROUP_NAME']],
  [SPACED_GROUP, ['RUNNER_GROUP_NAME']],
  [{ ...SPACED_GROUP, RUNNER_LABELS: '' }, ['RUNNER_GROUP_NAME']],
  [{ ...SPACED_GROUP, RUNNER_LABELS: 'Windows' }, []],
  [{ ...SPACED_GROUP, ENABLE_ORGANIZATION_RUNNERS: 'false', RUNNER_OWNER: 'acme/api' }, []],
  [{ ...SPACED_GROUP, RUNNER_LABELS: 'linux,big disk', ENABLE_EPHEMERAL_RUNNERS: 'true' }, []],
])('with %j, what the start script cannot pass on is %j', (changes, refused) => {
  expect(refusedSettings('scaleUpHandler', changes)).toEqual(refused);
  expect(refusedSettings('adjustPool', changes)).toEqual(refused);
});
