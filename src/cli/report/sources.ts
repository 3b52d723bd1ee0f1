// Gathers the histories: from the ledger if there is one and otherwise from the logs, and then from EC2.
import type { Instance } from '../../fleet/instance.js';
import { HOUR_MS, systemClock } from '../../runtime/clock.js';
import { mapConcurrently } from '../../runtime/collections.js';
import { Deadline } from '../../runtime/deadline.js';
import { attempt, failed, tolerate } from '../../runtime/failure.js';
import type { ConfiguredHandler, Deployment } from '../deployment/deployment.js';
import { Sources } from '../fleet/sources.js';
import { formatNumber } from '../format.js';
import type { Period } from '../page/axis.js';
import { handlersThatLogInstances, withDecision, type LoggedInstance } from '../records/logged-instance.js';
import { streamLoggedDecisions } from '../records/logs.js';
import type { Terminal } from '../terminal.js';
import { readLedger, type LedgerReading } from './from-ledger.js';
import { noGaps, toReported, type Gaps, type Histories } from './history.js';

/** CloudWatch Logs allows an account five searches a second in most regions. */
const LOG_GROUPS_AT_ONCE = 3;
const PROGRESS_STEP = 1000;

export interface Gathered {
  histories: Histories;
  gaps: Gaps;
  bakeParts?: LedgerReading['bakeParts'];
  ledger: 'read' | 'none' | 'unreadable';
  firstLaunchAt: number | undefined;
  wholeFrom: number;
  /** The instances that EC2 lists now. */
  listed: Instance[];
  /** What could not be read, each as a sentence. */
  problems: string[];
}

export async function gather(deployment: Deployment, period: Period, terminal: Terminal): Promise<Gathered> {
  const environments = deployment.pools.map(({ environment }) => environment);
  const deadline = new Deadline(systemClock, HOUR_MS);
  const problems: string[] = [];
  let count = 0;
  const onRecord = () => {
    if (count++ % PROGRESS_STEP === 0) terminal.progress(`Reading the history: ${formatNumber(count - 1)} records...`);
  };

  // EC2 is read first. An instance that ends during the long read of the ledger then still counts until now.
  const sources = await Sources.open(deployment);
  const listing = await attempt(sources.listInstances([...deployment.pools, ...deployment.removedPools]));
  if (failed(listing))
    problems.push(`EC2 could not be read, so running instances count too little: ${listing.message}`);

  const listed = failed(listing) ? [] : listing;
  const byId = new Map(listed.map((instance) => [instance.id, instance]));

  // A whole deployment's ledger may hold a pool that has since been removed, which cost money all the same.
  const includes = (environment = '') => deployment.isWhole || environments.includes(environment);
  const { ledger } = sources;
  const reading =
    ledger &&
    (await attempt(readLedger(ledger, { period, now: systemClock.now(), listed: byId, includes, onRecord }, deadline)));
  if (failed(reading)) problems.push(`The ledger ${deployment.ledgerTable} could not be read: ${reading.message}`);

  const found: LedgerReading =
    reading && !failed(reading)
      ? reading
      : {
          histories: await readLogs(sources, period, byId, problems, onRecord),
          gaps: noGaps(),
          firstLaunchAt: undefined,
          wholeFrom: period.from,
        };
  for (const instance of listed) addListed(found.histories, instance);
  return { ...found, ledger: failed(reading) ? 'unreadable' : reading ? 'read' : 'none', listed, problems };
}

async function readLogs(
  { deployment, session }: Sources,
  period: Period,
  listed: Map<string, Instance>,
  problems: string[],
  onLine: () => void,
): Promise<Histories> {
  const logged = new Map<string, LoggedInstance>();
  async function readGroup(handler: ConfiguredHandler) {
    for await (const line of streamLoggedDecisions(session, handler, 'instanceId', period)) {
      onLine();
      if (line.instanceId) logged.set(line.instanceId, withDecision(logged.get(line.instanceId), line));
    }
  }
  await mapConcurrently(
    handlersThatLogInstances(deployment.pools, deployment.shared).filter(({ source }) => source.deployed),
    async (handler) => {
      // A function that has never run has no log group.
      const result = await attempt(readGroup(handler).catch(tolerate('not-found')));
      if (failed(result))
        problems.push(`The log group ${handler.source.deployed!.logGroup} could not be read: ${result.message}`);
    },
    LOG_GROUPS_AT_ONCE,
  );
  // One that was never seen running cost no instance-hours in the period.
  const seen = [...logged].filter(([, { lastSeenAt }]) => lastSeenAt !== undefined);
  return new Map(seen.map(([id, one]) => [id, toReported(id, { logged: one, described: listed.get(id) })]));
}

/** Adds an instance that has no record. So far it may be known only as the runner of some jobs, or from the logs. */
function addListed(histories: Histories, described: Instance): void {
  const known = histories.get(described.id);
  if (known?.source === 'ledger') return;
  const instance = known?.source === 'ec2' ? known : toReported(described.id, { described });
  instance.launchedAt = Math.min(instance.launchedAt, known?.launchedAt ?? Infinity);
  instance.jobs = known?.jobs.length ? known.jobs : described.startedJobs;
  histories.set(described.id, instance);
}
