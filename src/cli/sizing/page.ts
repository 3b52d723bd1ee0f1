import { SECOND_MS } from '../../runtime/clock.js';
import { formatDollars } from '../format.js';
import { renderDocument } from '../page/document.js';
import { markup, type Markup } from '../page/markup.js';
import { renderAssumptions } from '../simulate/page/page.js';
import { formatPrice, WHAT_IS_REAL } from '../simulate/wording.js';
import { chartPoints, describePoint, formatWait, resultRows, waitHeading } from './figures.js';
import type { Sizing } from './sizing.js';
import {
  assumptionsOf,
  caveatsOf,
  CHART_NOTE,
  CHART_TITLE,
  describeParts,
  describeVerdict,
  terraformOf,
  titleOf,
  verdictOf,
} from './wording.js';

/** The edges of the plot, inside a drawing of 560 by 300. */
const PLOT = { left: 60, right: 535, top: 24, bottom: 260 };

const STYLE = markup`
.columns { gap: 0 2.5rem }
pre { overflow-x: auto; margin: 0; padding: .8rem 1rem; border-radius: 8px; background: var(--soft);
  font: .85rem/1.5 ui-monospace, monospace; user-select: all }
svg { width: 100%; max-width: 44rem; font-size: 11px }
svg text { fill: var(--muted) }
.grid { stroke: var(--rule) }
.target { stroke: var(--bad); stroke-dasharray: 4 3 }
polyline { fill: none; stroke: var(--muted) }
.legend i { width: 11px; border-radius: 50% }
.estimated { background: var(--muted); fill: var(--muted) }
.replayed { background: var(--working); fill: var(--working) }
.chosen { background: var(--good); fill: var(--good) }
`;

export function renderSizingPage(sizing: Sizing): string {
  const terraform = terraformOf(sizing);
  const [headings, ...rows] = resultRows(sizing);
  const body = markup`<main><h1>${titleOf(sizing)}</h1>
<p class="muted">${describeParts(sizing)} Seed ${sizing.conditions.seed}.</p>
<p class="${verdictOf(sizing) === 'met' ? 'good' : 'bad'}">${describeVerdict(sizing)}</p>
${terraform && markup`<h2>Settings</h2><pre>${terraform}</pre>`}
<div class="columns"><div><h2>${CHART_TITLE}</h2>${renderChart(sizing)}
<p class="legend">${['estimated', 'replayed', 'chosen'].map((kind) => markup`<span><i class="${kind}"></i>${kind}</span>`)}</p>
<p class="muted">${CHART_NOTE}</p></div>
<div class="scroll"><h2>Results</h2><table>
<tr>${headings!.map((heading) => markup`<th scope="col">${heading}</th>`)}</tr>
${rows.map(([label, ...cells]) => markup`<tr><th scope="row">${label}</th>${cells.map((cell) => markup`<td>${cell}</td>`)}</tr>`)}
</table></div></div>
${renderAssumptions(assumptionsOf(sizing), caveatsOf(sizing))}</main>
<footer>${WHAT_IS_REAL} Point at a dot for its figures.</footer>`;
  return renderDocument(`${titleOf(sizing)} - runnerctl simulate`, STYLE, body);
}

/** Round values from 0 until `most` is covered. */
function ticksUpTo(most: number): number[] {
  const magnitude = 10 ** Math.floor(Math.log10(most / 5));
  const step = [1, 2, 5, 10].map((digit) => digit * magnitude).find((one) => most / one <= 6)!;
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

function renderChart(sizing: Sizing): Markup {
  const { left, right, top, bottom } = PLOT;
  const points = chartPoints(sizing);
  const targetMs = sizing.goal.waitMs;
  const waits = ticksUpTo(Math.max(targetMs, 5 * SECOND_MS, ...points.map(({ waitMs }) => waitMs)));
  const costs = ticksUpTo(Math.max(0.05, ...points.map(({ dollarsPerDay }) => dollarsPerDay)));
  const x = (waitMs: number) => Math.round(left + ((right - left) * waitMs) / waits.at(-1)!);
  const y = (dollars: number) => Math.round(bottom - ((bottom - top) * dollars) / costs.at(-1)!);

  const line = points
    .filter(({ source }) => source === 'estimated')
    .map((one) => `${x(one.waitMs)},${y(one.dollarsPerDay)}`);
  // The chosen dot is drawn last, so that no other covers it.
  const dots = points
    .toSorted((a, b) => Number(a.isChosen) - Number(b.isChosen))
    .map((point) => {
      const { waitMs, dollarsPerDay, source, isChosen } = point;
      const title = `${formatWait(waitMs)} for ${formatDollars(dollarsPerDay)} a day: ${describePoint(point)}`;
      return markup`<circle class="${isChosen ? 'chosen' : source}" cx="${x(waitMs)}" cy="${y(dollarsPerDay)}" r="${source === 'replayed' ? 5 : 3}"><title>${title}</title></circle>`;
    });
  return markup`<svg viewBox="0 0 560 300" role="img" aria-label="${CHART_TITLE}">
${costs.map((cost) => markup`<path class="grid" d="M${left} ${y(cost)}H${right}"/><text x="${left - 6}" y="${y(cost) + 4}" text-anchor="end">${formatPrice(cost)}</text>`)}
${waits.map((wait) => markup`<text x="${x(wait)}" y="${bottom + 16}" text-anchor="middle">${formatWait(wait)}</text>`)}
<text x="0" y="10">Cost a day</text><text x="${right}" y="296" text-anchor="end">${waitHeading(sizing)}</text>
<path class="target" d="M${x(targetMs)} ${top}V${bottom}"/><text x="${x(targetMs)}" y="${top - 4}" text-anchor="middle">target</text>
<polyline points="${line.join(' ')}"/>${dots}</svg>`;
}
