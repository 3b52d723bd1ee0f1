// EC2's prices, for `runnerctl report`. Only the command line imports this, so it is not in the Lambda bundle.
import {
  DescribeImagesCommand,
  DescribeInstancesCommand,
  DescribeSpotPriceHistoryCommand,
  EC2Client,
  type _InstanceType,
} from '@aws-sdk/client-ec2';
import { GetProductsCommand, PricingClient } from '@aws-sdk/client-pricing';
import * as v from 'valibot';
import { allPages, callAws, clientFor, type AwsSession } from './session.js';

/** The Pricing API is served from a few regions only, and each of them has the prices of all. */
const PRICING_REGION = 'us-east-1';

/** An operating system as EC2 bills it. */
export interface Platform {
  /** Such as `Linux/UNIX`. Spot prices are listed by this. */
  name: string;
  /** Such as `RunInstances:0002`. On-demand prices are listed by this. */
  operation: string;
}

export interface SpotPrice {
  zone: string;
  since: number;
  dollarsPerHour: number;
}

const productSchema = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    terms: v.object({
      OnDemand: v.record(
        v.string(),
        v.object({
          priceDimensions: v.record(
            v.string(),
            v.object({ unit: v.string(), pricePerUnit: v.object({ USD: v.string() }) }),
          ),
        }),
      ),
    }),
  }),
);

function pricesOf(product: unknown, per: string): number[] {
  const parsed = v.safeParse(productSchema, String(product));
  if (!parsed.success) return [];
  return Object.values(parsed.output.terms.OnDemand)
    .flatMap(({ priceDimensions }) => Object.values(priceDimensions))
    .filter(({ unit }) => unit === per)
    .map(({ pricePerUnit }) => Number(pricePerUnit.USD));
}

function toPlatform(described: { PlatformDetails?: string; UsageOperation?: string } = {}): Platform | undefined {
  const { PlatformDetails: name, UsageOperation: operation } = described;
  return name && operation ? { name, operation } : undefined;
}

export class PriceList {
  readonly #region: string;
  readonly #ec2: EC2Client;
  readonly #pricing: PricingClient;

  constructor(session: AwsSession) {
    this.#region = session.region;
    this.#ec2 = clientFor(session, EC2Client);
    this.#pricing = clientFor({ ...session, region: PRICING_REGION }, PricingClient);
  }

  async platformOfInstance(id: string): Promise<Platform | undefined> {
    const command = new DescribeInstancesCommand({ Filters: [{ Name: 'instance-id', Values: [id] }] });
    const { Reservations } = await callAws('DescribeInstances', (options) => this.#ec2.send(command, options));
    return toPlatform(Reservations?.[0]?.Instances?.[0]);
  }

  async platformOfImage(id: string): Promise<Platform | undefined> {
    const command = new DescribeImagesCommand({ ImageIds: [id], IncludeDisabled: true });
    const { Images } = await callAws('DescribeImages', (options) => this.#ec2.send(command, options));
    return toPlatform(Images?.[0]);
  }

  /** Every zone's changes of price, oldest first. EC2 includes the price that was in force at the start. */
  async spot(type: string, platform: Platform, { from, to }: { from: number; to: number }): Promise<SpotPrice[]> {
    const changes = await allPages(async (NextToken) => {
      const command = new DescribeSpotPriceHistoryCommand({
        InstanceTypes: [type as _InstanceType],
        ProductDescriptions: [platform.name],
        StartTime: new Date(from),
        EndTime: new Date(to),
        NextToken,
      });
      const page = await callAws('DescribeSpotPriceHistory', (options) => this.#ec2.send(command, options));
      return [page.SpotPriceHistory, page.NextToken];
    });
    return changes
      .flatMap(({ AvailabilityZone: zone, Timestamp, SpotPrice }) => {
        const dollarsPerHour = Number(SpotPrice);
        return zone && Timestamp && dollarsPerHour > 0 ? { zone, since: Timestamp.getTime(), dollarsPerHour } : [];
      })
      .sort((a, b) => a.since - b.since);
  }

  /** Today's dollars an hour on shared hardware. It is undefined unless AWS lists exactly one price. */
  onDemand(type: string, platform: Platform): Promise<number | undefined> {
    return this.#onlyPrice('Hrs', {
      instanceType: type,
      operation: platform.operation,
      tenancy: 'Shared',
      capacitystatus: 'Used',
      marketoption: 'OnDemand',
    });
  }

  /** Today's dollars for a GB-month of gp3, which is what our module's disks are. */
  disk(): Promise<number | undefined> {
    return this.#onlyPrice('GB-Mo', { productFamily: 'Storage', volumeApiName: 'gp3' });
  }

  async #onlyPrice(unit: string, attributes: Record<string, string>): Promise<number | undefined> {
    const Filters = Object.entries({ regionCode: this.#region, ...attributes }).map(([Field, Value]) => ({
      Type: 'TERM_MATCH' as const,
      Field,
      Value,
    }));
    const products = await allPages(async (NextToken) => {
      const command = new GetProductsCommand({ ServiceCode: 'AmazonEC2', Filters, NextToken });
      const page = await callAws('GetProducts', (options) => this.#pricing.send(command, options));
      return [page.PriceList, page.NextToken];
    });
    // The list has entries of zero dollars for things that are billed in another way.
    const prices = new Set(products.flatMap((product) => pricesOf(product, unit)).filter((price) => price > 0));
    return prices.size === 1 ? [...prices][0] : undefined;
  }
}
