// An apply takes minutes, so these suites share one, in this order. `startStack` clears away what the one before left.
import { afterAll, describe } from 'vitest';
import { removeExamples } from './support/deployment.js';

afterAll(removeExamples);

describe('setting up', () => import('./setup.suite.js'));
describe('a day', () => import('./deployment.suite.js'));
describe('a boot test', () => import('./boot-test.suite.js'));
describe('outages', () => import('./outages.suite.js'));
describe('on call', () => import('./on-call.suite.js'));
