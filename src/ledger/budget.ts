import { HOUR_MS } from '../runtime/clock.js';
import type { BudgetRecord } from './records.js';

/** A budget as it stands now. In any hour, at most `burst + perHour` can be spent from it. */
export function refilled(
  budget: BudgetRecord | undefined,
  { burst, perHour }: { burst: number; perHour: number },
  now: number,
): BudgetRecord {
  if (!budget) return { left: burst, at: now };
  const earned = (Math.max(0, now - budget.at) / HOUR_MS) * perHour;
  return { left: Math.min(burst, budget.left + earned), at: Math.max(now, budget.at) };
}
