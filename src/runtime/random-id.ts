import type { Runtime } from './runtime.js';

/** Tells one invocation's claims and requests from another's. It is no secret, and a seeded run repeats it. */
export const randomId = ({ random }: Pick<Runtime, 'random'>): string => random().toString(36).slice(2);
