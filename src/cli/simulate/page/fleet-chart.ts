// The size of a whole fleet over time, as stacked areas.
import type { InstanceTimeline } from '../../../simulator/index.js';
import { formatDuration } from '../../format.js';
import { columnOf, renderAreaChart, spreadOverColumns } from '../../page/area-chart.js';
import { Axis, type Period } from '../../page/axis.js';
import { markup, type Markup } from '../../page/markup.js';
import { killedAJob } from './timeline.js';

const COLUMNS = 240;
/** From the bottom up. */
const LAYERS = ['working', 'booting', 'idle', 'hung'] as const;

/** One chart for each fleet. They share both scales, so that they can be compared by eye. */
export function renderFleetCharts(fleets: InstanceTimeline[][], period: Period): Markup[] {
  const axis = new Axis(period);
  const stacks = fleets.map((instances) => stack(instances, axis));
  const peak = Math.max(1, ...stacks.map((tops) => Math.ceil(Math.max(...tops.at(-1)!))));
  const columnTime = formatDuration((period.to - period.from) / COLUMNS);

  return fleets.map((instances, index) => {
    const areas = stacks[index]!.map((heights, layer) => ({ kind: LAYERS[layer]!, heights }));
    const kills = instances.filter((instance) => killedAJob(instance) && axis.includes(instance.endedAt));
    const killColumns = new Set(kills.map(({ endedAt }) => Math.floor(columnOf(endedAt, axis, COLUMNS))));
    const killMarks = [...killColumns].map((column) => `M${column} 0h.7v18h-.7z`).join('');
    const marks = markup`<path class="kill" d="${killMarks}"/>`;
    const chart = renderAreaChart({ title: 'Instances over time', axis, areas, peak, peakLabel: String(peak), marks });
    return markup`${chart}<p class="muted">Instances, averaged over ${columnTime}.${kills.length > 0 && ' Red marks are killed jobs.'}</p>`;
  });
}

/** For each layer and column, the mean number of instances in that layer or below it. */
function stack(instances: InstanceTimeline[], period: Period): number[][] {
  const tops = LAYERS.map(() => Array.from({ length: COLUMNS }, () => 0));
  for (const phase of instances.flatMap(({ phases }) => phases)) {
    for (const top of tops.slice(LAYERS.indexOf(phase.kind))) spreadOverColumns(top, period, phase, 1);
  }
  return tops;
}
