import * as v from 'valibot';
import type { RunnerRelease } from '../fleet/runner-release.js';

const storedCheck = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({ version: v.string(), pinned: v.boolean(), latest: v.string(), checkedAt: v.string() }),
);

/** What was last learnt from GitHub. `latest` differs from `version` only if that is pinned. */
export type ReleaseCheck = v.InferOutput<typeof storedCheck>;

/** The parameter's value is stored data. Boot scripts read `version` and `archives`, also those of older releases. */
export const encodeRelease = ({ archives }: RunnerRelease, check: ReleaseCheck): string =>
  JSON.stringify({ format: 1, ...check, archives });

/** Undefined for the placeholder that Terraform stores, and for anything else that has to be written anew. */
export function decodeCheck(value: string | undefined): ReleaseCheck | undefined {
  const parsed = v.safeParse(storedCheck, value);
  return parsed.success ? parsed.output : undefined;
}
