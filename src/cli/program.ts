// The command line. Each command is imported only when it runs, so that help and `simulate` never load the AWS SDK.
import { Command, InvalidArgumentError, Option } from 'commander';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import { parseDuration } from './duration.js';
import { UsageError, type ExitCode } from './exit.js';
import { formatDuration } from './format.js';
import { HELP, SIZING_DEFAULTS } from './help.js';
import { MANIFEST } from './manifest.js';
import { printable, type Terminal } from './terminal.js';

const collect = (value: string, earlier: string[] = []) => [...earlier, value];

const wholeNumber = (min: number, max: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  throw new InvalidArgumentError(`Expected a whole number from ${min} to ${max}.`);
};

/** For a flag that is named after its unit, and counts in it. */
const durationIn = (unit: string, unitMs: number) => (min: number, max: number) => (text: string) => {
  const count = (parseDuration(text, unitMs) ?? NaN) / unitMs;
  if (Number.isInteger(count) && count >= min && count <= max) return count;
  throw new InvalidArgumentError(
    `Expected whole ${unit} from ${formatDuration(min * unitMs)} to ${formatDuration(max * unitMs)}.`,
  );
};
const seconds = durationIn('seconds', SECOND_MS);
const minutes = durationIn('minutes', MINUTE_MS);

const onlyOnce = (value: string, earlier: string | undefined) => {
  if (earlier === undefined) return value;
  throw new InvalidArgumentError('It can be given only once.');
};

const prefixOption = () =>
  new Option('--prefix <name>', 'the whole deployment with this prefix, as in Terraform').argParser(onlyOnce);

