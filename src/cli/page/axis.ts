import { DAY_MS, MINUTE_MS } from '../../runtime/clock.js';
import { hourAndMinute } from '../format.js';
import { markup, type Markup } from './markup.js';

const STEPS_MS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 5760, 10_080, 20_160].map(
  (minutes) => minutes * MINUTE_MS,
);
const MAX_LABELS = 8;
/** A label further right would be cut off at the edge. */
const LAST_LABEL_PERCENT = 90;

export interface Period {
  from: number;
  to: number;
}

export const calendarDay = (at: number): string => new Date(at).toUTCString().slice(5, 11);

export const overlaps = (a: Period, b: Period): boolean => a.from < b.to && b.from < a.to;

/** A period, laid out over the width of a chart. */
export class Axis implements Period {
  readonly from: number;
  readonly to: number;

  constructor({ from, to }: Period) {
    this.from = from;
    this.to = to;
  }

  includes(at: number): boolean {
    return this.from <= at && at <= this.to;
  }

  /** A time outside the period is placed at its edge. */
  percent(at: number): number {
    const share = Math.min(1, Math.max(0, (at - this.from) / (this.to - this.from)));
    return Math.round(share * 10_000) / 100;
  }

  /** The style that stretches an element over a period. */
  span({ from, to }: Period): string {
    return `left:${this.percent(from)}%;width:${(this.percent(to) - this.percent(from)).toFixed(2)}%`;
  }

  render(): Markup {
    const stepMs = STEPS_MS.find((step) => (this.to - this.from) / step <= MAX_LABELS) ?? STEPS_MS.at(-1)!;
    const labels: Markup[] = [];
    for (let at = Math.ceil(this.from / stepMs) * stepMs; this.percent(at) < LAST_LABEL_PERCENT; at += stepMs) {
      const text = at % DAY_MS === 0 ? calendarDay(at) : hourAndMinute(at);
      labels.push(markup`<span style="left:${this.percent(at)}%">${text}</span>`);
    }
    return markup`<div class="axis">${labels}</div>`;
  }
}
