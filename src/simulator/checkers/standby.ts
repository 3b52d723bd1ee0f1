// A standby serves one launch order: it is started once, and gets one token, from the invocation that started it.
// One that leaks is found with the other leftovers.
import type { Invocation, TrueInstance } from '../world/truth.js';
import type { Simulation } from './simulation.js';

export function checkStart({ findings }: Simulation, { id, standby }: TrueInstance, by: Invocation): void {
  if (!standby) findings.violate('standby-misused', `${by.handler} started ${id}, which is no standby`);
  else if (standby.startedAt !== undefined) findings.violate('standby-misused', `${by.handler} started ${id} again`);
}

export function checkToken({ findings }: Simulation, instance: TrueInstance, by: Invocation): void {
  const { id, standby, token, launchedBy } = instance;
  if (!standby) return;
  if (token) findings.violate('standby-misused', `${by.handler} gave ${id} a second token`);
  else if (standby.startedAt === undefined || launchedBy !== by)
    findings.violate('standby-misused', `${by.handler} gave ${id} a token without having started it`);
}
