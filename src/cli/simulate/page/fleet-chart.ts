// The size of a whole fleet over time, as stacked areas.
import type { InstanceTimeline } from '../../../simulator/index.js';
import { formatDuration } from '../../format.js';
import { Axis, overlaps, type Period } from './axis.js';
import { markup, type Markup } from './markup.js';
import { killedAJob } from './timeline.js';

const COLUMNS = 240;
/** The height of the drawing, in its own units. */
const HEIGHT = 300;
/** From the bottom up. */
const LAYERS = ['working', 'booting', 'idle', 'hung'] as const;

/** One chart for each fleet. They share both scales, so that they can be compared by eye. */
export function renderFleetCharts(fleets: InstanceTimeline[][], period: Period): Markup[] {
  const axis = new Axis(period);
  const stacks = fleets.map((instances) => stack(instances, axis));
  const peak = Math.max(1, ...stacks.map((tops) => Math.ceil(Math.max(...tops.at(-1)!))));
  const columnTime = formatDuration((period.to - period.from) / COLUMNS);

  return fleets.map((instances, index) => {
    const areas = stacks[index]!.map((top, layer) => {
      const steps = top.map((count) => `V${Math.round(HEIGHT * (1 - count / peak))}h1`).join('');
      return markup`<path class="${LAYERS[layer]}" d="M0 ${HEIGHT}${steps}V${HEIGHT}z"/>`;
    });
    const kills = instances.filter((instance) => killedAJob(instance) && axis.includes(instance.endedAt));
    const killColumns = new Set(kills.map(({ endedAt }) => Math.floor(columnOf(endedAt, axis))));
    const killMarks = [...killColumns].map((column) => `M${column} 0h.7v18h-.7z`).join('');
    return markup`<div class="timeline fleet">${axis.render()}<div class="row">
<span class="scale"><span>${peak}</span><span>0</span></span>
<svg viewBox="0 0 ${COLUMNS} ${HEIGHT}" preserveAspectRatio="none" role="img" aria-label="Instances over time">${areas.reverse()}<path class="kill" d="${killMarks}"/></svg>
</div></div><p class="muted">Instances, averaged over ${columnTime}.${kills.length > 0 && ' Red marks are killed jobs.'}</p>`;
  });
}

const columnOf = (at: number, { from, to }: Period) => Math.min(1, Math.max(0, (at - from) / (to - from))) * COLUMNS;

/** For each layer and column, the mean number of instances in that layer or below it. */
function stack(instances: InstanceTimeline[], period: Period): number[][] {
  const tops = LAYERS.map(() => Array.from({ length: COLUMNS }, () => 0));
  for (const phase of instances.flatMap(({ phases }) => phases.filter((one) => overlaps(one, period)))) {
    const [start, end] = [columnOf(phase.from, period), columnOf(phase.to, period)];
    for (let column = Math.floor(start); column < end; column++) {
      const share = Math.min(end, column + 1) - Math.max(start, column);
      for (const top of tops.slice(LAYERS.indexOf(phase.kind))) top[column]! += share;
    }
  }
  return tops;
}
