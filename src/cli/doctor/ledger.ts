import { expiryAttribute, tableKeys } from '../../aws/ledger-table.js';
import type { AwsSession } from '../../aws/session.js';
import type { Ledger } from '../../ledger/ledger.js';
import type { BreakerRecord, PoolRecord, ScanRecord } from '../../ledger/records.js';
import { mapConcurrently } from '../../runtime/collections.js';
import { attempt, failed } from '../../runtime/failure.js';
import { inAMinute, type Examination } from './examination.js';
import { findingsOf, REAPPLY, type Finding } from './finding.js';

const { ok, warn, fail, unasked } = findingsOf('ledger');

const KEYS = 'pk (S), sk (S)';
const EXPIRY = 'expiresAt';
const RIGHTS = 'dynamodb:DescribeTable and dynamodb:DescribeTimeToLive';

/** What the checks need of the ledger. The breakers are by id, the pools by environment, and the scans by account. */
export interface LedgerView {
  ledger: Ledger;
  breakers: Map<string, BreakerRecord>;
  pools: Map<string, PoolRecord>;
  scans: Map<string, ScanRecord>;
}

/** `view` is undefined if there is no table, or it cannot be read. */
export async function checkLedger(examination: Examination): Promise<{ findings: Finding[]; view?: LedgerView }> {
  const { sources, deployment, session, isQuick } = examination;
  const findings = isQuick ? [] : await checkTables(examination);
  const { ledger } = sources;
  if (!ledger || findings.some(({ level }) => level === 'fail')) return { findings };

  const environments = deployment.pools.map(({ environment }) => environment);
  const read = await attempt(
    Promise.all([
      ledger.readAll('breaker', inAMinute()),
      ledger.readMany('pool', environments, inAMinute()),
      ledger.readAll('scan', inAMinute()),
    ]),
  );
  if (!failed(read)) return { findings, view: { ledger, breakers: read[0], pools: read[1], scans: read[2] } };
  const table = `the table ${deployment.ledgerTable}`;
  const outage = `${table} is out of reach, so each function goes by its own memory`;
  const fix =
    read.kind === 'not-found'
      ? REAPPLY
      : `aws dynamodb describe-table --table-name ${deployment.ledgerTable} --region ${session.region}`;
  const finding =
    read.kind === 'denied'
      ? unasked(table, read, 'dynamodb:Query and dynamodb:BatchGetItem')
      : fail(outage, fix, [read.message]);
  return { findings: [...findings, finding] };
}

async function checkTables({ handlers, session }: Examination): Promise<Finding[]> {
  const tables = [...new Set(handlers.flatMap(({ settings }) => settings.ledgerTable ?? []))];
  const findings = await mapConcurrently(tables, (table) => checkTable(session, table));
  if (tables.length > 1) {
    findings.push(
      fail(`the functions use different tables: ${tables.join(', ')}`, 'Give them all the same LEDGER_TABLE.'),
    );
  }
  return findings;
}

async function checkTable(session: AwsSession, table: string): Promise<Finding> {
  const keys = await attempt(tableKeys(session, table));
  if (failed(keys)) {
    return keys.kind === 'not-found' || keys.kind === 'rejected'
      ? fail(
          `there is no table ${table} in ${session.region}`,
          'Apply the Terraform module with its ledger enabled, or correct LEDGER_TABLE.',
        )
      : unasked(`the table ${table}`, keys, RIGHTS);
  }
  if (keys.join(', ') !== KEYS) {
    return fail(`${table} has the keys ${keys.join(', ')}`, `Name a table with the keys ${KEYS} in LEDGER_TABLE.`);
  }
  const expiry = await attempt(expiryAttribute(session, table));
  if (failed(expiry)) return unasked(`the time to live of ${table}`, expiry, RIGHTS);
  return expiry === EXPIRY
    ? ok(`${table} has the right keys, and its items expire`)
    : warn(
        `${table} has ${expiry ? `its time to live on ${expiry}` : 'no time to live'}, so it grows without end`,
        `Turn on time to live for the attribute ${EXPIRY}.`,
      );
}
