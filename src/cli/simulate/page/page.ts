// One file with no script and no request, so that it can be mailed, and opened anywhere.
import { chunk } from '../../../runtime/collections.js';
import { DAY_MS } from '../../../runtime/clock.js';
import type { InstanceTimeline } from '../../../simulator/index.js';
import { counted, formatNumber } from '../../format.js';
import type { Experiment, Run } from '../experiment.js';
import { FIGURES, HARMS } from '../figures.js';
import { Axis } from './axis.js';
import { markup, type Markup } from './markup.js';
import { renderOverview } from './overview.js';
import { STYLE } from './style.js';
import { killedAJob, renderTimeline } from './timeline.js';

/** A browser lays out only the groups that are open, which keeps a day of 5,000 jobs quick. */
const GROUP_SIZE = 50;
const MOST_NOTABLE = 12;

const NOTABLE: [title: string, test: (instance: InstanceTimeline) => boolean][] = [
  ['Killed a job', killedAJob],
  ['Spared by the job check', ({ decisions }) => decisions.some(({ reason }) => reason === 'job-running')],
  ['Spared by the window', sparedByWindow],
  ['Never ran a job', ({ phases }) => phases.every(({ job }) => !job)],
];

function sparedByWindow({ phases, decisions }: InstanceTimeline): boolean {
  const duringAJob = (at: number) =>
    phases.some(({ job, from, to }) => job?.ending === 'success' && from < at && at < to);
  return decisions.some(({ reason, at }) => reason === 'window-started' && duringAJob(at));
}

const LEGEND = markup`<p class="legend">
<span><i class="booting"></i>booting</span><span><i class="working"></i>working</span><span><i class="idle"></i>idle</span>
<span><i class="hung"></i>hung</span><span><i class="flag"></i>reported busy</span>
<span><i class="lie"></i>wrongly reported not busy</span>
<span><b class="decision"></b>decision</span><span><b class="removal"></b>terminated</span></p>`;

/** The runs need their traces. */
export function renderPage(experiments: Experiment[]): string {
  const title = experiments.length === 1 ? experiments[0]!.scenario.title : 'The incidents';
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title} - runnerctl simulate</title>
<style>${STYLE}</style>
<main>${experiments.map(renderExperiment)}</main>
<footer>The handlers are the real ones; EC2, SQS, SSM and GitHub are simulated. Times are UTC.
Point at a bar or a mark for its meaning.</footer>
</html>
`.source;
}

function renderExperiment(experiment: Experiment): Markup {
  const { name, scenario, seed, settings, runs } = experiment;
  const changes = Object.entries(settings).map(([key, value]) => markup` &middot; <code>${key}=${value}</code>`);
  const everyInstance = runs.flatMap(({ result }) => result.trace!.instances);
  // One axis for all the runs, so that they can be compared by eye.
  const axis = everyInstance.length > 0 ? new Axis(everyInstance) : undefined;
  return markup`<article>
<h1>${scenario.title}</h1><p>${scenario.description}</p>
<p class="muted"><code>${name}</code> &middot; seed ${seed}${changes}</p>
${renderComparison(experiment)}${LEGEND}
${runs.map((run, index) => renderRun(run, `${name}-${index}`, axis))}</article>`;
}

function renderComparison({ compared, runs }: Experiment): Markup {
  const headings = FIGURES.map(({ label }) => markup`<th scope="col">${label}</th>`);
  const rows = runs.map(({ value, result }) => {
    const cells = FIGURES.map((figure) => {
      const verdict = figure.isHarm && (figure.isHarm(result) ? 'bad' : 'good');
      return markup`<td class="${verdict}">${figure.text(result)}</td>`;
    });
    return markup`<tr>${compared && markup`<th scope="row"><code>${value}</code></th>`}${cells}</tr>`;
  });
  return markup`<div class="scroll"><table>${compared && markup`<caption><code>${compared}</code></caption>`}
<tr>${compared && markup`<th scope="col">Value</th>`}${headings}</tr>${rows}</table></div>`;
}

function renderRun({ label, result }: Run, id: string, axis: Axis | undefined): Markup {
  const { instances } = result.trace!;
  const harms = HARMS.filter((figure) => figure.isHarm!(result));
  const badges = harms.map((figure) => markup`<span class="badge bad">${figure.label}: ${figure.text(result)}</span>`);
  const body =
    !axis || instances.length === 0
      ? markup`<p class="muted">No instance was launched.</p>`
      : instances.length <= GROUP_SIZE
        ? renderTimeline(instances, axis, true)
        : renderLargeFleet(instances, id, axis);
  return markup`<section><h2><code>${label}</code>${badges}
${result.jobsKilled + result.jobsStranded === 0 && markup`<span class="badge good">No job killed or stranded</span>`}</h2>${body}</section>`;
}

function renderLargeFleet(instances: InstanceTimeline[], runId: string, axis: Axis): Markup {
  const notable = NOTABLE.map(([title, test]) => {
    const found = instances.filter(test);
    const shown = found.slice(0, MOST_NOTABLE);
    // Each on an axis of its own, for they can be hours apart.
    const timelines = shown.map((instance) => renderTimeline([instance], new Axis([instance]), true));
    const count = `${shown.length < found.length ? `the first ${shown.length} of ` : ''}${formatNumber(found.length)}`;
    return (
      found.length > 0 && markup`<details class="notable"><summary>${title}: ${count}</summary>${timelines}</details>`
    );
  });

  const groups = chunk(instances, GROUP_SIZE).map((members, index) => {
    return { members, id: `${runId}-${index}`, at: members[0]!.launchedAt };
  });
  const labelFrom = axis.to - axis.from > 2 * DAY_MS ? 5 : 11;
  const details = groups.map(({ members, id, at }) => {
    const label = new Date(at).toISOString().slice(labelFrom, 16).replace('T', ' ');
    return markup`<details><summary class="${members.some(killedAJob) && 'bad'}">${label}</summary>
<div id="${id}">${renderTimeline(members, new Axis(members), false)}</div></details>`;
  });
  return markup`${renderOverview(instances, axis, groups)}${notable}
<p class="muted">All ${counted(instances.length, 'instance')} by launch time, ${GROUP_SIZE} to a group. Pick one here or in the chart.</p>
<div class="groups">${details}</div>`;
}
