import { DAY_MS, MINUTE_MS } from '../../../runtime/clock.js';
import type { InstanceTimeline } from '../../../simulator/index.js';
import { clockTime } from '../figures.js';
import { markup, type Markup } from './markup.js';

const STEPS_MS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10_080, 20_160].map((n) => n * MINUTE_MS);
const MOST_MARKS = 10;

/** A span of time, laid out over the width of the page. */
export class Axis {
  readonly from: number;
  readonly to: number;

  /** `instances` must not be empty. */
  constructor(instances: InstanceTimeline[]) {
    this.from = instances.reduce((first, { launchedAt }) => Math.min(first, launchedAt), Infinity);
    const last = instances.reduce((latest, { endedAt }) => Math.max(latest, endedAt), this.from + MINUTE_MS);
    // Room for the last mark and its label.
    this.to = last + (last - this.from) * 0.11;
  }

  percent(at: number): number {
    return Math.round(((at - this.from) / (this.to - this.from)) * 10_000) / 100;
  }

  /** The style that stretches an element over an interval. */
  span(from: number, to: number): string {
    return `left:${this.percent(from)}%;width:${this.percent(this.from + to - from)}%`;
  }

  render(): Markup {
    const stepMs = STEPS_MS.find((step) => (this.to - this.from) / step <= MOST_MARKS) ?? STEPS_MS.at(-1)!;
    const marks: Markup[] = [];
    for (let at = Math.ceil(this.from / stepMs) * stepMs; this.percent(at) < 95; at += stepMs) {
      const label = at % DAY_MS === 0 ? new Date(at).toUTCString().slice(5, 11) : clockTime(at).slice(0, 5);
      marks.push(markup`<span style="left:${this.percent(at)}%">${label}</span>`);
    }
    return markup`<div class="axis">${marks}</div>`;
  }
}
