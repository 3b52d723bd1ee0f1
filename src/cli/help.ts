import { ASSUMED_DISK_PRICE } from './disk-cost.js';
import { EXIT } from './exit.js';

export const HISTORY_LIMITS = { mebibytes: 128, days: 100 };
/** The disk is the Terraform module's for Linux. */
export const SIZING_DEFAULTS = { percentile: 90, diskGb: 40, diskRate: ASSUMED_DISK_PRICE };

/** What follows each command's options in `--help`. */
export const HELP = {
  runnerctl: `
Examples:
  runnerctl simulate                             the incidents; needs no account
  runnerctl status --prefix ci                   whether CI is healthy, and why not
  runnerctl explain --prefix ci acme/api#123     why a job waits, or died
  runnerctl doctor --prefix ci                   what is wrong, and the fix

Exit codes:
  ${EXIT.ok}   done
  ${EXIT.findings}   status or doctor found a fault, or setup, drain or empty did not finish
  ${EXIT.usage}   a mistake in the arguments, the settings or an input file
  ${EXIT.unreachable}   AWS or GitHub could not be read or changed
  ${EXIT.notInFleet}   explain: no such job or run, or not a live instance of these pools
  ${EXIT.bug}  a bug in runnerctl`,

  status: `
Nothing is written. It costs GitHub's quota a few requests for each pool and
owner, unless --job-lookup has it look for the instances' jobs.

Examples:
  runnerctl status --prefix ci --profile prod
  runnerctl status --env-file ci.env --json | jq '.pools[].instances[].reason'`,

  explain: `
Reads the ledger, or without one the tags and the logs. Nothing is written.

Examples:
  runnerctl explain --prefix ci https://github.com/acme/api/actions/runs/1
  runnerctl explain --prefix ci acme/api#2
  runnerctl explain --prefix ci i-0123456789abcdef0`,

  pause: `
Disables the event source mapping of the pool's build queue and the schedules of
its warm pool, and records the pause in the ledger, if there is one. Running
jobs and scale-down carry on, and dispatches wait on the queue.

Example:
  runnerctl pause linux --prefix ci --note "bad image"`,

  resume: `
Removes the pause from the ledger, and enables the event source mapping of the
pool's build queue and all the schedules of its warm pool.

Example:
  runnerctl resume linux --prefix ci`,

  drain: `
Tags the instances, and terminates none. Scale-down removes each on its usual
evidence, but without regard to the idle reserve or the minimum running time.
New instances still launch, unless the pool is paused.

Example:
  runnerctl drain linux --prefix ci --before 2026-03-01T09:00:00Z`,

  empty: `
Pauses every pool and drains every instance. Running jobs finish, and queued
ones stay queued. It exits with 0 only when nothing is left, and otherwise says
what holds each instance. It is safe to interrupt, and to run again.

Example:
  runnerctl empty --prefix ci && terraform destroy`,

  setup: `
Run it after "terraform apply". It prints an address to open in a browser, where
you click once to create the App and once to install it. The secrets go straight
into SSM. It then runs doctor. It is safe to run again.

Example:
  runnerctl setup --prefix ci --org acme`,

  doctor: `
Looks for the outages that status does, and also checks the settings, the
parameters, the scans' reach, who listens to the alarms, and each function's
role. Nothing is written, unless --boot has the pool launch an instance.

Examples:
  runnerctl doctor --prefix ci
  runnerctl doctor --prefix ci --boot linux
  runnerctl doctor --env-file ci.env --owner acme --sweep-minutes 1 --no-iam`,

  report: `
Reads the ledger, EC2 and AWS's prices. Without a ledger it reads the logs, and
says what is unknown. Nothing is written to AWS.

Examples:
  runnerctl report --prefix ci --month last --html month.html
  runnerctl report --prefix ci --csv --hourly-rate m7g.large=0.05 > week.csv`,

  package: `
terraform-aws-github-runner cannot pass new variables to its functions, so these
go into the zip, as settings.env. A function's own environment wins over them.
The same settings give the same bytes.

Example:
  runnerctl package --set ENABLE_METRICS=true`,

  history: `
Reads GitHub with the token in GH_TOKEN or GITHUB_TOKEN, or as the App of the
deployment that you name. If it is interrupted, the same command carries on.

Examples:
  GH_TOKEN=$(gh auth token) runnerctl history --org acme --since 7d
  runnerctl history --org acme --prefix ci -o week.jsonl`,

  simulate: `
Runs on virtual time, with no network. --jobs takes JSON or JSON Lines, plain
or gzipped, up to ${HISTORY_LIMITS.mebibytes} MiB and ${HISTORY_LIMITS.days} days.

--target-wait fits warm and standby sizes by time of day on the earlier two
thirds of --jobs, tries them on the rest, and prints them for Terraform.

Examples:
  runnerctl simulate
  runnerctl simulate busy-day --seed 7 --set RUNNERS_MAXIMUM_COUNT=100 --json
  runnerctl simulate busy-day --html day.html \\
    --compare SCALE_DOWN_IDLE_CONFIRMATION_SECONDS=0,120,300

  runnerctl history --org acme --since 7d
  runnerctl simulate --jobs acme-jobs.jsonl --boot-seconds 60 --hourly-rate 0.08
  runnerctl simulate --jobs acme-jobs.jsonl --target-wait 20s --percentile 95 \\
    --time-zone Europe/Berlin --html sizes.html`,
};
