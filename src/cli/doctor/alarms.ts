// Finds the deployment's alarms that are firing, and those that would tell nobody.
import { countSubscribers, isTopic, listAlarms, type Alarm } from '../../aws/alarms.js';
import type { AwsSession } from '../../aws/session.js';
import { mapConcurrently } from '../../runtime/collections.js';
import { attempt, failed, tolerate } from '../../runtime/failure.js';
import { allHandlers } from '../deployment/deployment.js';
import type { ConsumedQueue } from '../deployment/triggers.js';
import { counted, formatTime } from '../format.js';
import type { Examination } from './examination.js';
import { findingsOf, type Finding } from './finding.js';

const { ok, warn, fail, unasked } = findingsOf('alarms');

export async function checkAlarms(
  { deployment, session, isQuick }: Examination,
  queues: ConsumedQueue[],
): Promise<Finding[]> {
  if (!deployment.isWhole) return [];
  const named = await attempt(listAlarms(session, `${deployment.name}-`));
  if (failed(named)) return [unasked('the alarms', named, 'cloudwatch:DescribeAlarms')];

  // The alarms of a deployment `ci-prod` also start with `ci-`, so what an alarm watches decides whose it is.
  const parts = new Set([
    deployment.name,
    deployment.ledgerTable,
    ...deployment.pools.map(({ environment }) => environment),
    ...allHandlers(deployment).map(({ source }) => source.deployed?.name),
    ...queues.flatMap(({ name, deadLetters }) => [name, deadLetters?.name]),
  ]);
  const alarms = named.filter(({ watches }) => watches.some((name) => parts.has(name)));
  const findings = alarms.filter(({ isFiring }) => isFiring).map(describeFiring);
  if (isQuick) return findings;
  if (alarms.length === 0) {
    const fix = "Apply this project's Terraform module, or beside the incumbent's its add-on.";
    return [warn(`${deployment.name} has no alarms, so nobody hears of an outage`, fix)];
  }
  if (findings.length === 0) findings.push(ok(`none of ${counted(alarms.length, 'alarm')} is firing`));
  return [...findings, await checkListeners(session, alarms)];
}

const describeFiring = ({ name, since, description, stateReason }: Alarm): Finding =>
  fail(
    `${name} is firing${since === undefined ? '' : `, since ${formatTime(since)}`}`,
    `aws cloudwatch describe-alarm-history --alarm-name ${name}`,
    [description ?? [], stateReason ?? []].flat(),
  );

/** An action that is not a topic, such as a function, counts as a listener. */
async function checkListeners(session: AwsSession, alarms: Alarm[]): Promise<Finding> {
  const topics = [...new Set(alarms.flatMap(({ actions }) => actions.filter(isTopic)))];
  const answers = await mapConcurrently(topics, (topic) =>
    attempt(countSubscribers(session, topic).catch(tolerate('not-found'))),
  );
  const answerFor = (topic: string) => answers[topics.indexOf(topic)];
  function reachesSomeone(action: string): boolean {
    const answer = answerFor(action);
    return !isTopic(action) || (!failed(answer) && !!answer?.confirmed);
  }
  const unheard = alarms.filter(({ actions }) => !actions.some(reachesSomeone));
  if (unheard.length === 0) return ok('every alarm has a listener');

  const ofUnheard = unheard.flatMap(({ actions }) => actions.map(answerFor));
  const failure = ofUnheard.find(failed);
  if (failure) return unasked('who listens to the alarms', failure, 'sns:ListSubscriptionsByTopic');
  const which = unheard.length === alarms.length ? 'the alarms' : unheard.map(({ name }) => name).join(', ');
  return ofUnheard.some((answer) => !failed(answer) && answer?.pending)
    ? warn(`nobody listens to ${which}: no subscription is confirmed`, 'Follow the link in the email from AWS.')
    : warn(`nobody listens to ${which}`, 'Set alarms.emails or alarms.actions in the Terraform module.');
}
