// A quantity over time. The period is cut into equal columns, and each column has one height.
import type { Axis, Period } from './axis.js';
import { markup, type Markup } from './markup.js';

/** The height of the drawing, in its own units. A column is one unit wide. */
const HEIGHT = 300;

export interface AreaChart {
  title: string;
  axis: Axis;
  /** The first is drawn in front. Every height is measured from the bottom, and `kind` is a CSS class. */
  areas: { kind: string; heights: number[] }[];
  /** The value at the top of the chart. */
  peak: number;
  peakLabel: string;
  marks?: Markup;
}

/** The result has a fraction. A time outside the period is placed at its edge. */
export const columnOf = (at: number, { from, to }: Period, columnCount: number): number =>
  Math.min(1, Math.max(0, (at - from) / (to - from))) * columnCount;

/** Adds `height` to the columns that `part` covers, and a share of it to those that it covers partly. */
export function spreadOverColumns(columns: number[], whole: Period, part: Period, height: number): void {
  const [start, end] = [columnOf(part.from, whole, columns.length), columnOf(part.to, whole, columns.length)];
  for (let column = Math.floor(start); column < end; column++) {
    columns[column]! += height * (Math.min(end, column + 1) - Math.max(start, column));
  }
}

export function renderAreaChart({ title, axis, areas, peak, peakLabel, marks }: AreaChart): Markup {
  const paths = areas.toReversed().map(({ kind, heights }) => {
    const steps = heights.map((height) => `V${Math.round(HEIGHT * (1 - height / peak))}h1`).join('');
    return markup`<path class="${kind}" d="M0 ${HEIGHT}${steps}V${HEIGHT}z"/>`;
  });
  return markup`<div class="timeline fleet">${axis.render()}<div class="row">
<span class="scale"><span>${peakLabel}</span><span>0</span></span>
<svg viewBox="0 0 ${areas[0]!.heights.length} ${HEIGHT}" preserveAspectRatio="none" role="img" aria-label="${title}">${paths}${marks}</svg>
</div></div>`;
}
