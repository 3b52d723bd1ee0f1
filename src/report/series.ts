// Which values become CloudWatch metrics. Each name with its dimensions is billed for every hour in which it has a value,
// and an alarm for every metric that it reads.

export interface Series {
  values: Record<string, number>;
  dimensions: Record<string, string>;
}

/** These measure a level, or show that a run took place, so 0 is news. Every other name counts events. */
const LEVEL = /(Evaluated|Seconds|Remaining|Confirmed|Ready)$/;

/** What several functions measure for one alarm is gathered in one metric, for the pool or for the whole deployment. */
const GATHERED: Record<string, 'pool' | 'deployment' | undefined> = {
  InstancesNeverOnline: 'pool',
  LedgerUnavailable: 'deployment',
  GitHubQuotaRemaining: 'deployment',
};

/** A count of 0 is left out. A gathered count also stays a metric of its function, which costs nothing while all is well. */
export function billedSeries({ values, dimensions }: Series, deployment: string | undefined): Series[] {
  const own: Series = { values: {}, dimensions };
  const gathered: Series[] = [];
  for (const [name, value] of Object.entries(values)) {
    const isLevel = LEVEL.test(name);
    if (value === 0 && !isLevel) continue;
    const service = GATHERED[name];
    if (!service || !isLevel) own.values[name] = value;
    if (!service) continue;
    const Environment = (service === 'deployment' && deployment) || dimensions.Environment!;
    gathered.push({ values: { [name]: value }, dimensions: { service, Environment } });
  }
  return Object.keys(own.values).length > 0 ? [own, ...gathered] : gathered;
}
