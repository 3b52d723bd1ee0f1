import { expect, it } from 'vitest';
import { parseDuration } from '../../src/cli/duration.js';
import { readPastTime } from '../../src/cli/history/since.js';
import { createProgram } from '../../src/cli/program.js';
import { readSeconds } from '../../src/cli/simulate/conditions.js';
import { readGoal } from '../../src/cli/sizing/goal.js';
import { runnerctl } from './runnerctl.js';

it.each([
  ['45s', 45],
  ['10m', 600],
  [' 2 min ', 120],
  ['1h 30m', 5400],
  ['7D', 604_800],
  ['1w1d1h1m1s', 694_861],
  ['0s', 0],
])('reads "%s" as %i s', (text, seconds) => {
  expect(parseDuration(text)).toBe(seconds * 1000);
});

it.each(['', '10', 'm', '-5m', '1.5h', '500ms', '3M', '2mo', '30m1h', '1m1m', '2026-03-01'])('refuses "%s"', (text) => {
  expect(parseDuration(text)).toBeUndefined();
});

const parsedByCommander = (command, flag, text) =>
  createProgram()
    .commands.find((one) => one.name() === command)
    .options.find(({ long }) => long === flag)
    .parseArg(text);

it.each(['10m', '600s', '9m60s', '0h10m'])('gives every flag the same ten minutes for %s', (text) => {
  expect(readPastTime('--before', text, 1_000_000)).toBe(400_000);
  expect(readGoal({ targetWait: text }).waitMs).toBe(600_000);
  expect(readSeconds('--boot-seconds', `40-${text}`)).toEqual([40, 600]);
  for (const command of ['setup', 'drain']) expect(parsedByCommander(command, '--wait-seconds', text)).toBe(600);
  for (const command of ['doctor', 'simulate']) expect(parsedByCommander(command, '--sweep-minutes', text)).toBe(10);
});

it.each(['90s', '2h', 'soon'])('refuses --sweep-minutes %s', async (text) => {
  expect(await runnerctl(['simulate', '--sweep-minutes', text])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Expected whole minutes from 1m to 1h'),
  });
});
