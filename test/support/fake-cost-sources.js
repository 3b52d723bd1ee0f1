// What `runnerctl report` reads apart from EC2: the ledger's partitions, the Pricing API and CloudWatch Logs.
import { marshall } from '@aws-sdk/util-dynamodb';
import { createFaults, startServer } from './fake-server.js';

const EXPIRES_AT = 4_000_000_000;

const ACTIONS = {
  /** A record's place in its list serves as its sort key. */
  Query({ ledger, itemsPerPage }, { ExpressionAttributeValues, ExclusiveStartKey }) {
    const pk = ExpressionAttributeValues[':pk'].S;
    if (!ledger[pk]) return { Items: [] };
    const start = Number(ExclusiveStartKey?.sk.S ?? -1) + 1;
    const Items = ledger[pk].slice(start, start + itemsPerPage).map((record, index) => {
      const item = { pk, sk: String(start + index), version: 1, revision: 'r', expiresAt: EXPIRES_AT, record };
      return marshall(item, { removeUndefinedValues: true });
    });
    const hasMore = start + itemsPerPage < ledger[pk].length;
    return { Items, LastEvaluatedKey: hasMore ? { pk: Items.at(-1).pk, sk: Items.at(-1).sk } : undefined };
  },

  GetProducts({ products }, { Filters }) {
    const PriceList = products
      .filter((product) => Filters.every(({ Field, Value }) => product[Field] === Value))
      .map(({ USD, unit = 'Hrs', ...attributes }) => {
        const priceDimensions = { 'SKU.TERM.RATE': { unit, pricePerUnit: { USD } } };
        return JSON.stringify({ product: { attributes }, terms: { OnDemand: { 'SKU.TERM': { priceDimensions } } } });
      });
    return { PriceList };
  },

  FilterLogEvents({ logs, itemsPerPage }, { logGroupName, filterPattern, startTime, nextToken = '0' }) {
    if (!logs[logGroupName]) return { code: 'ResourceNotFoundException', message: 'No such group', status: 400 };
    const events = logs[logGroupName].filter(
      ({ timestamp, message }) => timestamp >= startTime && message.includes(JSON.parse(filterPattern)),
    );
    const end = Number(nextToken) + itemsPerPage;
    return { events: events.slice(Number(nextToken), end), nextToken: end < events.length ? String(end) : undefined };
  },
};

/** Put `environment` after that of the other fakes, and await `close()`. A fault is a `refusal`. */
export async function startFakeCostSources() {
  const faults = createFaults();
  const server = await startServer(async ({ headers }, body) => {
    const action = headers['x-amz-target'].split('.')[1];
    sources.calls.push(action);
    const answer = (await faults.take(action)) ?? ACTIONS[action](sources, JSON.parse(body));
    const text = JSON.stringify(answer.code ? { __type: answer.code, message: answer.message } : answer);
    return { status: answer.status ?? 200, headers: { 'content-type': 'application/x-amz-json-1.1' }, text };
  });
  const sources = {
    ledger: { 'bake-part': [], instance: [], job: [], 'waiting-job': [] },
    /** Each has the attributes that can be filtered by, and its price in `USD`. */
    products: [],
    /** By log group: `{ timestamp, message }`. */
    logs: {},
    itemsPerPage: 2,
    calls: [],
    fault: (...args) => faults.add(...args),
    environment: Object.fromEntries(
      ['DYNAMODB', 'PRICING', 'CLOUDWATCH_LOGS'].map((name) => [`AWS_ENDPOINT_URL_${name}`, server.url]),
    ),
    close: () => server.close(),
  };
  return sources;
}

export const onDemandProduct = (instanceType, USD, attributes) => ({
  regionCode: 'eu-west-1',
  instanceType,
  operation: 'RunInstances',
  tenancy: 'Shared',
  capacitystatus: 'Used',
  marketoption: 'OnDemand',
  USD,
  ...attributes,
});
