import { groupBy } from '../../runtime/collections.js';
import type { Tick, Trace } from '../../simulator/index.js';
import { HANDLERS } from '../../wiring/handlers.js';
import { clockTime, formatNumber } from '../format.js';
import { styled, type StyledText } from '../terminal.js';
import { jobEnding, jobName, shortenIds } from './wording.js';

/** `scale-down` leaves out the other handlers, and `brief` cuts a long log short. */
export type Detail = 'scale-down' | 'brief' | 'full';

const LONGEST_BRIEF_LOG = 16;
const ENTRIES_OF_A_CUT_LOG = 6;

interface Entry {
  at: number;
  rows: StyledText[][];
}

/** Table rows, in order of time, for each tick's counts and decisions and for each job's start and end. */
export function tickLog(trace: Trace, detail: Detail): StyledText[][] {
  const ticks = trace.ticks.filter(({ handler }) => detail !== 'scale-down' || handler === 'scaleDownHandler');
  const entries = [...foldRepeats(ticks).map(tickEntry), ...jobEntries(trace)].sort((a, b) => a.at - b.at);
  if (detail === 'full' || entries.length <= LONGEST_BRIEF_LOG) return entries.flatMap(({ rows }) => rows);
  const rest = `${formatNumber(entries.length - ENTRIES_OF_A_CUT_LOG)} more; --ticks shows them all`;
  return [...entries.slice(0, ENTRIES_OF_A_CUT_LOG).flatMap(({ rows }) => rows), ['...', '', '', styled('dim', rest)]];
}

/** Groups each tick with the following ticks of its handler that decided the same. Ticks with no decision are left out. */
function foldRepeats(ticks: Tick[]): Tick[][] {
  const groups: Tick[][] = [];
  const latest = new Map<Tick['handler'], { decided: string; group: Tick[] }>();
  for (const tick of ticks) {
    const messages = tick.decisions.map(({ message }) => message);
    const decided = messages.sort().join('\n');
    if (latest.get(tick.handler)?.decided !== decided) {
      latest.set(tick.handler, { decided, group: [] });
      if (decided) groups.push(latest.get(tick.handler)!.group);
    }
    latest.get(tick.handler)!.group.push(tick);
  }
  return groups;
}

function tickEntry(repeats: Tick[]): Entry {
  const { at, handler, census, decisions } = repeats[0]!;
  const counts = census.match(/\S+=[1-9]\d*/g)?.join(' ') ?? '';
  const lines = [...groupBy(decisions, ({ reason }) => reason).values()].map(
    ([first, ...alike]) => shortenIds(first.message) + (alike.length > 0 ? ` (and ${alike.length} more)` : ''),
  );
  const heading = [clockTime(at), HANDLERS[handler].title, styled('cyan', counts)];
  const rows: StyledText[][] = lines.map((line, index) => [...(index === 0 ? heading : ['', '', '']), line]);
  if (repeats.length > 1) {
    const again = repeats.length === 2 ? 'once more, at' : `${repeats.length - 1} more times, until`;
    rows.push(['', '', '', styled('dim', `the same ${again} ${clockTime(repeats.at(-1)!.at)}`)]);
  }
  return { at, rows };
}

function jobEntries({ instances }: Trace): Entry[] {
  const entry = (at: number, text: StyledText): Entry => ({ at, rows: [[clockTime(at), 'job', '', text]] });
  return instances.flatMap(({ id, phases }) =>
    phases.flatMap((phase) => {
      const { job } = phase;
      if (!job) return [];
      const name = jobName(job);
      const ending = `${name} ${jobEnding(job, phase)}`;
      // A tick reports a moment after the kill that it caused. Moving the kill to the end of its second lists it second.
      const endsAt = phase.to + (job.ending === 'killed' ? 999 - (phase.to % 1000) : 0);
      return [
        entry(phase.from, styled('bold', `${name} starts on ${shortenIds(id)}`)),
        entry(endsAt, styled(job.ending === 'killed' ? 'red' : 'green', ending)),
      ];
    }),
  );
}
