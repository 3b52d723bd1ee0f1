#!/bin/bash
# Copies the logs of the boot, the runner and the agent to CloudWatch Logs every 15 seconds. When a line arrives on
# standard input, it copies what is left and ends. Usage: ship-logs.sh INSTANCE_ID LOG_DIRECTORY RUNNER_DIRECTORY
set -uo pipefail
shopt -s nullglob

# A shutdown signals every process at once, and the last lines are the ones that explain it.
trap '' TERM

here=$(dirname "$0")
# shellcheck source=/dev/null
source "$here/settings.sh"
# shellcheck source=/dev/null
source "$here/aws.sh"

instance_id=$1 log_directory=$2 runner_directory=$3
declare -A lines_sent=()

# A batch may hold 1 MB, and a character takes up to four bytes.
BATCH_LINES=200
LINE_CHARACTERS=1200

ship() {
  local file=$1 stream answer first last total
  stream=$(jq --null-input --arg group "$LOG_GROUP" --arg name "$instance_id/${file##*/}" \
    '{logGroupName: $group, logStreamName: $name}') && total=$(wc --lines <"$file") || return
  ((total > ${lines_sent[$file]:-0})) || return 0

  if [[ -z ${lines_sent[$file]:-} ]]; then
    answer=$(call_aws logs Logs_20140328.CreateLogStream <<<"$stream" 2>&1) || [[ $answer == *AlreadyExists* ]] ||
      { echo "$answer" >&2 && return 1; }
    lines_sent[$file]=0
  fi

  while ((${lines_sent[$file]} < total)); do
    first=$((${lines_sent[$file]} + 1))
    last=$((first + BATCH_LINES > total ? total : first + BATCH_LINES - 1))
    # CloudWatch refuses an empty message.
    sed --quiet "$first,${last}p;${last}q" "$file" |
      jq --raw-input --null-input --argjson stream "$stream" --argjson width "$LINE_CHARACTERS" \
        '(now * 1000 | floor) as $time
        | $stream + {logEvents: [inputs | {timestamp: $time, message: (if . == "" then " " else .[:$width] end)}]}' |
      call_aws logs Logs_20140328.PutLogEvents >/dev/null || return
    lines_sent[$file]=$last
  done
}

ship_all() {
  local file
  journalctl --quiet --unit runner-agent.service --output cat >"$log_directory/agent.log"
  for file in "$log_directory"/*.log "$runner_directory"/_diag/Runner_*.log; do
    # A job can write to the runner's directory, so a link there is not followed.
    [[ -f $file && ! -L $file ]] || continue
    ship "$file" || return
  done
}

# `read` returns more than 128 when it times out.
until read -r -t 15 || (($? <= 128)); do ship_all; done
ship_all || ship_all
