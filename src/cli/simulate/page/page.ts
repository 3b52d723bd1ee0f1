import type { InstanceTimeline } from '../../../simulator/index.js';
import type { Experiment, Run } from '../experiment.js';
import { cellOf, figureTable, HARMS } from '../figures.js';
import { describeAssumptions, describeCaveats, WHAT_IS_REAL, type Assumption } from '../wording.js';
import { renderDocument } from '../../page/document.js';
import { renderFleetCharts } from './fleet-chart.js';
import { markup, type Markup } from '../../page/markup.js';
import { sampleSections, type Section } from './samples.js';
import { STYLE } from './style.js';
import { lifetimeOf, renderTimeline } from './timeline.js';

/** A fleet within both limits has all its instances drawn. */
const SMALL_FLEET = { instances: 50, phases: 400 };

const LEGEND = markup`<p class="legend">
<span><i class="booting"></i>booting</span><span><i class="working"></i>working</span><span><i class="idle"></i>idle</span>
<span><i class="hung"></i>hung</span><span><i class="flag"></i>reported busy</span>
<span><i class="wrong"></i>wrongly reported not busy</span>
<span><b class="decision"></b>decision</span><span><b class="removal"></b>terminated</span></p>`;

/** Every run must have its trace. */
export function renderPage(experiments: Experiment[]): string {
  const title = experiments.length === 1 ? experiments[0]!.scenario.title : 'The incidents';
  const body = markup`<main>${experiments.map(renderExperiment)}</main>
<footer>${WHAT_IS_REAL} Times are UTC. Point at a bar or a mark for its meaning, and click a row for its story.</footer>`;
  return renderDocument(`${title} - runnerctl simulate`, STYLE, body);
}

const isSmall = (instances: InstanceTimeline[]) =>
  instances.length <= SMALL_FLEET.instances && instances.flatMap(({ phases }) => phases).length <= SMALL_FLEET.phases;

function renderExperiment(experiment: Experiment): Markup {
  const { name, scenario, seed, settings, runs } = experiment;
  const changes = Object.entries(settings).map(([key, value]) => markup` &middot; <code>${key}=${value}</code>`);
  const assumptions = describeAssumptions(runs[0]!.result.assumptions, experiment.price);
  const fleets = runs.map(({ result }) => result.trace!.instances);
  const { charts, samples } = renderFleets(fleets, runs);
  const panels = runs.map(
    (run, index) => markup`<section><h3><code>${run.label}</code></h3>${renderBadges(run)}${charts[index]}</section>`,
  );
  return markup`<article>
<h1>${scenario.title}</h1><p>${scenario.description}</p>
<p class="muted"><code>${name}</code> &middot; seed ${seed}${changes}</p>
<div class="columns">${panels}</div>${LEGEND}
<div class="columns results">${renderFigures(experiment)}${renderAssumptions(assumptions, describeCaveats(experiment))}</div>
${samples}</article>`;
}

/** The main chart of each run, on one shared axis, and for large fleets the sections that look closer. */
function renderFleets(fleets: InstanceTimeline[][], runs: Run[]): { charts: Markup[]; samples?: Markup } {
  const nothing = markup`<p class="muted">No instance was launched.</p>`;
  if (fleets.flat().length === 0) return { charts: fleets.map(() => nothing) };
  const whole = lifetimeOf(fleets.flat());
  if (fleets.every(isSmall)) {
    return { charts: fleets.map((instances) => (instances.length > 0 ? renderTimeline(instances, whole) : nothing)) };
  }

  const group = (heading: string, sections: Section[]) =>
    sections.length > 0 && markup`<h2>${heading}</h2>${sections.map((section) => renderSection(section, runs))}`;
  const { events, periods } = sampleSections(fleets, whole);
  return {
    charts: renderFleetCharts(fleets, whole),
    samples: markup`${group('Instances worth a look', events)}${group('Period by period', periods)}`,
  };
}

function renderSection({ title, panels }: Section, runs: Run[]): Markup {
  const columns = runs.map(
    ({ label }, index) => markup`<section><h3><code>${label}</code></h3>${panels[index]}</section>`,
  );
  return markup`<details class="sample"><summary>${title}</summary><div class="columns">${columns}</div></details>`;
}

function renderBadges({ result }: Run): Markup {
  const badges = HARMS.map((harm) => {
    const { text, verdict } = cellOf(harm, result);
    return markup`<span class="badge ${verdict}">${harm.label}: ${text}</span>`;
  });
  return markup`<p class="badges">${badges}</p>`;
}

function renderFigures(experiment: Experiment): Markup {
  const { headings, rows } = figureTable(experiment);
  const body = rows.map(({ label, isPartOfRowAbove, cells }) => {
    const values = cells.map(({ text, verdict }) => markup`<td class="${verdict}">${text}</td>`);
    return markup`<tr><th scope="row" class="${isPartOfRowAbove && 'part'}">${label}</th>${values}</tr>`;
  });
  return markup`<div class="scroll"><h2>Results</h2><table>
<tr>${headings.map((heading) => markup`<th scope="col">${heading}</th>`)}</tr>${body}</table></div>`;
}

export function renderAssumptions(assumptions: Assumption[], caveats: string[]): Markup {
  const items = assumptions.map(
    ({ text, flag }) => markup`<li>${text} ${flag && markup`<code class="muted">${flag}</code>`}</li>`,
  );
  const notes = caveats.map((caveat) => markup`<p class="caveat">${caveat}</p>`);
  return markup`<div><h2>Assumptions</h2><ul>${items}</ul>${notes}</div>`;
}
