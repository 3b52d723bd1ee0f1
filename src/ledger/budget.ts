import { HOUR_MS } from '../runtime/clock.js';
import type { BudgetRecord } from './records.js';

/** In any hour, at most `burst + perHour` can be spent. */
interface BudgetTerms {
  burst: number;
  perHour: number;
}

/** A budget as it stands now. */
export function refilled(budget: BudgetRecord | undefined, { burst, perHour }: BudgetTerms, now: number): BudgetRecord {
  if (!budget) return { left: burst, at: now };
  const earned = (Math.max(0, now - budget.at) / HOUR_MS) * perHour;
  return { left: Math.min(burst, budget.left + earned), at: Math.max(now, budget.at) };
}

export function afterSpending(
  budget: BudgetRecord | undefined,
  terms: BudgetTerms,
  spent: number,
  now: number,
): BudgetRecord {
  const { left, at } = refilled(budget, terms, now);
  return { left: left - spent, at };
}
