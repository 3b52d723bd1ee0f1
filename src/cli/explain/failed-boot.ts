// Tells an instance that never served from one that ended after its work. To EC2, both have shut themselves down.
import { readBootLog } from '../../aws/boot-log.js';
import { bootOutcome } from '../../demand/boots.js';
import type { Instance } from '../../fleet/instance.js';
import { lookUpByUsualName } from '../../observe/runner-lookup.js';
import { attempt, failed } from '../../runtime/failure.js';
import type { SweptPool } from '../fleet/preview.js';
import { stepDeadline, type Sources } from '../fleet/sources.js';
import type { InstanceHistory } from '../records/instance-history.js';

/** The verdict that a handler has recorded, or until then the one that the breaker would reach. */
export async function endedAsFailedBoot(
  sources: Sources,
  { settings }: SweptPool,
  instance: Instance | undefined,
  { end }: InstanceHistory,
): Promise<boolean> {
  if (!end || end.neverOnline !== undefined) return end?.neverOnline ?? false;
  if (!instance?.owner || instance.standby || instance.startedJobs.length > 0) return false;
  const { runners, clock } = sources.withGitHub(settings);
  const reading = await lookUpByUsualName(runners, instance, '', stepDeadline());
  if (reading.state === 'unknown') sources.noteUnknown('its runner could not be read, so its boot may have failed');
  // With no runner now, only the tag of a registration could show that it ever had one.
  if (reading.runners.length === 0 && instance.runnerId === undefined && end.by !== 'itself') return false;
  const terms = { bootTimeMs: settings.bootTimeMs, hasTable: sources.ledgerState === 'read' };
  const outcome = bootOutcome({ instance, reading }, undefined, terms, clock.now());
  return outcome !== 'ask-github' && outcome?.failure !== undefined;
}

/** The answer stands without the log, so a failure to read it is only noted. */
export async function endOfBootLog(sources: Sources, { environment }: SweptPool, id: string): Promise<string[]> {
  const lines = await attempt(readBootLog(sources.session, environment, id));
  if (!failed(lines)) return lines;
  sources.noteUnknown(`its boot log could not be read: ${lines.message}`);
  return [];
}
