// Instances as rows of bars: what each really did, what GitHub reported, and what the handlers decided.
import { MINUTE_MS, SECOND_MS } from '../../../runtime/clock.js';
import type { InstanceTimeline, Phase } from '../../../simulator/index.js';
import { clockTime, formatDuration } from '../../format.js';
import { printableWithin } from '../../terminal.js';
import { jobEnding, jobName, shortenIds } from '../wording.js';
import { Axis, overlaps, type Period } from '../../page/axis.js';
import { markup, type Markup } from '../../page/markup.js';

/** With more instances than this there is no room to write each decision's reason beside it. */
const MAX_ANNOTATED_ROWS = 3;
/** The share of a chart's width that one letter of an annotation needs. */
const LETTER_PERCENT = 1.5;
/** Longer names lose their middle, which keeps both a matrix job's values and its id in sight. */
const LONGEST_NAME = 100;
/** The share of the period that is added on the right, for the text beside the last mark. */
const RIGHT_MARGIN = 0.2;
/** Rows without annotations mark only these and the termination, because more marks would hide short bars. */
const SPARING_REASONS = new Set(['window-started', 'job-running']);

export const killedAJob = ({ phases }: InstanceTimeline): boolean => phases.some(({ job }) => job?.ending === 'killed');

/** From the first launch to the last termination. `instances` must not be empty. */
export function lifetimeOf(instances: InstanceTimeline[]): Period {
  const from = instances.reduce((first, { launchedAt }) => Math.min(first, launchedAt), Infinity);
  return { from, to: instances.reduce((last, { endedAt }) => Math.max(last, endedAt), from + MINUTE_MS) };
}

/** The part of an instance's life that falls in the period. */
export function clip(instance: InstanceTimeline, period: Period): InstanceTimeline {
  return {
    ...instance,
    phases: instance.phases.filter((phase) => overlaps(phase, period)),
    reportedBusy: instance.reportedBusy.filter(([from, to]) => overlaps({ from, to }, period)),
    decisions: instance.decisions.filter(({ at }) => period.from <= at && at <= period.to + SECOND_MS),
  };
}

/** Draws a row for each instance. A row opens to tell the instance's story in words. */
export function renderTimeline(instances: InstanceTimeline[], { from, to }: Period): Markup {
  const axis = new Axis({ from, to: to + (to - from) * RIGHT_MARGIN });
  const annotated = instances.length <= MAX_ANNOTATED_ROWS;
  const rows = instances.map((instance) => {
    const name = rowName(instance);
    const label = markup`<span class="name" title="${name} on ${shortenIds(instance.id)}">${name}</span>`;
    const track = renderTrack(instance, axis, annotated);
    return markup`<details><summary class="row">${label}${track}</summary>${renderStory(instance)}</details>`;
  });
  return markup`<div class="timeline${annotated && ' annotated'}">${axis.render()}${rows}</div>`;
}

const displayName = (job: NonNullable<Phase['job']>) => printableWithin(LONGEST_NAME, jobName(job));

function rowName({ phases }: InstanceTimeline): string {
  const jobs = phases.flatMap(({ job }) => job ?? []);
  const job = jobs.find(({ ending }) => ending === 'killed') ?? jobs[0];
  if (!job) return 'no job';
  return jobs.length === 1 ? displayName(job) : `${displayName(job)} and ${jobs.length - 1} more`;
}

function describePhase(phase: Phase): string {
  const { kind, job, from, to } = phase;
  return `${kind} for ${formatDuration(to - from)}${job ? `: ${displayName(job)} ${jobEnding(job, phase)}` : ''}`;
}

function renderTrack(instance: InstanceTimeline, axis: Axis, annotated: boolean): Markup {
  const bar = (kind: string, period: Period) => markup`<i class="${kind}" style="${axis.span(period)}"></i>`;
  const phases = instance.phases.map((phase) => {
    const title = `${clockTime(phase.from)} ${describePhase(phase)}`;
    return markup`<i class="${phase.kind}" style="${axis.span(phase)}" title="${title}"></i>`;
  });
  // Each job is first underlined as wrongly reported. The flag's line then covers the parts that GitHub got right.
  const wrongReports = instance.phases.filter(({ job }) => job).map((phase) => bar('wrong', phase));
  const flags = instance.reportedBusy.map(([from, to]) => bar('flag', { from, to }));
  const killed = killedAJob(instance) && markup`<em style="left:${axis.percent(instance.endedAt)}%">job killed</em>`;
  return markup`<span class="track">${phases}${wrongReports}${flags}${renderDecisions(instance, axis, annotated)}${killed}</span>`;
}

/** An annotation goes on the first of three lines that has room for it. Every mark has a tooltip. */
function renderDecisions({ decisions, endedAt }: InstanceTimeline, axis: Axis, annotated: boolean): Markup[] {
  const lineIsFreeFrom = annotated ? [0, 0, 0] : [];
  const marked = decisions.filter(
    ({ reason, message }) => annotated || message.startsWith('terminated') || SPARING_REASONS.has(reason),
  );
  return marked.map(({ at, reason, message }) => {
    const left = axis.percent(Math.min(at, endedAt));
    const action = /^(terminated|launched)/.exec(message)?.[0];
    const text = action ?? reason;
    const line = lineIsFreeFrom.findIndex((free) => free <= left);
    if (line >= 0) lineIsFreeFrom[line] = left + text.length * LETTER_PERCENT;
    const annotation = line >= 0 && markup`<small class="line-${line}">${text}</small>`;
    const kind = action === 'terminated' ? 'removal' : 'decision';
    return markup`<b class="${kind}" style="left:${left}%" title="${clockTime(at)} ${shortenIds(message)}">${annotation}</b>`;
  });
}

function renderStory({ phases, decisions, reportedBusy }: InstanceTimeline): Markup {
  const events = [
    ...phases
      .filter(({ job, from, to }) => job || to - from >= SECOND_MS)
      .map((phase) => ({ at: phase.from, text: describePhase(phase) })),
    ...reportedBusy.map(([at, to]) => ({ at, text: `reported busy until ${clockTime(to)}` })),
    ...decisions.map(({ at, reason, message }) => ({ at, text: `${shortenIds(message)} [${reason}]` })),
  ].sort((a, b) => a.at - b.at);
  return markup`<ol>${events.map(({ at, text }) => markup`<li><time>${clockTime(at)}</time> ${text}</li>`)}</ol>`;
}
