#!/bin/bash
# Copies the new lines in the logs of the boot, the runner and the agent to CloudWatch Logs, once or every 15 seconds.
# Usage: ship-logs.sh once|follow [INSTANCE_ID]
set -uo pipefail
shopt -s nullglob
# shellcheck source=/dev/null
source "${0%/*}/common.sh"

# A batch may hold 1 MB, and a character takes up to four bytes.
BATCH_LINES=200
LINE_CHARACTERS=1200

ship() {
  local file=$1 name=${1##*/} sent=0 stream answer last total
  local count=$THIS_BOOT/$name.sent
  [[ ! -e $count ]] || sent=$(<"$count")
  total=$(wc --lines <"$file") || return
  ((total > sent)) || return 0

  # A job can choose the name of a file.
  stream="{\"logGroupName\":\"$LOG_GROUP\",\"logStreamName\":\"$instance_id/${name//[^A-Za-z0-9._-]/_}\"}"
  if ((sent == 0)); then
    answer=$(call_aws logs Logs_20140328.CreateLogStream <<<"$stream" 2>&1) || [[ $answer == *AlreadyExists* ]] ||
      { echo "$answer" >&2 && return 1; }
  fi

  while ((sent < total)); do
    last=$((sent + BATCH_LINES < total ? sent + BATCH_LINES : total))
    # CloudWatch refuses an empty message.
    sed --quiet "$((sent + 1)),$last{$HIDE_PASSWORDS;p};${last}q" "$file" |
      jq --raw-input --null-input --argjson stream "$stream" --argjson width "$LINE_CHARACTERS" \
        '(now * 1000 | floor) as $time
        | $stream + {logEvents: [inputs | {timestamp: $time, message: (if . == "" then " " else .[:$width] end)}]}' |
      call_aws logs Logs_20140328.PutLogEvents >/dev/null || return
    sent=$last
    echo "$sent" >"$count"
  done
}

ship_all() {
  local file
  open_session || return
  journalctl --quiet --boot --unit runner-agent.service --output cat >"$THIS_BOOT/agent.log"
  for file in "$THIS_BOOT"/*.log "$RUNNER_HOME"/_diag/Runner_*.log; do
    # A job can write to the runner's directory, so a link there is not followed.
    [[ -f $file && ! -L $file ]] || continue
    ship "$file" || return
  done
}

instance_id=${2:-$(metadata instance-id)} || exit
if [[ $1 == once ]]; then
  ship_all || ship_all
  exit
fi

# Nothing ever arrives here, so reading it is a pause that starts no process.
exec {silence}<> <(:)
while true; do
  read -r -t 15 -u "$silence"
  # systemd waits for a round that has begun, so no batch is sent without being counted.
  (trap '' TERM && ship_all)
done
