import { EXIT } from './exit.js';

export const HISTORY_LIMITS = { mebibytes: 128, days: 100 };

/** What follows each command's options in `--help`. */
export const HELP = {
  runnerctl: `
Examples:
  runnerctl simulate                             the incidents; needs no account
  runnerctl status --function ci-scale-down      what is running, and why
  runnerctl doctor --prefix ci                   what is wrong, and the fix

Exit codes:
  ${EXIT.ok}   done
  ${EXIT.findings}   doctor found a fault, or setup did not finish
  ${EXIT.usage}   a mistake in the arguments, the settings or an input file
  ${EXIT.unreachable}   AWS or GitHub could not be read
  ${EXIT.notInFleet}   explain: not a live instance of this environment
  ${EXIT.bug}  a bug in runnerctl`,

  status: `
Runs scale-down's own sweep as a dry run, so nothing is written.

Examples:
  runnerctl status --function ci-scale-down --profile prod
  runnerctl status --env-file ci.env --json | jq '.instances[].reason'`,

  explain: `
Runs scale-down's own sweep as a dry run, so nothing is written.

Example:
  runnerctl explain i-0123456789abcdef0 --function ci-scale-down`,

  setup: `
Run it after "terraform apply". It prints an address to open in a browser, where
you click once to create the App and once to install it. The secrets go straight
into SSM. It then runs doctor. It is safe to run again.

Example:
  runnerctl setup --prefix ci --org acme`,

  doctor: `
Checks the settings, schedules, parameters, queues, ledger, launch templates and
images; the App's rights and quota; the runner's release; and each function's
role. Nothing is written.

Examples:
  runnerctl doctor --prefix ci
  runnerctl doctor --env-file ci.env --owner acme --sweep-minutes 1 --no-iam`,

  report: `
Reads the ledger, EC2 and AWS's prices. Without a ledger it reads the logs, and
says what is unknown. Nothing is written to AWS.

Examples:
  runnerctl report --prefix ci --since 7d --html week.html
  runnerctl report --prefix ci --csv --hourly-rate m7g.large=0.05 > week.csv`,

  package: `
The stock module cannot pass new variables to its functions, so these go into
the zip, as settings.env. A function's own environment wins over them. The same
settings give the same bytes.

Example:
  runnerctl package --set SCALE_DOWN_IDLE_CONFIRMATION_SECONDS=300`,

  history: `
Reads GitHub with the token in GH_TOKEN or GITHUB_TOKEN, or as the App of the
deployment that you name. If it is interrupted, the same command carries on.

Examples:
  GH_TOKEN=$(gh auth token) runnerctl history --org acme --since 7d
  runnerctl history --org acme --function ci-scale-down -o week.jsonl`,

  simulate: `
Runs on virtual time, with no network. --jobs takes JSON or JSON Lines, plain
or gzipped, up to ${HISTORY_LIMITS.mebibytes} MiB and ${HISTORY_LIMITS.days} days.

Examples:
  runnerctl simulate
  runnerctl simulate busy-day --seed 7 --set RUNNERS_MAXIMUM_COUNT=100 --json
  runnerctl simulate busy-day --html day.html \\
    --compare SCALE_DOWN_IDLE_CONFIRMATION_SECONDS=0,120,300

  runnerctl history --org acme --since 7d
  runnerctl simulate --jobs acme-jobs.jsonl --boot-seconds 60 --hourly-rate 0.08`,
};
