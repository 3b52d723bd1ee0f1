// Reads decisions back from the handlers' logs, for what the ledger does not have. Only a line's fields are read. Its
// message is for people, and may be reworded.
import * as v from 'valibot';
import { logLines, searchLog } from '../../aws/log-lines.js';
import type { AwsSession } from '../../aws/session.js';
import { mapConcurrently } from '../../runtime/collections.js';
import { tolerate } from '../../runtime/failure.js';
import type { HandlerName } from '../../wiring/handlers.js';
import { servesOnePool, type ConfiguredHandler } from '../deployment/deployment.js';
import type { Sources } from '../fleet/sources.js';
import type { Period } from '../page/axis.js';

const text = v.optional(v.string());

const decisionLine = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    reason: v.string(),
    dryRun: v.optional(v.boolean()),
    instanceId: text,
    poolEnvironment: text,
    job: text,
    launchedFor: text,
    error: text,
    endedBy: v.optional(v.picklist(['scale-down', 'itself', 'ec2', 'someone-else', 'unknown'])),
    cause: text,
    flagged: v.optional(v.boolean()),
    evidence: v.optional(
      v.object({ reading: v.string(), launchedAt: text, since: text, jobCheck: text, retiringAs: text }),
    ),
  }),
);

export interface LoggedDecision extends v.InferOutput<typeof decisionLine> {
  at: number;
  handler: HandlerName;
  /** The pool's, if the line or the function that wrote it names one. */
  environment: string | undefined;
}

function decisionIn({ at, text: line }: { at: number; text: string }, { name, source }: ConfiguredHandler) {
  const parsed = v.safeParse(decisionLine, line);
  if (!parsed.success) return undefined;
  const environment = servesOnePool(name) ? source.environment.ENVIRONMENT?.trim() : parsed.output.poolEnvironment;
  return { ...parsed.output, at, handler: name, environment };
}

/** The decisions of a deployed handler that mention `term`. A search that takes too long is cut short. */
export async function findLoggedDecisions(session: AwsSession, handler: ConfiguredHandler, term: string, from: number) {
  // A function that has never run may have no log yet.
  const search = await searchLog(session, handler.source.deployed!.logGroup, term, { from }).catch(
    tolerate('not-found'),
  );
  const decisions = (search?.lines ?? []).flatMap((line) => decisionIn(line, handler) ?? []);
  return { decisions, isComplete: search?.isComplete ?? true };
}

/** The decisions of these handlers that mention `term`, oldest first. */
export async function searchLoggedDecisions(
  sources: Sources,
  handlers: ConfiguredHandler[],
  term: string,
  since: number,
): Promise<LoggedDecision[]> {
  const deployed = handlers.filter(({ source }) => source.deployed);
  if (deployed.length === 0) sources.noteUnknown('the logs were not searched; pass --prefix to have them found');
  const found = await mapConcurrently(deployed, async (handler) => {
    const { logGroup } = handler.source.deployed!;
    const search = await sources.read(`the log ${logGroup}`, () =>
      findLoggedDecisions(sources.session, handler, term, since),
    );
    if (search?.isComplete === false) sources.noteUnknown(`the log ${logGroup} is too large to be searched in full`);
    return search?.decisions ?? [];
  });
  return found.flat().sort((a, b) => a.at - b.at);
}

/** Every decision of a deployed handler that mentions `term`, however long that takes. */
export async function* streamLoggedDecisions(
  session: AwsSession,
  handler: ConfiguredHandler,
  term: string,
  period: Period,
): AsyncGenerator<LoggedDecision> {
  for await (const line of logLines(session, handler.source.deployed!.logGroup, term, period)) {
    const decision = decisionIn(line, handler);
    if (decision) yield decision;
  }
}
