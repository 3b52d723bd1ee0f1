// What each instance costs in an hour: a rate that the user gave, or else AWS's price.
import { describeLaunchTemplate } from '../../aws/launch-template.js';
import { PriceList, type Platform, type SpotPrice } from '../../aws/prices.js';
import type { Instance } from '../../fleet/instance.js';
import { DAY_MS, systemClock } from '../../runtime/clock.js';
import { groupBy } from '../../runtime/collections.js';
import { attempt, failed, type Failure } from '../../runtime/failure.js';
import { valueIn } from '../../settings/parse.js';
import { launch } from '../../settings/variables.js';
import { handlerNamed, type DeployedPool, type Deployment } from '../deployment/deployment.js';
import { UsageError } from '../exit.js';
import { readHourlyRate } from '../hourly-rate.js';
import type { Period } from '../page/axis.js';
import type { Histories, ReportedInstance } from './history.js';

/** Dollars an hour, or why they are not known. */
export type Rate = number | { missing: string };

export type RateOf = (instance: ReportedInstance, life: Period) => Promise<Rate>;

/** By instance type or by a pool's environment. The key of the rate for all the rest is empty. */
export type GivenRates = Map<string, number>;

const SPOT_HISTORY_MS = 90 * DAY_MS;
const INSTANCE_TYPE = /^[a-z][a-z\d-]*\.[a-z\d-]+$/;

/** Reads each `--hourly-rate`: `0.08`, `POOL=0.08` or `TYPE=0.08`. */
export function readGivenRates(texts: string[], pools: DeployedPool[]): GivenRates {
  const rates: GivenRates = new Map();
  for (const text of texts) {
    const equals = text.lastIndexOf('=');
    const name = text.slice(0, Math.max(0, equals)).trim();
    const pool = pools.find(({ key, environment }) => name === key || name === environment);
    if (equals >= 0 && !pool && !INSTANCE_TYPE.test(name)) {
      throw new UsageError(
        `--hourly-rate ${text} names neither a pool nor an instance type`,
        `The pools are: ${pools.map(({ key }) => key).join(', ')}.`,
      );
    }
    const key = pool?.environment ?? name;
    if (rates.has(key)) throw new UsageError(`--hourly-rate is given twice${name && ` for ${name}`}`);
    rates.set(key, readHourlyRate(text.slice(equals + 1)));
  }
  return rates;
}

/** The mean of one zone's prices over a period. It is undefined if they do not reach back to its start. */
export function meanSpotPrice(prices: SpotPrice[], { from, to }: Period): number | undefined {
  const first = prices.findLastIndex(({ since }) => since <= from);
  if (first === -1) return undefined;
  let sum = 0;
  for (let index = first; index < prices.length && prices[index]!.since < to; index++) {
    const { since, dollarsPerHour } = prices[index]!;
    sum += dollarsPerHour * (Math.min(to, prices[index + 1]?.since ?? to) - Math.max(from, since));
  }
  return sum / (to - from);
}

const launchSettingsOf = ({ handlers }: DeployedPool) =>
  (handlerNamed(handlers, 'scaleUpHandler') ?? handlerNamed(handlers, 'adjustPool'))?.source.environment ?? {};

const usesDedicatedHosts = (pool: DeployedPool) => valueIn(launchSettingsOf(pool), launch.dedicatedHost);

/** Dollars for a GB-month, if any standby needs that price and AWS gives it. */
export async function readDiskPrice(deployment: Deployment, histories: Histories): Promise<number | undefined> {
  if (![...histories.values()].some(({ standby }) => standby?.diskGb)) return undefined;
  const price = await attempt(new PriceList(await deployment.session()).disk());
  return failed(price) ? undefined : price;
}

/** AWS is asked once for each pool, type and market, and only where no rate was given. A refusal goes into `problems`. */
export async function createRates(
  deployment: Deployment,
  given: GivenRates,
  { period, listed, problems }: { period: Period; listed: Instance[]; problems: string[] },
): Promise<RateOf> {
  const session = await deployment.session();
  const priceList = new PriceList(session);
  const pools = new Map([...deployment.pools, ...deployment.removedPools].map((pool) => [pool.environment, pool]));
  const onDedicatedHosts = new Set(deployment.pools.filter(usesDedicatedHosts));

  function askOnce<T>(subject: string) {
    const answers = new Map<string, T | Failure>();
    return async (key: string, ask: () => Promise<T>): Promise<T | Failure> => {
      if (answers.has(key)) return answers.get(key)!;
      const answer = await attempt(ask());
      answers.set(key, answer);
      const problem = failed(answer) && `${subject} could not be read: ${answer.message}`;
      if (problem && !problems.includes(problem)) problems.push(problem);
      return answer;
    };
  }
  const platforms = askOnce<Platform | undefined>("A pool's operating system");
  const spotPrices = askOnce<Map<string, SpotPrice[]>>('Spot prices');
  const onDemandPrices = askOnce<number | undefined>('On-demand prices');

  /** The ledger does not hold an instance's operating system, so each pool is taken to have always had today's. */
  async function platformOf(pool: DeployedPool): Promise<Platform | undefined> {
    const sample = listed.find(({ environment }) => environment === pool.environment);
    const ofInstance = sample && (await priceList.platformOfInstance(sample.id));
    const template = launchSettingsOf(pool).LAUNCH_TEMPLATE_NAME?.trim();
    if (ofInstance || !template) return ofInstance;
    const { imageId } = await describeLaunchTemplate(session, template);
    return imageId ? priceList.platformOfImage(imageId) : undefined;
  }

  return async ({ environment = '', type = '', market, zone = '' }, life) => {
    const givenRate = [type, environment].filter(Boolean).map((key) => given.get(key));
    const rate = givenRate.find((dollars) => dollars !== undefined) ?? given.get('');
    if (rate !== undefined) return rate;
    if (!type || !market) return { missing: 'the instance type was not recorded' };
    const pool = pools.get(environment);
    if (!pool) return { missing: `the pool ${environment} no longer exists` };
    if (onDedicatedHosts.has(pool)) return { missing: `${pool.key} runs on dedicated hosts` };
    const platform = await platforms(environment, () => platformOf(pool));
    if (!platform || failed(platform)) return { missing: `the operating system of ${pool.key} is not known` };

    const product = `${type} (${platform.name})`;
    if (market === 'on-demand') {
      const price = await onDemandPrices(product, () => priceList.onDemand(type, platform));
      return typeof price === 'number' ? price : { missing: `AWS gave no on-demand price for ${product}` };
    }
    const byZone = await spotPrices(product, async () =>
      groupBy(await priceList.spot(type, platform, period), (price) => price.zone),
    );
    const price = failed(byZone) ? undefined : meanSpotPrice(byZone.get(zone) ?? [], life);
    if (price === undefined && systemClock.now() - life.from > SPOT_HISTORY_MS)
      return { missing: 'AWS keeps spot prices for only 90 days' };
    return price ?? { missing: `AWS gave no spot price for ${product} in ${zone || 'an unrecorded zone'}` };
  };
}
