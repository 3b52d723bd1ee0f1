import { SECOND_MS } from '../../runtime/clock.js';
import { waitPercentiles } from '../../simulator/time-figures.js';
import { formatDollars, formatDuration } from '../format.js';
import { renderAreaChart, type AreaChart } from '../page/area-chart.js';
import { Axis } from '../page/axis.js';
import { renderDocument } from '../page/document.js';
import { markup, type Markup } from '../page/markup.js';
import { printable } from '../terminal.js';
import { lengthOf, PHASES, type Phase } from './phases.js';
import { totalHours, type CostReport } from './report.js';
import {
  columnsOf,
  describePeriod,
  formatCost,
  formatHours,
  formatJobs,
  formatWait,
  phasesOf,
  tablesOf,
  usageTableOf,
  WHAT_IS_ESTIMATED,
  type Table,
} from './tables.js';
import { COLUMNS, type Tally } from './tally.js';

const MAX_ROWS = 30;
/** From the bottom of the chart up. */
const LAYERS: Phase[] = ['working', 'booting', 'idle', 'unknown'];

const STYLE = markup`
.unknown { background: var(--hung); fill: var(--hung) }
.dollars { background: var(--good); fill: var(--good) }
.median { background: var(--ink); fill: var(--ink) }
.slow { background: var(--booting); fill: var(--booting) }
.figures { grid-template-columns: repeat(auto-fit, minmax(9.5rem, 1fr)) }
.figures b { display: block; font-size: 1.4rem; line-height: 1.25 }
section h2 { margin-top: 0 }
.charts { grid-template-columns: 1fr 1fr }
.charts > :first-child { grid-column: 1 / -1 }
@media (max-width: 56rem) { .charts { grid-template-columns: 1fr } }
.fleet { --gutter: 3.2rem; display: flow-root; overflow: visible }
ul.caveat { list-style: none }
.scroll { margin-top: 1.6rem }
th[scope=col], th[scope=col]:first-child { font-weight: 600 }
th:first-child { width: 26%; min-width: 11rem; white-space: normal; overflow-wrap: anywhere }
.bar { width: 14%; min-width: 7rem; text-align: left }
.bar i { display: inline-block; height: 11px }
footer { margin-top: 1.5rem }
`;

const renderLegend = (entries: (readonly [kind: string, label: string])[]) =>
  markup`<p class="legend">${entries.map(([kind, label]) => markup`<span><i class="${kind}"></i>${label}</span>`)}</p>`;

export function renderPage(report: CostReport, tally: Tally): string {
  const title = `Costs and waits of ${printable(report.deployment)}`;
  const problems = report.problems.map((problem) => markup`<p class="caveat bad">${printable(problem)}</p>`);
  const notes = report.notes.map((note) => markup`<li>${printable(note)}</li>`);
  const tables = tablesOf(report, MAX_ROWS).filter(({ rows }) => rows.length > 0);
  const body = markup`<main><h1>${title}</h1><p class="muted">${describePeriod(report)}</p>
${problems}${renderFigures(report)}${notes.length > 0 && markup`<ul class="caveat">${notes}</ul>`}
<div class="columns charts">${renderCharts(report, tally)}</div>
${tables.map((table) => renderTable(table, report))}${renderUsage(report)}</main>
<footer>${WHAT_IS_ESTIMATED} An instance's boot and idle time is shared among its jobs by their length. Times are UTC.</footer>`;
  return renderDocument(`${title} - runnerctl report`, STYLE, body);
}

function renderFigures({ total }: CostReport): Markup {
  const hours = totalHours(total);
  const workingShare = (total.hours.working / hours).toLocaleString('en-US', { style: 'percent' });
  const figures = [
    ['Estimated cost', formatCost(total)],
    ['Jobs', formatJobs(total)],
    ['Instance-hours', formatHours(hours)],
    ['Spent on jobs', total.hours.working > 0 ? workingShare : '-'],
    ['Wait p50', formatWait(total.waitSeconds?.p50)],
    ['Wait p90', formatWait(total.waitSeconds?.p90)],
  ];
  const tiles = figures.map(
    ([label, value]) => markup`<section><span class="muted">${label}</span><b>${value}</b></section>`,
  );
  return markup`<div class="columns figures">${tiles}</div>`;
}

