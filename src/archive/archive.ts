// Copies jobs and instances to the ledger's archive before they expire. No other handler reads the copies.
import type { LedgerServices } from '../ledger/ledger.js';
import { HISTORY_MS, type ArchiveRecord } from '../ledger/records.js';
import type { Report, ReportFormat } from '../report/decision.js';
import { DAY_MS, MINUTE_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import type { CommonSettings } from '../settings/handlers.js';

/** A record that has not changed for this long will hardly change again. */
const SETTLED_MS = 7 * DAY_MS;
/** A round reads every record, so they are far apart. The handler can still be down for three weeks at no loss. */
const BETWEEN_ROUNDS_MS = 7 * DAY_MS;
const TIME_FOR_PAGE_MS = MINUTE_MS;

export interface ArchiveDecision {
  reason: 'archived' | 'archive-unfinished' | 'archive-current';
  copied: number;
}

export const ARCHIVE_REPORT: ReportFormat<ArchiveDecision, ArchiveDecision['reason']> = {
  describe: ({ reason, copied }) => ({
    reason,
    level: reason === 'archive-current' ? 'debug' : 'info',
    message: `archived ${copied} record(s)${reason === 'archive-unfinished' ? ', and left the rest for the next run' : ''}`,
  }),
};

/** The record, with a round under way if one is due. */
function withRound(stored: ArchiveRecord | undefined, now: number): ArchiveRecord {
  const oldest = now - HISTORY_MS;
  const known = stored ?? { from: oldest, to: oldest };
  // What expired before it was copied is lost, so the archive is whole only from there on.
  const record = known.to < oldest ? { ...known, from: oldest } : known;
  const to = now - SETTLED_MS;
  return record.round || to - record.to < BETWEEN_ROUNDS_MS ? record : { ...record, round: { to, kind: 'instance' } };
}

export function createArchive(
  { ledger, clock }: LedgerServices<never>,
  { dryRun }: CommonSettings,
): (event: unknown, deadline: Deadline) => Promise<Report<ArchiveDecision, ArchiveDecision>> {
  /** Memory stands in for a table that fails, and a page must not then count as copied. */
  function insistOnTable<T>(result: T): T {
    if (failed(result)) throw result;
    if (ledger.outage) throw ledger.outage;
    return result;
  }

  async function copyNextPage({ from, to, round }: Required<ArchiveRecord>, deadline: Deadline) {
    const page = await ledger.archive.copyPage(round.kind, round.after, { from: to, to: round.to }, deadline);
    const { copied, next: after } = insistOnTable(page);
    const record: ArchiveRecord =
      after !== undefined
        ? { from, to, round: { ...round, after } }
        : round.kind === 'instance'
          ? { from, to, round: { to: round.to, kind: 'job' } }
          : { from, to: round.to };
    insistOnTable(await ledger.update('archive', 'all', () => record, deadline));
    return { copied, record };
  }

  return async (_event, deadline) => {
    const decision: ArchiveDecision = { reason: 'archive-current', copied: 0 };
    async function run(): Promise<void> {
      let record = withRound(insistOnTable(await ledger.read('archive', 'all', deadline)), clock.now());
      while (record.round) {
        decision.reason = 'archive-unfinished';
        const page = await copyNextPage({ ...record, round: record.round }, deadline);
        decision.copied += page.copied;
        record = page.record;
        if (!record.round) decision.reason = 'archived';
        if (deadline.remainingMs < TIME_FOR_PAGE_MS) return;
      }
    }
    const outcome = ledger.isShared && !dryRun ? await attempt(run()) : undefined;
    const failure = failed(outcome) ? `could not archive: ${outcome.message}` : undefined;
    return { decisions: [decision], result: decision, failure };
  };
}
