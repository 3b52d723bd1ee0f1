import { SECOND_MS } from '../../../runtime/clock.js';
import type { InstanceTimeline, Phase } from '../../../simulator/index.js';
import { formatDuration } from '../../format.js';
import { clockTime, jobEnding, shortenIds } from '../figures.js';
import type { Axis } from './axis.js';
import { markup, type Markup } from './markup.js';

/** With more instances than this there is no room to write each decision's reason beside it. */
const MOST_ANNOTATED = 3;
/** The share of the width that one letter of a label needs. */
const LETTER_PERCENT = 0.76;

export const killedAJob = ({ phases }: InstanceTimeline): boolean => phases.some(({ job }) => job?.ending === 'killed');

/** One row an instance. Where `expandable`, a row opens to tell its story in words. */
export function renderTimeline(instances: InstanceTimeline[], axis: Axis, expandable: boolean): Markup {
  const annotated = instances.length <= MOST_ANNOTATED;
  const rows = instances.map((instance) => {
    const row = markup`<code>${shortenIds(instance.id)}</code>${renderTrack(instance, axis, annotated)}`;
    return expandable
      ? markup`<details><summary class="row">${row}</summary>${renderStory(instance)}</details>`
      : markup`<div class="row">${row}</div>`;
  });
  return markup`<div class="timeline${annotated && ' annotated'}">${axis.render()}${rows}</div>`;
}

function describePhase(phase: Phase): string {
  const { kind, job, from, to } = phase;
  const what = job ? `: ${job.repository}#${job.id} ${jobEnding({ ...phase, job })}` : '';
  return `${kind} for ${formatDuration(to - from)}${what}`;
}

function renderTrack(instance: InstanceTimeline, axis: Axis, annotated: boolean): Markup {
  const phases = instance.phases.map((phase) => {
    const title = `${clockTime(phase.from)} ${describePhase(phase)}`;
    return markup`<i class="${phase.kind}" style="${axis.span(phase.from, phase.to)}" title="${title}"></i>`;
  });
  const flags = instance.reportedBusy.map(([from, to]) => markup`<i class="flag" style="${axis.span(from, to)}"></i>`);
  const lies = instance.phases
    .filter(({ job }) => job)
    .map(({ from, to }) => markup`<i class="lie" style="${axis.span(from, to)}"></i>`);

  // Labels go on the first of two lines that has room; the rest keep their tooltip.
  const freeFrom = annotated ? [0, 0] : [];
  const decisions = instance.decisions.map(({ at, reason, message }) => {
    const left = axis.percent(Math.min(at, instance.endedAt));
    const line = freeFrom.findIndex((free) => free <= left);
    const kind = message.startsWith('terminated') ? 'removal' : 'decision';
    const text = kind === 'removal' ? 'terminated' : message.startsWith('launched') ? 'launched' : reason;
    if (line >= 0) freeFrom[line] = left + text.length * LETTER_PERCENT;
    const label = line >= 0 && markup`<small class="line-${line}">${text}</small>`;
    return markup`<b class="${kind}" style="left:${left}%" title="${clockTime(at)} ${shortenIds(message)}">${label}</b>`;
  });
  const killed = killedAJob(instance) && markup`<em style="left:${axis.percent(instance.endedAt)}%">job killed</em>`;
  // Each job is underlined as a lie first, and the flag then covers the parts that GitHub got right.
  return markup`<span class="track">${phases}${lies}${flags}${decisions}${killed}</span>`;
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
