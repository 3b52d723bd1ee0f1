import { DAY_MS, MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import type { Environment } from '../settings/parse.js';
import type { HandlerName } from '../wiring/handlers.js';
import type { QueueLimits } from './world/queue.js';

/** The limits that a Terraform module puts on the functions and their queues. */
export interface TerraformModule {
  /** `periodMs` is that of the handler's schedule, if it has one. */
  timeoutMs(handler: HandlerName, periodMs: number): number;
  /** The handlers with a reserved concurrency of one. Scale-up has none when several may run at once. */
  serial: HandlerName[];
  /** How many scale-ups of a pool run at once, where there is a table. */
  scaleUpConcurrency: number;
  /** Whether scale-up may bring parked dispatches back before the visibility timeout. */
  returnsEarly: boolean;
  /** What it tells every function, where the other module tells only some. */
  environment: Environment;
  buildQueue: QueueLimits;
  retryQueue: QueueLimits;
}

const ours: TerraformModule = {
  timeoutMs(handler, periodMs) {
    if (handler === 'scaleDownHandler') return Math.min(periodMs - 5 * SECOND_MS, 15 * MINUTE_MS);
    if (handler === 'reconcileHandler') return Math.min(periodMs - 5 * SECOND_MS, 2 * MINUTE_MS);
    if (handler === 'scaleSetHandler') return 59 * SECOND_MS;
    if (handler === 'ssmHousekeeper') return 5 * MINUTE_MS;
    if (handler === 'webhookHandler') return 10 * SECOND_MS;
    return handler === 'jobRetryCheck' ? 30 * SECOND_MS : MINUTE_MS;
  },
  serial: ['scaleUpHandler', 'scaleDownHandler', 'adjustPool', 'reconcileHandler', 'scaleSetHandler'],
  scaleUpConcurrency: 5,
  returnsEarly: true,
  environment: { RUNNER_BOOT_TIME_IN_MINUTES: '5' },
  buildQueue: { visibilityMs: 90 * SECOND_MS, retentionMs: 4 * DAY_MS, maxReceives: 1000 },
  retryQueue: { visibilityMs: 180 * SECOND_MS, retentionMs: 4 * DAY_MS, maxReceives: 481 },
};

const stockQueue = { visibilityMs: 30 * SECOND_MS, retentionMs: DAY_MS, maxReceives: Infinity };

/** terraform-aws-github-runner, whose sweeps can overlap. */
const stock: TerraformModule = {
  timeoutMs: (handler) => (handler === 'scaleUpHandler' || handler === 'jobRetryCheck' ? 30 * SECOND_MS : MINUTE_MS),
  serial: ['scaleUpHandler', 'adjustPool', 'scaleSetHandler'],
  scaleUpConcurrency: 1,
  returnsEarly: false,
  environment: {},
  buildQueue: stockQueue,
  retryQueue: stockQueue,
};

export const TERRAFORM_MODULES = { ours, stock };
