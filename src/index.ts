export {
  createControlPlane,
  type ControlPlane,
  type ControlPlaneOptions,
  type HandlerDecision,
  type InvocationContext,
} from './wiring/control-plane.js';
export type { OctokitStub } from './github/octokit-stub.js';
export type { CensusCounts, Decision } from './report/decision.js';
export type { Clock } from './runtime/clock.js';
export type { Logger, Metrics } from './runtime/runtime.js';
export { SettingsError } from './settings/parse.js';
