// The `ec2-runner-control-plane/testing` entry point. It must not import a test framework.
export { createTestFleet } from './test-fleet.js';
export type {
  TestClock,
  TestFleet,
  TestFleetOptions,
  TestHandlers,
  TestInstance,
  TestInstanceOptions,
  TestJob,
  TestJobOptions,
} from './types.js';
