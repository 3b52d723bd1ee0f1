// Gathers the histories: from the ledger if there is one and otherwise from the logs, and then from EC2.
import { ec2Instances } from '../../aws/ec2.js';
import { logLines } from '../../aws/log-lines.js';
import { isInFleet, isLive, type Instance } from '../../fleet/instance.js';
import { inEnvironment } from '../../fleet/tags.js';
import { HOUR_MS, systemClock } from '../../runtime/clock.js';
import { mapConcurrently } from '../../runtime/collections.js';
import { Deadline } from '../../runtime/deadline.js';
import { attempt, failed, tolerate } from '../../runtime/failure.js';
import { defaultClients } from '../../wiring/default-clients.js';
import { handlerNamed, type Deployment } from '../deployment/deployment.js';
import { openLedger } from '../deployment/ledger.js';
import { formatNumber } from '../format.js';
import type { Period } from '../page/axis.js';
import type { Terminal } from '../terminal.js';
import { readLedger, type LedgerReading } from './from-ledger.js';
import { addLogLine } from './from-logs.js';
import { noGaps, type Gaps, type Histories } from './history.js';

const LOGGING_HANDLERS = ['scaleUpHandler', 'adjustPool', 'scaleDownHandler'] as const;
/** CloudWatch Logs allows an account five searches a second in most regions. */
const LOG_GROUPS_AT_ONCE = 3;
const PROGRESS_STEP = 1000;

export interface Sources {
  histories: Histories;
  gaps: Gaps;
  ledger: 'read' | 'none' | 'unreadable';
  firstLaunchAt: number | undefined;
  /** The instances that EC2 lists now. */
  listed: Instance[];
  /** What could not be read, each as a sentence. */
  problems: string[];
}

export async function readSources(deployment: Deployment, period: Period, terminal: Terminal): Promise<Sources> {
  const environments = deployment.pools.map(({ environment }) => environment);
  const deadline = new Deadline(systemClock, HOUR_MS);
  const problems: string[] = [];
  let count = 0;
  const onRecord = () => {
    if (count++ % PROGRESS_STEP === 0) terminal.progress(`Reading the history: ${formatNumber(count - 1)} records...`);
  };

  // EC2 is read first. An instance that ends during the long read of the ledger then still counts until now.
  const instances = ec2Instances(defaultClients(await deployment.session()).ec2, systemClock);
  const listing = await attempt(instances.describe({ tags: inEnvironment(...environments) }, deadline));
  if (failed(listing))
    problems.push(`EC2 could not be read, so running instances count too little: ${listing.message}`);

  // A whole deployment's ledger may hold a pool that has since been removed, which cost money all the same.
  const includes = (environment = '') => deployment.isWhole || environments.includes(environment);
  const ledger = await openLedger(deployment);
  const reading = ledger && (await attempt(readLedger(ledger, { since: period.from, includes, onRecord }, deadline)));
  if (failed(reading)) problems.push(`The ledger ${deployment.ledgerTable} could not be read: ${reading.message}`);

  const found: LedgerReading =
    reading && !failed(reading)
      ? reading
      : { histories: await readLogs(deployment, period, problems, onRecord), gaps: noGaps(), firstLaunchAt: undefined };
  const listed = failed(listing) ? [] : listing;
  for (const instance of listed) addListed(found.histories, instance);
  return { ...found, ledger: failed(reading) ? 'unreadable' : reading ? 'read' : 'none', listed, problems };
}

async function readLogs(deployment: Deployment, period: Period, problems: string[], onLine: () => void) {
  const session = await deployment.session();
  const histories: Histories = new Map();
  const groups = deployment.pools.flatMap(({ environment, handlers }) =>
    LOGGING_HANDLERS.flatMap((name) => {
      const logGroup = handlerNamed(handlers, name)?.source.deployed?.logGroup;
      return logGroup ? { environment, logGroup } : [];
    }),
  );
  async function readGroup(environment: string, logGroup: string) {
    for await (const line of logLines(session, logGroup, 'instanceId', period)) {
      onLine();
      addLogLine(histories, environment, line);
    }
  }
  await mapConcurrently(
    groups,
    async ({ environment, logGroup }) => {
      // A function that has never run has no log group.
      const result = await attempt(readGroup(environment, logGroup).catch(tolerate('not-found')));
      if (failed(result)) problems.push(`The log group ${logGroup} could not be read: ${result.message}`);
    },
    LOG_GROUPS_AT_ONCE,
  );
  return histories;
}

function addListed(histories: Histories, listed: Instance): void {
  const { id, environment, launchedAt, type, market, zone, launchedFor, startedJobs } = listed;
  const instance = histories.get(id) ?? { id, environment, source: 'ec2', launchedAt, hasAllJobs: false, jobs: [] };
  histories.set(id, instance);
  if (instance.source !== 'ledger') {
    instance.source = 'ec2';
    instance.environment = environment;
    instance.launchedAt = Math.min(instance.launchedAt, launchedAt);
    if (instance.jobs.length === 0) instance.jobs = startedJobs;
  }
  instance.isLive = isInFleet(listed);
  const isStoppedStandby = isInFleet(listed) && !isLive(listed);
  if (isStoppedStandby) {
    instance.standby = { ...instance.standby, stoppedAt: instance.standby?.stoppedAt ?? listed.endedAt ?? launchedAt };
  }
  instance.type ??= type;
  instance.market ??= market;
  instance.zone ??= zone;
  instance.launchedFor ??= launchedFor?.repository;
}
