// A large fleet has too many instances to draw them all. These sections draw the ones that are worth a look.
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../../runtime/clock.js';
import { groupBy } from '../../../runtime/collections.js';
import type { InstanceTimeline } from '../../../simulator/index.js';
import { counted, formatNumber, hourAndMinute } from '../../format.js';
import { calendarDay, overlaps, type Period } from '../../page/axis.js';
import { renderFleetCharts } from './fleet-chart.js';
import { markup, type Markup } from '../../page/markup.js';
import { clip, lifetimeOf, renderTimeline } from './timeline.js';

/** The rows of all the sections together stay within this, however many jobs and runs there are. */
const BYTES_FOR_ROWS = 2_000_000;
const MAX_EXAMPLES = 8;
const MAX_ROWS_OF_AN_HOUR = 40;
const MAX_PERIODS = 12;
const PERIOD_LENGTHS_MS = [6 * HOUR_MS, 12 * HOUR_MS, DAY_MS, 2 * DAY_MS, 7 * DAY_MS, 14 * DAY_MS];

export interface Section {
  title: string;
  /** One for each run. */
  panels: Markup[];
}

/** Each finds the moment at which the thing happened to an instance, if it did. */
const EVENTS: [title: string, momentOf: (instance: InstanceTimeline) => number | undefined][] = [
  ['Killed a job', ({ phases }) => phases.find(({ job }) => job?.ending === 'killed')?.to],
  ['Spared by the job check', ({ decisions }) => decisions.find(({ reason }) => reason === 'job-running')?.at],
  ['Spared by the window', sparedByWindowAt],
  ['Never ran a job', ({ phases, endedAt }) => (phases.some(({ job }) => job) ? undefined : endedAt)],
];

function sparedByWindowAt({ phases, decisions }: InstanceTimeline): number | undefined {
  const isDuringAJob = (at: number) =>
    phases.some(({ job, from, to }) => job?.ending === 'success' && from < at && at < to);
  return decisions.find(({ reason, at }) => reason === 'window-started' && isDuringAJob(at))?.at;
}

/** `fleets` holds the instances of each run, and `whole` is the time that they cover. */
export function sampleSections(fleets: InstanceTimeline[][], whole: Period): { events: Section[]; periods: Section[] } {
  const periods = splitIntoPeriods(whole);
  const bytesPerPanel = BYTES_FOR_ROWS / (fleets.length * (EVENTS.length + periods.length));
  return {
    events: EVENTS.flatMap(([title, momentOf]) => eventSection(title, momentOf, fleets, bytesPerPanel)),
    periods: periods.flatMap((period) => periodSection(period, fleets, bytesPerPanel)),
  };
}

/** Renders as many of the first items as fit, up to `maxCount`. */
function renderWithin<T>(items: T[], maxCount: number, maxBytes: number, render: (some: T[]) => Markup): Markup {
  for (let count = Math.min(items.length, maxCount); count > 0; count = Math.floor(count * 0.8)) {
    const rendered = render(items.slice(0, count));
    if (Buffer.byteLength(rendered.source) <= maxBytes) return rendered;
  }
  return markup`<p class="muted">${items.length > 0 ? 'These instances did too much to be drawn here.' : 'None.'}</p>`;
}

const within = (period: Period, bounds: Period): Period => ({
  from: Math.max(period.from, bounds.from),
  to: Math.min(period.to, bounds.to),
});

