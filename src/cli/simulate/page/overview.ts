import type { InstanceTimeline } from '../../../simulator/index.js';
import type { Axis } from './axis.js';
import { markup, type Markup } from './markup.js';
import { killedAJob } from './timeline.js';

const COLUMNS = 288;
/** From the bottom up. */
const LAYERS = ['working', 'booting', 'idle', 'hung'] as const;

/** For each layer, the mean number of instances in it or below it, column by column. */
function stack(instances: InstanceTimeline[], axis: Axis): number[][] {
  const columnOf = (at: number) => ((at - axis.from) / (axis.to - axis.from)) * COLUMNS;
  const tops = LAYERS.map(() => Array.from({ length: COLUMNS }, () => 0));
  for (const { kind, from, to } of instances.flatMap(({ phases }) => phases)) {
    const [start, end] = [columnOf(from), columnOf(to)];
    for (let column = Math.floor(start); column < end; column++) {
      const share = Math.min(end, column + 1) - Math.max(start, column);
      for (const top of tops.slice(LAYERS.indexOf(kind))) top[column]! += share;
    }
  }
  return tops;
}

/** The whole fleet over time. Each link jumps to the instances that were launched from its time on. */
export function renderOverview(instances: InstanceTimeline[], axis: Axis, links: { id: string; at: number }[]): Markup {
  const tops = stack(instances, axis);
  const peak = Math.max(1, Math.ceil(Math.max(...tops.at(-1)!)));
  const areas = tops.map((top, layer) => {
    const steps = top.map((height) => `V${(peak - height).toFixed(2)}h1`).join('');
    return markup`<path class="${LAYERS[layer]}" d="M0 ${peak}${steps}V${peak}z"/>`;
  });
  const kills = instances
    .filter(killedAJob)
    .map(({ endedAt }) => markup`<b class="kill" style="left:${axis.percent(endedAt)}%"></b>`);
  const jumps = links.map(({ id, at }, index) => {
    const style = axis.span(at, links[index + 1]?.at ?? axis.to);
    return markup`<a href="#${id}" style="${style}" tabindex="-1" aria-hidden="true"></a>`;
  });
  return markup`<div class="timeline">${axis.render()}<div class="row overview">
<small>the fleet, up to ${peak} instances</small><span class="track">
<svg viewBox="0 0 ${COLUMNS} ${peak}" preserveAspectRatio="none" role="img" aria-label="Instances over time">${areas.reverse()}</svg>
${kills}${jumps}</span></div></div>`;
}
