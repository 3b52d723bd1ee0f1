import { toIsoTime } from '../../runtime/iso-time.js';
import { SWEEP_CATEGORIES } from '../../scale-down/decision.js';
import { EXIT, type ExitCode } from '../exit.js';
import { counted, formatDuration } from '../format.js';
import { styled, type Span, type Terminal } from '../terminal.js';
import { openFleet, previewSweep, withJobs, type FleetOptions } from './preview.js';
import { CATEGORY_STYLES, dangerTo, type InstanceView } from './view.js';

const HEADINGS = ['INSTANCE', 'AGE', 'OWNER', 'RUNNER', 'JOB', 'NEXT SWEEP', 'WHY', 'COULD GO'];

export async function status(options: FleetOptions, terminal: Terminal): Promise<ExitCode> {
  const fleet = await openFleet(options, terminal);
  const { detailed: decisions, result: census } = await previewSweep(fleet, terminal);
  const oldestFirst = decisions.toSorted((a, b) => a.instance.launchedAt - b.instance.launchedAt);
  const instances = await withJobs(fleet, oldestFirst, options, terminal);
  const now = fleet.services.clock.now();
  const { environment, region, settingsFrom, windowSeconds } = fleet.about;

  if (options.json) {
    terminal.printJson({ ...fleet.about, at: toIsoTime(now), census, instances });
  } else {
    const window = windowSeconds > 0 ? `window ${windowSeconds} s` : 'window off';
    terminal.print(styled('bold', environment), ` in ${region}, ${window}; settings from ${settingsFrom}`);
    terminal.print();
    if (instances.length === 0) terminal.print(`No pending or running instance has ghr:environment=${environment}.`);
    else printInstances(instances, now, terminal);
    const counts = SWEEP_CATEGORIES.filter((name) => census[name]! > 0).map((name) => `${census[name]} ${name}`);
    if (counts.length > 0) terminal.print(`${counted(census.evaluated!, 'instance')}: ${counts.join(', ')}`);
  }

  for (const problem of new Set(instances.flatMap((view) => dangerTo(view) ?? view.error ?? [])))
    terminal.warn(problem);
  return census.unknown! > 0 ? EXIT.unreachable : EXIT.ok;
}

function printInstances(instances: InstanceView[], now: number, terminal: Terminal): void {
  terminal.printTable([HEADINGS.map((text) => styled('bold', text)), ...instances.map((view) => rowOf(view, now))]);
  terminal.print();
  const meanings = new Map(instances.map(({ reason, meaning }) => [reason, meaning]));
  terminal.printTable([...meanings].map(([reason, meaning]) => [reason, styled('dim', meaning)]));
  terminal.print();
}

function rowOf(view: InstanceView, now: number): Span[] {
  const waitMs = view.removableAt ? Date.parse(view.removableAt) - now : undefined;
  const unsure = view.jobLookup === 'failed' || view.jobLookup === 'incomplete';
  return [
    view.instanceId,
    formatDuration(now - Date.parse(view.launchedAt)),
    view.owner ?? '-',
    [view.reading, ...view.runners.map(({ id }) => `#${id}`)].join(' '),
    view.job ?? (view.lastStartedJob ? styled('dim', `last ${view.lastStartedJob}`) : unsure ? '?' : '-'),
    styled(view.verdict === 'terminate' ? 'red' : undefined, view.verdict),
    styled(CATEGORY_STYLES[view.category], view.reason),
    waitMs === undefined ? '-' : waitMs > 0 ? `in ${formatDuration(waitMs)}` : 'now',
  ];
}