function eventSection(
  title: string,
  momentOf: (instance: InstanceTimeline) => number | undefined,
  fleets: InstanceTimeline[][],
  maxBytes: number,
): Section[] {
  const casesByRun = fleets.map((instances) =>
    instances.flatMap((instance) => {
      const at = momentOf(instance);
      return at === undefined ? [] : { instance, at };
    }),
  );
  if (casesByRun.every((cases) => cases.length === 0)) return [];
  const panels = casesByRun.map((cases) =>
    renderWithin(cases, MAX_EXAMPLES, maxBytes, (shown) => {
      // Each example has an axis of its own, because they can be days apart.
      const examples = shown.map(({ instance, at }) => {
        const period = within(lifetimeOf([instance]), { from: at - HOUR_MS, to: at + HOUR_MS });
        return markup`<p class="muted">${calendarDay(at)}</p>${renderTimeline([clip(instance, period)], period)}`;
      });
      return markup`<p>${shareShown(shown.length, cases.length)}.</p>${examples}`;
    }),
  );
  return [{ title: `${title}: ${casesByRun.map((cases) => formatNumber(cases.length)).join(' → ')}`, panels }];
}

const shareShown = (shown: number, all: number) =>
  `${shown < all ? `The first ${shown} of ` : ''}${counted(all, 'instance')}`;

function splitIntoPeriods({ from, to }: Period): Period[] {
  const lengthMs = PERIOD_LENGTHS_MS.find((ms) => (to - from) / ms < MAX_PERIODS) ?? PERIOD_LENGTHS_MS.at(-1)!;
  const unitMs = Math.min(lengthMs, DAY_MS);
  const periods: Period[] = [];
  for (let start = Math.floor(from / unitMs) * unitMs; start < to; start += lengthMs) {
    periods.push({ from: start, to: start + lengthMs });
  }
  return periods;
}

function describePeriod({ from, to }: Period): string {
  if (to - from < DAY_MS) return `${calendarDay(from)}, ${hourAndMinute(from)} to ${hourAndMinute(to)}`;
  return to - from === DAY_MS ? calendarDay(from) : `${calendarDay(from)} to ${calendarDay(to - 1)}`;
}

const jobsStartedIn = ({ phases }: InstanceTimeline, { from, to }: Period) =>
  phases.filter((phase) => phase.job && from <= phase.from && phase.from < to);

/** The fleet during one period, and the instances of its busiest hour. The first run decides which hour that is. */
function periodSection(period: Period, fleets: InstanceTimeline[][], maxBytes: number): Section[] {
  const starts = fleets[0]!.flatMap((instance) => jobsStartedIn(instance, period));
  const startsByHour = [...groupBy(starts, ({ from }) => from - (from % HOUR_MS))];
  if (startsByHour.length === 0) return [];
  const [hourStart] = startsByHour.reduce((busiest, other) => (other[1].length > busiest[1].length ? other : busiest));
  const hour = { from: hourStart, to: hourStart + HOUR_MS };

  // Ordering the rows by job puts the same job at about the same height in every run.
  const firstJobId = (instance: InstanceTimeline) => jobsStartedIn(instance, hour)[0]!.job!.id;
  const busyByRun = fleets.map((instances) =>
    instances
      .filter((instance) => jobsStartedIn(instance, hour).length > 0)
      .sort((a, b) => firstJobId(a) - firstJobId(b)),
  );
  const shownPeriod = within(lifetimeOf(busyByRun.flatMap((instances) => instances.slice(0, MAX_ROWS_OF_AN_HOUR))), {
    from: hour.from - 10 * MINUTE_MS,
    to: hour.to + HOUR_MS,
  });
  const charts = renderFleetCharts(
    fleets.map((instances) => instances.filter((instance) => overlaps(lifetimeOf([instance]), period))),
    period,
  );
  const panels = busyByRun.map((instances, run) => {
    const rows = renderWithin(instances, MAX_ROWS_OF_AN_HOUR, maxBytes, (shown) => {
      const when = `${calendarDay(hour.from)} ${hourAndMinute(hour.from)}`;
      const clipped = shown.map((instance) => clip(instance, shownPeriod));
      return markup`<p>${shareShown(shown.length, instances.length)} that started a job in the busiest hour, from ${when}.</p>
${renderTimeline(clipped, shownPeriod)}`;
    });
    return markup`${charts[run]}${rows}`;
  });
  return [{ title: `${describePeriod(period)}: ${counted(starts.length, 'job')} started`, panels }];
}
