// Reads decisions back from the handlers' logs, for what the ledger does not have.
import * as v from 'valibot';
import { searchLog } from '../../aws/log-lines.js';
import { mapConcurrently } from '../../runtime/collections.js';
import { tolerate } from '../../runtime/failure.js';
import type { HandlerName } from '../../wiring/handlers.js';
import type { ConfiguredHandler } from '../deployment/deployment.js';
import type { Sources } from '../fleet/sources.js';

const text = v.optional(v.string());

const decisionLine = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    message: v.string(),
    reason: v.string(),
    instanceId: text,
    job: text,
    launchedFor: text,
    error: text,
    endedBy: v.optional(v.picklist(['scale-down', 'itself', 'ec2', 'someone-else', 'unknown'])),
    cause: text,
    evidence: v.optional(
      v.object({ reading: v.string(), launchedAt: text, since: text, jobCheck: text, retiringAs: text }),
    ),
  }),
);

export interface LoggedDecision extends v.InferOutput<typeof decisionLine> {
  at: number;
  handler: HandlerName;
  environment: string | undefined;
}

/** The decisions of these handlers that mention `term`, oldest first. */
export async function readLoggedDecisions(
  sources: Sources,
  handlers: ConfiguredHandler[],
  term: string,
  since: number,
): Promise<LoggedDecision[]> {
  const deployed = handlers.filter(({ source }) => source.deployed);
  if (deployed.length === 0) sources.noteUnknown('the logs were not searched; pass --prefix to have them found');
  const found = await mapConcurrently(deployed, async ({ name: handler, source }) => {
    const { logGroup } = source.deployed!;
    // A function that has never run may have no log yet.
    const search = await sources.read(`the log ${logGroup}`, () =>
      searchLog(sources.session, logGroup, term, { from: since }).catch(tolerate('not-found')),
    );
    if (search?.isComplete === false) sources.noteUnknown(`the log ${logGroup} is too large to be searched in full`);
    return (search?.lines ?? []).flatMap(({ at, text: line }): LoggedDecision[] => {
      const parsed = v.safeParse(decisionLine, line);
      return parsed.success ? [{ ...parsed.output, at, handler, environment: source.environment.ENVIRONMENT }] : [];
    });
  });
  return found.flat().sort((a, b) => a.at - b.at);
}