export function createProgram(terminal: Terminal, finish: (code: ExitCode) => void): Command {
  const program = new Command('runnerctl')
    .description('Inspect, check, package and simulate a control plane for GitHub Actions runners on EC2.')
    .version(MANIFEST.version)
    .addHelpText('after', HELP.runnerctl)
    .showHelpAfterError('(add --help for usage)')
    .exitOverride()
    .configureOutput({
      writeOut: (text) => terminal.stdout.write(text),
      writeErr: (text) => terminal.stderr.write(text),
      outputError: (text, write) => write(text.split('\n').map(printable).join('\n')),
    });

  const command = (name: keyof typeof HELP, summary: string) =>
    program.command(name).description(summary).addHelpText('after', HELP[name]);
  const onDeployment = (name: keyof typeof HELP, summary: string) =>
    command(name, summary)
      .addOption(prefixOption().conflicts(['function', 'envFile']))
      .option('--function <name>', 'read the settings of this deployed Lambda', onlyOnce)
      .addOption(
        new Option('--env-file <file>', 'read settings from this file, over those in the environment')
          .argParser(onlyOnce)
          .conflicts('function'),
      )
      .option('--profile <name>', 'AWS profile')
      .option('--region <region>', 'AWS region');

  command('setup', "create a deployment's GitHub App, and store its secrets")
    .addOption(prefixOption().makeOptionMandatory())
    .requiredOption('--org <name>', 'the organisation to install the App on; the first one also owns it')
    .option('--webhook-url <url>', "where GitHub sends events, if not to the webhook's function URL")
    .option('--kms-key-id <key>', "encrypt the secrets with this key, not the account's default")
    .option('--overwrite', 'create a new App even if one is stored, and replace its secrets')
    .option('--port <number>', 'listen on this loopback port; 0 takes a free one', wholeNumber(0, 65_535), 0)
    .option('--wait-seconds <seconds>', 'how long to wait for each of the two clicks', seconds(1, 3600), 3600)
    .option('--profile <name>', 'AWS profile')
    .option('--region <region>', 'AWS region')
    .action(async (options) => finish(await (await import('./setup/setup.js')).setup(options, terminal)));

  onDeployment('status', "say whether CI is healthy, and show each pool's jobs and instances")
    .option('--instances', 'also show each instance and what the next sweep would do with it')
    .option('--job-lookup', "scan GitHub for each instance's job, which can take hundreds of requests")
    .option('--no-job-lookup', 'do not, which is the default')
    .action(async (options) => finish(await (await import('./fleet/status.js')).status(options, terminal)));

  onDeployment('explain', 'say why a job waits or died, or why an instance is alive or went')
    .argument('<job-or-instance>', "a run's or a job's URL, owner/repo#id, an instance id, or a runner's name")
    .option('--no-job-lookup', "spare the App's quota: look for jobs only where a sweep would")
    .action(async (name, options) =>
      finish(await (await import('./explain/explain.js')).explain(name, options, terminal)),
    );

  const onPools = (each: Command) =>
    each
      .argument('[pools...]', "the pools' keys; a deployment's only pool need not be named")
      .option('--all', 'every pool')
      .option('--dry-run', 'show what would be done, and change nothing');
  const pauseCommand = (name: 'pause' | 'resume', summary: string) =>
    onPools(command(name, summary))
      .addOption(prefixOption().makeOptionMandatory())
      .option('--profile <name>', 'AWS profile')
      .option('--region <region>', 'AWS region')
      .action(async (pools, options) =>
        finish(await (await import('./operate/pause.js')).pauseOrResume(name, pools, options, terminal)),
      );
  pauseCommand('pause', "stop a pool's launches, and keep its dispatches").option(
    '--note <text>',
    'why, for status and explain to show',
  );
  pauseCommand('resume', 'let a paused pool launch again');

  onPools(onDeployment('drain', "have scale-down remove a pool's instances as each becomes idle"))
    .option('--before <time>', 'only those launched before this: an age such as 2h, a date, or a time', onlyOnce)
    .option('--cancel', 'stop draining them')
    .option('--wait-seconds <seconds>', 'how long to follow the drain; 0 does not wait', seconds(0, 86_400), 1800)
    .action(async (pools, options) =>
      finish(await (await import('./operate/drain.js')).drain(pools, options, terminal)),
    );

  command('empty', 'stop all launches and wait until no instance is left, before terraform destroy')
    .addOption(prefixOption().makeOptionMandatory())
    .option('--cancel', 'resume the pools, and stop draining their instances')
    .option('--wait-seconds <seconds>', 'how long to wait; 0 does not wait', seconds(0, 604_800), 21_600)
    .option('--dry-run', 'show what would be done, and change nothing')
    .option('--profile <name>', 'AWS profile')
    .option('--region <region>', 'AWS region')
    .action(async (options) => finish(await (await import('./operate/empty.js')).empty(options, terminal)));

  onDeployment('doctor', 'check a deployment, and say how to fix each finding')
    .option(
      '--owner <name>',
      'also check the App on this organisation or owner/repo (repeatable); with --boot, the owner of its runner',
      collect,
    )
    .option('--sweep-minutes <minutes>', "scale-down's schedule, where it cannot be read", minutes(1, 1440))
    .option('--no-iam', 'skip the policy simulation and the dry runs')
    .addOption(
      new Option('--boot <pool>', 'instead, launch one instance that no job can use, and follow it to its end')
        .argParser(onlyOnce)
        .conflicts(['sweepMinutes', 'iam']),
    )
    .option('--wait-seconds <seconds>', 'how long --boot follows its instance (default: 3600)', seconds(0, 86_400))
    .action(async (options) => {
      if (options.boot !== undefined)
        return finish(await (await import('./boot-test/boot-test.js')).bootTest(options, terminal));
      if (options.waitSeconds !== undefined) throw new UsageError('--wait-seconds needs --boot');
      return finish(await (await import('./doctor/doctor.js')).doctor(options, terminal));
    });

  onDeployment('report', 'show what CI cost and how long jobs waited, by pool, repository and workflow')
    .option('--since <age>', 'how far back to go: 12h, 7d, 2w, or a date (default: 7 days before the end)')
    .option('--until <age>', 'where to end: an age, or a date, which is itself left out (default: now)')
    .addOption(new Option('--month <month>', 'a calendar month in UTC: 2026-03, or last').conflicts(['since', 'until']))
    .option(
      '--hourly-rate <[name=]dollars>',
      "use this price, not AWS's: for all, a pool or a type (repeatable)",
      collect,
    )
    .addOption(new Option('--csv', 'print the result as CSV').conflicts('json'))
    .option('--html <file>', 'also write a page with charts')
    .action(async (options) => finish(await (await import('./report/command.js')).reportCosts(options, terminal)));

  command('package', 'write a runners.zip with your defaults in it')
    .option('--set <NAME=VALUE>', 'a default for a setting (repeatable)', collect)
    .option('-o, --output <file>', 'where to write the zip', 'runners.zip')
    .option('--from <zip>', 'start from this zip, not the one that comes with runnerctl')
    .action(async (options) => finish((await import('./package.js')).writePackage(options, terminal)));

  onDeployment('history', "save an organisation's recent jobs, for simulate --jobs")
    .requiredOption('--org <name>', 'the organisation')
    .option('--since <age>', 'how far back to go: 12h, 7d, 2w, or a date', '7d')
    .option('--repo <name>', 'read only this repository (repeatable)', collect)
    .option('-o, --output <file>', 'where to save the jobs (default: ORG-jobs.jsonl)')
    .option('--reserve <requests>', "how much of each hour's GitHub quota to leave", wholeNumber(0, 1_000_000))
    .action(async (options) => finish(await (await import('./history/command.js')).saveHistory(options, terminal)));

  command('simulate', 'run the real handlers against a simulated fleet')
    .argument('[scenario]', 'one of --list; with none, every incident is replayed')
    .option('--list', 'list the scenarios')
    .option('--seed <number>', 'one seed gives one run', wholeNumber(0, 2 ** 32 - 1), 1)
    .option('--set <NAME=VALUE>', 'change a setting (repeatable)', collect)
    .option('--compare <NAME=A,B,...>', 'run once for each value of one setting', onlyOnce)
    .option('--jobs <files...>', 'replay your own jobs, saved by history or by gh; - for stdin')
    .option('--label <label>', 'of --jobs, replay only those with this label (repeatable)', collect)
    .option('--boot-seconds <seconds>', 'assume this boot time, or a range such as 40-100')
    .option('--flag-lag-rate <share>', 'assume that the busy flag comes on late for this share of jobs, such as 50%')
    .option('--stale-flag-rate <share>', 'assume that it turns off mid-job for this share of jobs, such as 5%')
    .option('--sweep-minutes <minutes>', 'assume that scale-down runs this often', minutes(1, 60))
    .option('--hourly-rate <dollars>', 'what an instance costs in an hour')
    .addOption(
      new Option('--target-wait <time>', 'find the cheapest warm pool that starts --jobs this soon, such as 20s')
        .argParser(onlyOnce)
        .conflicts(['list', 'compare', 'ticks']),
    )
    .option(
      '--percentile <number>',
      `the percentage of jobs that must meet it (default: ${SIZING_DEFAULTS.percentile})`,
    )
    .option('--time-zone <name>', "the zone of the pool's schedules (default: UTC)")
    .option('--no-standby', 'find a pool of warm runners only')
    .option('--standby-start-seconds <seconds>', "assume this time for a standby's start, or a range such as 15-30")
    .option(
      '--disk-gb <size>',
      `the size of a standby's disk (default: ${SIZING_DEFAULTS.diskGb})`,
      wholeNumber(1, 65_536),
    )
    .option('--disk-rate <dollars>', `what a GB of it costs in a month (default: ${SIZING_DEFAULTS.diskRate})`)
    .option('--ticks', "show every tick's census and decisions")
    .option('--html <file>', 'also write a page with charts and timelines')
    .action(async (scenario, options) =>
      finish(await (await import('./simulate/command.js')).runSimulation(scenario, options, terminal)),
    );

  for (const each of program.commands) each.option('--json', 'print the result as JSON');
  return program;
}
