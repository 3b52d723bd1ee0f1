import type { Services } from '../fleet/ports.js';
import { FallbackStore } from '../ledger/fallback-store.js';
import { Ledger } from '../ledger/ledger.js';
import { MemoryStore } from '../ledger/memory-store.js';
import type { LedgerStore } from '../ledger/store.js';
import { writeReport, type WrittenReport } from '../report/reporter.js';
import type { Deadline } from '../runtime/deadline.js';
import {
  HANDLERS,
  type DetailedFor,
  type EventFor,
  type HandlerDefinition,
  type HandlerName,
  type ResultFor,
  type SettingsFor,
} from './handlers.js';

/** An invocation that ran to its end. */
export interface Completed<Name extends HandlerName> extends WrittenReport {
  /** What the handler returns, unless it has a `failure`. */
  result: ResultFor<Name>;
  /** The counted decisions in the use case's own form. */
  detailed: DetailedFor<Name>[];
}

export type StartedHandler<Name extends HandlerName> = (
  event: EventFor<Name>,
  deadline: Deadline,
) => Promise<Completed<Name>>;

/**
 * Starts a handler on any ports, real or simulated. Each call runs its use case and writes the report.
 * Without a `table`, its ledger is its own memory.
 */
export function startHandler<Name extends HandlerName>(
  name: Name,
  services: Services,
  settings: SettingsFor<Name>,
  table?: LedgerStore,
): StartedHandler<Name> {
  // The compiler cannot see that one row's parts fit each other once the name is generic. `define` has checked that.
  const definition = HANDLERS[name] as HandlerDefinition<
    SettingsFor<Name>,
    EventFor<Name>,
    DetailedFor<Name>,
    string,
    unknown
  >;
  const store = table && new FallbackStore(table, services.clock);
  const run = definition.create({ ...services, ledger: new Ledger(store ?? new MemoryStore(), services) }, settings);
  return async (event, deadline) => {
    const report = await run(event, deadline);
    const outage = store?.endInvocation();
    if (outage) {
      services.log.warn('the ledger could not be used, so memory stood in for it', { error: outage.message });
      report.metrics = { ...report.metrics, LedgerUnavailable: 1 };
    }
    const written = writeReport(services, settings, definition.report, report);
    const result = (report.result ?? written.census?.counts) as ResultFor<Name>;
    return { detailed: report.decisions, result, ...written };
  };
}
