import { expiryAttribute, tableKeys } from '../../aws/ledger-table.js';
import type { AwsSession } from '../../aws/session.js';
import { mapConcurrently } from '../../runtime/collections.js';
import { attempt, failed } from '../../runtime/failure.js';
import type { Examination } from './examination.js';
import { findingsOf, type Finding } from './finding.js';

const { ok, warn, fail, unasked } = findingsOf('ledger');

const KEYS = 'pk (S), sk (S)';
const EXPIRY = 'expiresAt';
const RIGHTS = 'dynamodb:DescribeTable and dynamodb:DescribeTimeToLive';

export async function checkLedger({ handlers, session }: Examination): Promise<Finding[]> {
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
