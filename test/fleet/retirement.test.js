import { expect, test } from 'vitest';
import { mayStillRetire, requestState } from '../../src/fleet/retirement.js';
import { startedJobTag, TAG } from '../../src/fleet/tags.js';
import { minutesAgo, NOW, observed, timeAgo } from '../support/snapshots.js';

const asked = (minutes) => ({ [TAG.retire]: timeAgo(minutes) });
const worked = (minutes) => startedJobTag({ repository: 'acme/api', id: 1, startedAt: minutesAgo(minutes) });

test.each([
  [{}, 'none', false],
  [asked(14), 'open', true],
  [asked(15), 'unanswered', false],
  [{ ...asked(5), [TAG.retireRefused]: timeAgo(5) }, 'refused', false],
  [{ ...asked(5), [TAG.retireRefused]: timeAgo(9) }, 'open', true],
  [{ ...asked(20), ...worked(10) }, 'none', false],
  [{ ...asked(20), ...worked(25) }, 'unanswered', false],
])('with the tags %j the request is %s', (tags, state, mayRetire) => {
  const { instance } = observed('idle', { tags });
  expect([requestState(instance, NOW), mayStillRetire(instance, NOW)]).toEqual([state, mayRetire]);
});
