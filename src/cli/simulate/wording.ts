// The words and sentences that the terminal and the page share.
import { MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import type { Assumptions, Phase } from '../../simulator/index.js';
import { counted, formatDuration } from '../format.js';
import type { Experiment } from './experiment.js';

type Job = NonNullable<Phase['job']>;

export const WHAT_IS_REAL = 'The handlers are the real ones; EC2, SQS, SSM and GitHub are simulated.';

/** A simulated instance's id is a counter, padded with zeros. */
export const shortenIds = (text: string): string => text.replace(/\bi-0+(?=[\da-f]{3})/g, 'i-');

export const jobName = ({ name, repository, id }: Job): string => name ?? `${repository}#${id}`;

export function jobEnding({ ending, durationMs }: Job, { from, to }: Phase): string {
  if (ending === 'killed') return `is KILLED, ${Math.floor(((to - from) / durationMs) * 100)}% done`;
  if (ending === 'lost') return 'is lost with its instance';
  if (ending === 'success') return 'succeeds';
  return ending ? `is ${ending}` : 'is still running';
}

const percent = (share: number) => share.toLocaleString('en-US', { style: 'percent', maximumSignificantDigits: 3 });
export const formatPrice = (dollars: number): string =>
  `$${dollars.toLocaleString('en-US', { minimumFractionDigits: 2, maximumFractionDigits: 6 })}`;
export const secondsRange = ([least, most]: [number, number]): string =>
  least === most ? `${least} s` : `${least} to ${most} s`;

/** An assumption as a sentence, with the flag that changes it. */
export interface Assumption {
  text: string;
  flag?: string;
}

export function describeAssumptions(assumed: Assumptions, price: Experiment['price']): Assumption[] {
  const longestStale = formatDuration(assumed.longestStaleFlagSeconds * SECOND_MS);
  const busyFlag = assumed.flagIsScripted
    ? [{ text: 'The busy flag is wrong only when the incident says so.' }]
    : [
        {
          text: `For ${percent(assumed.flagLagRate)} of jobs, the busy flag comes on ${secondsRange(assumed.flagLagSeconds)} late.`,
          flag: '--flag-lag-rate',
        },
        {
          text: `For ${percent(assumed.staleFlagRate)} of jobs, it turns off mid-job, for up to ${longestStale}.`,
          flag: '--stale-flag-rate',
        },
      ];
  const otherFaults = Object.values(assumed.otherFaultRates).filter((rate) => rate > 0).length;
  return [
    { text: `An instance boots in ${secondsRange(assumed.bootSeconds)}.`, flag: '--boot-seconds' },
    ...busyFlag,
    { text: `Scale-down runs every ${formatDuration(assumed.sweepMinutes * MINUTE_MS)}.`, flag: '--sweep-minutes' },
    {
      text: `An instance costs ${formatPrice(price.dollarsPerHour)} an hour${price.assumed ? ', which is only a guess' : ''}.`,
      flag: '--hourly-rate',
    },
    {
      text:
        otherFaults > 0
          ? `The scenario adds ${counted(otherFaults, 'other kind')} of fault, whose rates are in --json.`
          : 'No launch fails, and no spot instance is reclaimed.',
    },
  ];
}

/** What a reader needs to know in order not to misread the figures. */
export function describeCaveats({ name, runs, compare, notModelled, recordedWaitSeconds }: Experiment): string[] {
  const caveats = Object.entries(notModelled).map(([setting, reason]) => `${setting} is not modelled: ${reason}.`);
  const outcomes = new Set(runs.map(({ result }) => JSON.stringify({ ...result, trace: undefined })));
  if (compare && outcomes.size === 1 && !(compare.name in notModelled)) {
    caveats.push(`${compare.name} made no difference: nothing in this simulation depended on it.`);
  }
  if (runs.some(({ result }) => result.unavoidableBoots > 0)) {
    caveats.push(
      'A needless boot ran no job. It was unavoidable if a job seemed to need it at its launch, and was then cancelled, held back or taken by another runner.',
    );
  }
  if (name !== 'history') return caveats;
  if (runs.some(({ result }) => result.jobsKilled > 0)) {
    caveats.push(
      'The killed jobs follow from the assumed busy flag. They are not kills that were found in your files.',
    );
  }
  if (!recordedWaitSeconds) {
    caveats.push('Your files do not say when jobs were queued, so each arrives at its start, and no wait is recorded.');
  }
  return caveats;
}
