import type { Clock } from '../../runtime/clock.js';
import { toIsoTime } from '../../runtime/iso-time.js';

export interface Violation {
  checker:
    | 'job-killed'
    | 'no-evidence'
    | 'job-stranded'
    | 'wait-too-long'
    | 'over-maximum'
    | 'quota-exhausted'
    | 'not-drained'
    | 'standby-misused'
    | 'bake-misused'
    | 'bake-leaked'
    | 'needless-boots';
  detail: string;
}

/** What the checkers have found: the violations, and what would have been one but for a named cause. */
export class Findings {
  readonly violations: Violation[] = [];
  /** How often each cause applied, by the checker that it kept from failing. */
  readonly excused: Partial<Record<Violation['checker'], Record<string, number>>> = {};
  /** The launches that the `needless-boots` violations are about. One violation can be about many. */
  avoidableBoots = 0;
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  violate(checker: Violation['checker'], detail: string, at = this.#clock.now()): void {
    this.violations.push({ checker, detail: `${toIsoTime(at)} ${detail}` });
  }

  excuse(checker: Violation['checker'], cause: string): void {
    const counts = (this.excused[checker] ??= {});
    counts[cause] = (counts[cause] ?? 0) + 1;
  }
}
