import { isLive, type Instance } from '../../fleet/instance.js';
import { instanceIdsIn } from '../../fleet/runner.js';
import { APPLICATION, TAG } from '../../fleet/tags.js';
import type { SweepReason } from '../../scale-down/decision.js';
import { EXIT, UsageError, type ExitCode } from '../exit.js';
import { formatDuration } from '../format.js';
import { styled, type Span, type Terminal } from '../terminal.js';
import { openFleet, previewSweep, stepDeadline, withJobs, type Fleet, type FleetOptions } from './preview.js';
import { CATEGORY_STYLES, dangerTo, type InstanceView } from './view.js';

const AFTER_ITS_JOB = 'once its job has ended and it has been idle for the window';

/** For the verdicts that name no time. */
const CONDITIONS: Partial<Record<SweepReason, string>> = {
  busy: AFTER_ITS_JOB,
  'job-running': AFTER_ITS_JOB,
  bypassed: `not until its ${TAG.bypassRemoval} tag is removed`,
  'no-owner': `never by scale-down; set its ${TAG.owner} and ${TAG.ownerType} tags, or terminate it yourself`,
  'idle-reserve': 'once the idle period ends, or another runner takes its place in the reserve',
  'reading-failed': 'not while its runner cannot be read',
};

const JOB_LOOKUPS = {
  none: 'none in progress',
  failed: 'unknown: the jobs API could not be read',
  incomplete: 'none found, but the organisation is too large to scan in full',
  'not-asked': 'not looked up',
};

export async function explain(name: string, options: FleetOptions, terminal: Terminal): Promise<ExitCode> {
  const instanceId = instanceIdsIn(name).at(-1);
  if (!instanceId) {
    throw new UsageError(
      `${name} is not an instance id or a runner's name`,
      'Both end in an id such as i-0123456789abcdef0; "runnerctl status" lists them.',
    );
  }
  const fleet = await openFleet(options, terminal);
  const describe = async () => (await fleet.services.instances.describe({ ids: [instanceId] }, stepDeadline(fleet)))[0];

  let absence = absenceOf(await describe(), fleet);
  const decisions = absence ? [] : (await previewSweep(fleet, terminal)).detailed;
  const verdicts = decisions.filter(({ instance }) => instance.id === instanceId);
  const [view] = await withJobs(fleet, verdicts, options, terminal);
  if (!view) {
    absence ??= absenceOf(await describe(), fleet) ?? ['unlisted', "is too new for EC2's listings; ask again shortly"];
    const meaning = `${instanceId} ${absence[1]}.`;
    if (options.json) terminal.printJson({ ...fleet.about, instanceId, inFleet: false, reason: absence[0], meaning });
    else terminal.print(meaning);
    return EXIT.notInFleet;
  }

  if (options.json) terminal.printJson({ ...fleet.about, inFleet: true, ...view });
  else printExplanation(view, fleet, terminal);
  const danger = dangerTo(view);
  if (danger) terminal.warn(danger);
  return view.category === 'unknown' ? EXIT.unreachable : EXIT.ok;
}

/** Why no sweep of this environment sees the instance, if none does. */
function absenceOf(instance: Instance | undefined, { about }: Fleet): [reason: string, meaning: string] | undefined {
  if (!instance) {
    const causes = 'it is in another region or account, or was terminated over an hour ago';
    return ['unknown', `is not known to EC2 in ${about.region}: ${causes}`];
  }
  const { environment } = instance;
  if (!environment) {
    const tags = `${TAG.application}=${APPLICATION} and ${TAG.environment}`;
    return ['not-a-runner', `is ${instance.state}, but scale-down sees only instances tagged ${tags}`];
  }
  if (environment !== about.environment) {
    return ['other-environment', `is ${instance.state} in environment ${environment}, not ${about.environment}`];
  }
  if (isLive(instance)) return undefined;
  return instance.state.startsWith('stop')
    ? ['stopped', `is ${instance.state}, and scale-down leaves it alone`]
    : ['terminated', `is ${instance.state}. If scale-down did that, its log has "terminated ${instance.id}" and why`];
}

function printExplanation(view: InstanceView, { about, services }: Fleet, terminal: Terminal): void {
  const now = services.clock.now();
  const when = (time: string) => {
    const aheadMs = Date.parse(time) - now;
    const relative = aheadMs > 0 ? `in ${formatDuration(aheadMs)}` : `${formatDuration(-aheadMs)} ago`;
    return `${time.replace(/\.\d+/, '')} (${relative})`;
  };
  const couldGo =
    view.verdict === 'terminate'
      ? 'at the next sweep'
      : view.removableAt && view.category !== 'unknown'
        ? `at the first sweep after ${when(view.removableAt)}, if nothing changes`
        : (CONDITIONS[view.reason] ?? 'a later sweep decides');
  const runners = view.runners.map(({ id, name, online, busy }) => {
    return `${name} (#${id}), reported ${online ? 'online' : 'offline'} and ${busy ? 'busy' : 'not busy'}`;
  });
  const unread = view.reading === 'unknown' || view.reading === 'unread';
  const facts: [string, string | null][] = [
    ['Could go', couldGo],
    ['Since', view.since && when(view.since)],
    ['Error', view.error],
    ['Instance', `${view.state} in ${about.region}, launched ${when(view.launchedAt)}`],
    ['Owner', view.owner],
    ['Runner', runners.join('; ') || (unread ? 'not read' : 'none registered')],
    ['Labels', view.runners.flatMap(({ labels }) => labels).join(', ')],
    ['Job', view.jobLookup === 'found' ? `${view.job}, in progress` : JOB_LOOKUPS[view.jobLookup]],
    ['Last started', view.lastStartedJob],
    ['Launched for', view.launchedFor],
    ['Window', about.windowSeconds > 0 ? `${about.windowSeconds} s` : 'off'],
    ['Settings', about.settingsFrom],
    ...Object.entries(view.tags).map(([key, value], at): [string, string] => [at ? '' : 'Tags', `${key}=${value}`]),
  ];

  terminal.print(
    styled('bold', `The next sweep would ${view.verdict} ${view.instanceId}`),
    `: ${view.meaning} `,
    styled(CATEGORY_STYLES[view.category], `[${view.reason}]`),
  );
  terminal.print();
  const rows = facts.flatMap(([label, value]): Span[][] => (value ? [[styled('dim', label), value]] : []));
  terminal.printTable(rows, { indent: '  ' });
}