function renderCharts(report: CostReport, { period, columns }: Tally): Markup[] {
  const axis = new Axis(period);
  const step = formatDuration(lengthOf(period) / COLUMNS);
  function panel(title: string, areas: AreaChart['areas'], label: (peak: number) => string, below: Markup): Markup {
    const peak = Math.max(...areas.flatMap(({ heights }) => heights));
    const content =
      peak > 0
        ? markup`${renderAreaChart({ title, axis, areas, peak, peakLabel: label(peak) })}${below}`
        : markup`<p class="muted">Nothing is known to draw.</p>`;
    return markup`<section><h2>${title}</h2>${content}</section>`;
  }

  const stacked = LAYERS.map((kind, layer) => ({
    kind,
    heights: columns.instances[kind].map((_, column) =>
      LAYERS.slice(0, layer + 1).reduce((sum, phase) => sum + columns.instances[phase][column]!, 0),
    ),
  }));
  const waits = columns.waitsMs.map(waitPercentiles);
  const unpriced = report.total.unpricedHours > 0 && ' Hours with no price are not drawn.';
  return [
    panel(
      'Instances',
      stacked,
      (peak) => peak.toLocaleString('en-US', { maximumSignificantDigits: 3 }),
      markup`${renderLegend(phasesOf(report).map((phase) => [phase, phase]))}<p class="muted">Averaged over ${step}.</p>`,
    ),
    panel(
      'Dollars an hour',
      [{ kind: 'dollars', heights: columns.dollarsPerHour }],
      formatDollars,
      markup`<p class="muted">Averaged over ${step}.${unpriced}</p>`,
    ),
    panel(
      'Wait for a runner',
      [
        { kind: 'median', heights: waits.map(({ p50 }) => p50) },
        { kind: 'slow', heights: waits.map(({ p90 }) => p90) },
      ],
      (peak) => formatDuration(peak * SECOND_MS),
      markup`${renderLegend([
        ['median', 'median'],
        ['slow', '90th percentile'],
      ])}<p class="muted">Of the jobs that started in each ${step}.</p>`,
    ),
  ];
}

function renderTable({ heading, rows, rest }: Table, report: CostReport): Markup {
  const columns = columnsOf(report);
  const mostHours = Math.max(...rows.map(({ row }) => totalHours(row)));
  const lines = rows.map(({ name, row }) => {
    const bar = PHASES.filter((phase) => row.hours[phase] > 0).map((phase) => {
      // Rounding down keeps the parts of the longest bar within its cell.
      const percent = Math.floor((row.hours[phase] / mostHours) * 1000) / 10;
      return markup`<i class="${phase}" style="width:${percent}%" title="${formatHours(row.hours[phase])} h ${phase}"></i>`;
    });
    const cells = columns.map((column) => markup`<td>${column.cell(row)}</td>`);
    return markup`<tr><th scope="row"><bdi>${name}</bdi></th>${cells}<td class="bar">${bar}</td></tr>`;
  });
  const headings = [heading, ...columns.map((column) => column.heading)].map(
    (text) => markup`<th scope="col">${text}</th>`,
  );
  return markup`<div class="scroll"><table><tr>${headings}<th scope="col" class="bar">Hours</th></tr>${lines}</table></div>
${rest && markup`<p class="muted">${rest}</p>`}`;
}

function renderUsage(report: CostReport): Markup | undefined {
  const usage = usageTableOf(report, MAX_ROWS);
  if (!usage) return undefined;
  const headings = usage.headings.map((text) => markup`<th scope="col">${text}</th>`);
  const lines = usage.rows.map(
    ([name, ...cells]) =>
      markup`<tr><th scope="row"><bdi>${name}</bdi></th>${cells.map((cell) => markup`<td>${cell}</td>`)}</tr>`,
  );
  return markup`<div class="scroll"><table><tr>${headings}</tr>${lines}</table></div>
${usage.rest && markup`<p class="muted">${usage.rest}</p>`}<p class="muted">${usage.caveat}</p>`;
}
