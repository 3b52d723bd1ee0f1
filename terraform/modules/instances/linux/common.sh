#!/bin/bash
# The settings, places and helpers that the boot's scripts share.
# shellcheck disable=SC2034

HERE=${BASH_SOURCE[0]%/*}
# This is empty on an instance. A copy of the scripts in a test's folder changes nothing outside that folder.
ROOT=${HERE%/opt/runner-boot}
RUNNER_HOME=${RUNNER_HOME:-$ROOT/opt/actions-runner}
# The logs and notes of one boot. They are in memory, so that a full disk cannot lose them and no image holds them.
THIS_BOOT=$ROOT/run/runner-boot

# shellcheck source=/dev/null
source "$HERE/settings.sh"
# shellcheck source=/dev/null
source "$HERE/aws.sh"

# For sed. A program that cannot reach a proxy may print the URL, with its password.
HIDE_PASSWORDS='s|://[^/@ ]*@|://***@|g'

say() { printf '%(%FT%T%z)T %s\n' -1 "$*"; }

# Usage: retry TRIES PAUSE_SECONDS COMMAND...
retry() {
  local try
  for ((try = 1; try < $1; try++)); do
    "${@:3}" && return
    sleep "$2"
  done
  "${@:3}"
}

as_runner() { runuser --user runner -- "$@" 3>&-; }

# The hooks of terraform-aws-github-runner know the runner's user as user_name.
run_hook() {
  [[ -s $HERE/$1.sh ]] || return 0
  say "Running $1"
  AWS_REGION=$REGION RUNNER_HOME=$RUNNER_HOME user_name=runner bash -e "$HERE/$1.sh" 3>&-
}
