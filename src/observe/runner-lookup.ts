import type { Instance } from '../fleet/instance.js';
import type { RunnerPort } from '../fleet/ports.js';
import { failedReading, readingOf, type ObservedInstance, type Reading } from '../fleet/reading.js';
import { isOnlyRunnerOf, namesInstance, type Runner } from '../fleet/runner.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { asFailure, tolerate } from '../runtime/failure.js';

/**
 * Looks up an instance's runners directly: by id, and then by name. A 404 for an id can also mean lost access, so only
 * an empty answer to the name proves that the runner is gone.
 */
export async function lookUpRunner(port: RunnerPort, observed: ObservedInstance, deadline: Deadline): Promise<Reading> {
  const { instance, reading } = observed;
  const { owner } = instance;
  if (!owner) return reading;
  const own = (runners: (Runner | undefined)[]) =>
    runners.filter((runner): runner is Runner => namesInstance(runner?.name, instance.id));
  const ids = reading.runners.map((runner) => runner.id);
  if (ids.length === 0 && instance.runnerId !== undefined) ids.push(instance.runnerId);
  try {
    const byId = own(await mapConcurrently(ids, (id) => port.get(owner, id, deadline).catch(tolerate('not-found'))));
    const names = [...new Set([...reading.runners.map(({ name }) => name), ...(reading.otherNames ?? [])])];
    const isComplete = byId.length === ids.length && byId.some(({ name }) => isOnlyRunnerOf(name, instance.id));
    const missing = isComplete ? [] : names.filter((name) => !byId.some((runner) => runner.name === name));
    const byName = await mapConcurrently(missing, (name) => port.findByName(owner, name, deadline));
    const found = new Map([...byId, ...own(byName.flat())].map((runner) => [runner.id, runner]));
    return { ...readingOf([...found.values()], 'absent'), otherNames: names };
  } catch (error) {
    return failedReading(asFailure(error));
  }
}

/** For an instance of which no listing has told. `defaultPrefix` is used if no tag says how its runner's name begins. */
export function lookUpByUsualName(
  port: RunnerPort,
  instance: Instance,
  defaultPrefix: string,
  deadline: Deadline,
): Promise<Reading> {
  const otherNames = [`${instance.namePrefix ?? defaultPrefix}${instance.id}`];
  return lookUpRunner(port, { instance, reading: { ...readingOf([], 'unlisted'), otherNames } }, deadline);
}
