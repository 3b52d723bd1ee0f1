import { expect, it } from 'vitest';
import { findOverrides } from '../../src/settings/overrides.js';

const WINDOW = 'SCALE_DOWN_IDLE_CONFIRMATION_SECONDS';
const messagesFor = (name, packaged, actual) =>
  findOverrides({ [name]: packaged }, { [name]: actual }).map(({ message }) => message);

it.each([
  [WINDOW, '300', '0'],
  ['DRY_RUN', 'yes', 'false'],
])('shows both values when %s=%s is overridden by %s', (name, packaged, actual) => {
  expect(messagesFor(name, packaged, actual)).toEqual([
    `the environment sets ${name}=${actual}, which overrides ${packaged} in settings.env`,
  ]);
});

it.each([
  ['PARAMETER_GITHUB_APP_WEBHOOK_SECRET', '/secret', 'hunter2'],
  ['PARAMETER_GITHUB_APP_WEBHOOK_SECRET', '123456', '654321'],
  ['GHES_URL', 'https://user:hunter2@git.example.com', 'https://git.example.com'],
  [WINDOW, '300', 'hunter2'],
  [WINDOW, 'hunter1', 'hunter2'],
])('shows neither value when %s=%s is overridden by %s', (name, packaged, actual) => {
  expect(messagesFor(name, packaged, actual)).toEqual([
    `the environment sets ${name}, which overrides another value in settings.env`,
  ]);
});

it.each([
  [WINDOW, '300', ' 300.0 '],
  [WINDOW, '300', ''],
  [WINDOW, '300', undefined],
  [WINDOW, '', '0'],
  ['DRY_RUN', 'yes', 'TRUE'],
  ['LOG_LEVEL', 'info', 'INFO'],
  ['SUBNET_IDS', 'a, b', '["a","b"]'],
  ['NOT_A_SETTING', 'a', 'b'],
])('says nothing of %s=%j in the zip and %j in the environment', (name, packaged, actual) => {
  expect(messagesFor(name, packaged, actual)).toEqual([]);
});
