// A reason in a log line or in the ledger is only text. A later release may have written one that this one does not know.
import { DISPATCH_REASONS, type DispatchCategory } from '../../scale-up/decision.js';

const KNOWN = new Map<string, readonly [DispatchCategory, string]>(Object.entries(DISPATCH_REASONS));

export const categoryOfReason = (reason: string): DispatchCategory | undefined => KNOWN.get(reason)?.[0];

export const meaningOfReason = (reason: string): string => KNOWN.get(reason)?.[1] ?? reason;
