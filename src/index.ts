export {
  createControlPlane,
  type CensusCounts,
  type ControlPlane,
  type ControlPlaneOptions,
  type InvocationContext,
} from './control-plane.js';
export type { Clock } from './runtime/clock.js';
export type { Logger, Metrics } from './runtime/runtime.js';
export { SettingsError } from './settings/parse.js';
