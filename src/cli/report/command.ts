import { systemClock } from '../../runtime/clock.js';
import { findDeployment } from '../deployment/find.js';
import { EXIT, UsageError, type ExitCode } from '../exit.js';
import { checkWritable, writePage } from '../page/file.js';
import type { SourceOptions } from '../settings/source.js';
import type { Terminal } from '../terminal.js';
import { priceBakes } from './bakes.js';
import { renderCsv } from './csv.js';
import { renderPage } from './page.js';
import { readPeriod, type PeriodOptions } from './period.js';
import { createRates, readDiskPrice, readGivenRates } from './rates.js';
import { createReport } from './report.js';
import { gather } from './sources.js';
import { Tally } from './tally.js';
import { printText } from './text.js';

export interface ReportOptions extends SourceOptions, PeriodOptions {
  hourlyRate?: string[];
  json?: boolean;
  csv?: boolean;
  html?: string;
}

export async function reportCosts(options: ReportOptions, terminal: Terminal): Promise<ExitCode> {
  const { html } = options;
  const period = readPeriod(options, systemClock.now());
  if (html !== undefined) checkWritable(html);

  const deployment = await findDeployment(options, terminal);
  if (!deployment.isWhole && !deployment.pools[0]?.environment) {
    throw new UsageError(
      `the settings from ${deployment.description} name no pool to report on`,
      'Pass --prefix NAME.',
    );
  }
  const pools = [...deployment.pools, ...deployment.removedPools];
  const givenRates = readGivenRates(options.hourlyRate ?? [], pools);
  for (const { problem } of deployment.caveats) terminal.warn(problem);

  const sources = await gather(deployment, period, terminal);
  terminal.progress('Reading prices...');
  const rateOf = await createRates(deployment, givenRates, { period, ...sources });
  const keys = new Map(pools.map(({ environment, key }) => [environment, key]));
  const tally = new Tally(period, sources.gaps, await readDiskPrice(deployment, sources.histories));
  for (const instance of sources.histories.values()) {
    const { environment } = instance;
    await tally.add(instance, environment ? (keys.get(environment) ?? environment) : null, rateOf);
  }
  const baking = await priceBakes(sources.bakeParts ?? [], period, keys, rateOf);
  const report = createReport(deployment.name, sources, tally, baking);

  terminal.progress('');
  if (options.json) terminal.printJson(report);
  else if (options.csv) terminal.stdout.write(renderCsv(report));
  else printText(report, terminal);
  if (options.csv) for (const note of report.notes) terminal.printError(note);
  for (const problem of report.problems) terminal.warn(problem);
  if (html !== undefined) writePage(html, renderPage(report, tally), terminal);
  return report.problems.length > 0 ? EXIT.unreachable : EXIT.ok;
}
