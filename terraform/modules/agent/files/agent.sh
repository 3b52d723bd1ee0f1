#!/bin/bash
# Ends this instance when scale-down asks, unless its runner holds a job. See docs/architecture.md#the-agent.
# Usage: agent.sh serve|rehearse|retire|resume RUNNER_DIRECTORY [REQUEST]
#
# This runs as root, and a job can write to the marker file and to the runner's directory. So their contents are only
# counted, within limits of size and time, and the runner's programs are only run as the runner's user.
set -uo pipefail
export LC_ALL=C TZ=UTC

home=$(dirname "$(realpath "$0")")
runner=$(realpath "${2:?Usage: agent.sh serve|rehearse|retire|resume RUNNER_DIRECTORY [REQUEST]}") || exit
markers=$home/markers/Runner.perf
imds=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}

RESERVED_BYTES=$((4 * 1024 * 1024))
REQUEST_LIFE_SECONDS=900
# The listener has given up on a job long before this, and GitHub's lease of 10 minutes has run out.
MESSAGE_LIFE_SECONDS=1800
FREEZE_LIMIT_SECONDS=20

# Prints a reason and fails.
fail() {
  echo "$*"
  return 1
}

# --- AWS

http() { curl --disable --silent --fail "$@"; }

# Secrets reach curl on its standard input, because a job can read the arguments of every process.
metadata() {
  local token
  token=$(http --noproxy '*' --max-time 5 -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' "$imds/latest/api/token") &&
    echo "X-aws-ec2-metadata-token: $token" | http --noproxy '*' --max-time 5 -H @- "$imds/latest/meta-data/$1"
}

credential() { [[ $credentials =~ \"$1\"\ *:\ *\"([^\"]+) ]] && echo "${BASH_REMATCH[1]}"; }

# ec2 ACTION PARAMETER_FOR_THE_INSTANCE_ID [NAME=VALUE...]
ec2() {
  local id region domain role credentials fields=("${@:3}")
  id=$(metadata instance-id) && region=$(metadata placement/region) && domain=$(metadata services/domain) &&
    role=$(metadata iam/security-credentials/) && credentials=$(metadata "iam/security-credentials/$role") || return
  {
    echo "user = \"$(credential AccessKeyId):$(credential SecretAccessKey)\""
    echo "header = \"X-Amz-Security-Token: $(credential Token)\""
    printf 'data-urlencode = "%s"\n' Version=2016-11-15 "Action=$1" "$2=$id" "${fields[@]}"
  } | http --show-error --max-time 20 --config - --aws-sigv4 "aws:amz:$region:ec2" \
    "${AWS_ENDPOINT_URL_EC2:-https://ec2.$region.$domain}/"
}

# Writes a tag unless it has that value. After a failure it waits, since the whole account shares EC2's request rate.
declare -A written=()
tag_after=0
tag() {
  [[ ${written[$1]:-} == "$2" ]] || ((SECONDS < tag_after)) && return
  if ec2 CreateTags ResourceId.1 "Tag.1.Key=$1" "Tag.1.Value=$2" >/dev/null; then
    written[$1]=$2
  else
    echo "Could not write the tag $1"
    tag_after=$((SECONDS + 30))
  fi
}

# --- The runner

# A runner that has updated itself runs from bin.VERSION.
processes() { find /proc/[0-9]*/exe -maxdepth 0 -lname "$runner/bin*/$1" 2>/dev/null | cut -d/ -f3; }

listeners() {
  local pid
  for pid in $(processes Runner.Listener); do
    grep -qszx run "/proc/$pid/cmdline" && echo "$pid"
  done
}

has_worker() { [[ -n $(processes 'Runner.Worker*') ]]; }

is_frozen() { awk '$1 == "State:" && $2 != "T" { exit 1 }' /proc/"$1"/task/*/status 2>/dev/null; }

# In seconds since 1970, rounded down. The kernel counts in hundredths of a second from the boot.
start_of() { awk '$1 == "btime" { boot = $2 } FILENAME != "/proc/stat" { print boot + int($22 / 100) }' /proc/stat "/proc/$1/stat"; }

# as_user UID GID COMMAND...
as_user() {
  local uid=$1 gid=$2
  shift 2
  ((uid == EUID)) || set -- setpriv --reuid "$uid" --regid "$gid" --clear-groups --no-new-privs "$@"
  timeout -s KILL 180 "$@"
}

# The owner of /proc/PID is not the user to take: any process can make that root.
as_user_of() {
  local uid gid
  read -r uid gid < <(awk '/^Uid:/ { uid = $2 } /^Gid:/ { print uid, $2 }' "/proc/$1/status") && as_user "$uid" "$gid" "${@:2}"
}

# Prints how many job messages this listener has not passed to a worker. Fails if the marker file may have missed one.
# The listener ignores a failed write, so the file is trusted only while it grows into space that was reserved for it.
unstarted_jobs() {
  local size blocks
  read -r size blocks < <(stat -c '%s %b' "$markers") && [[ -w $markers ]] &&
    ((blocks * 512 >= RESERVED_BYTES && size < RESERVED_BYTES - 4096)) || return
  head -c "$RESERVED_BYTES" "$markers" | awk -v started="$(date -d "@$(start_of "$1")" +%FT%T)" \
    -v expired="$(date -d "-$MESSAGE_LIFE_SECONDS seconds" +%FT%T)" '
    { time = substr($0, index($0, ":") + 1) }
    /^SessionCreated:/ && time >= started { listening = 1 }
    !listening { next }
    # A type of message that is not known to be harmless may be a job.
    /^MessageReceived_(JobCancellation|AgentRefresh|RunnerRefresh|RunnerRefreshConfig|ForceTokenRefresh):/ { next }
    /^MessageReceived_/ { jobs++; latest = time }
    /^SentJobToWorker_/ && jobs > 0 { jobs-- }
    END { if (!listening) exit 1; print (latest > expired ? jobs + 0 : 0) }'
}

# Prints how many jobs the listener could not acquire. Its log is read through its own descriptor, not through a path.
dropped_jobs() {
  find "/proc/$1/fd" -lname "$runner/_diag/Runner_*.log" -exec head -c 16M {} \; -quit |
    grep -acE '^\[[0-9: Z-]+ [A-Z]+ +Runner\] (Skipping message Job|Caught exception from acquiring job)'
}

# --- Announcing

# rehearse BIN_DIRECTORY COMMAND_THAT_CHANGES_THE_USER... A release that has passed is remembered on the disk.
rehearse() {
  local release node
  release=$("${@:2}" cat "$1"/Runner.{Listener,Common}.dll | sha256sum) || fail 'the runner is unreadable' || return
  grep -qsxF "$release" "$home/rehearsed" && return
  node=$(printf '%s\n' "$runner"/externals/node[0-9][0-9]/bin/node | tail -n 1)
  "${@:2}" "$node" "$home/rehearse.mjs" "$1" >/dev/null || fail 'this release of the runner failed the rehearsal' || return
  echo "$release" >>"$home/rehearsed" || true
}

# Succeeds if a request would reach the agent, a shutdown would end the instance, the listener can be kept from
# starting again, and this release of the runner writes the marker.
prove() {
  metadata tags/instance >/dev/null || fail 'the instance metadata has no tags' || return
  [[ $(ec2 DescribeInstanceAttribute InstanceId Attribute=instanceInitiatedShutdownBehavior) == *'>terminate<'* ]] ||
    fail 'EC2 did not confirm that a shutdown terminates this instance' || return

  as_user_of "$1" chmod u+x "/proc/$1/exe" || fail "the runner's user does not own its files" || return
  rehearse "$(dirname "$(readlink "/proc/$1/exe")")" as_user_of "$1"
}

# Sets `doubt` to the reason why the agent cannot answer for this listener, or to nothing.
proved='' unproved='' prove_after=0 pause=5
assess() {
  # This comes first, so that the rehearsal waits until the listener has connected, and does not slow it.
  doubt='the marker file does not show all that this listener receives'
  unstarted_jobs "$1" >/dev/null || return
  if [[ $proved != "$1" ]] && ((SECONDS >= prove_after)); then
    if unproved=$(prove "$1"); then
      proved=$1 pause=5
    else
      prove_after=$((SECONDS + pause)) pause=$((pause < 1800 ? pause * 2 : pause))
    fi
  fi
  doubt=$unproved
}

# --- Retiring

resume() {
  local pid
  for pid in $(listeners); do kill -CONT "$pid"; done
}

# Kills the listener if it holds no job, and otherwise fails with the reason. It runs as a process of its own, so that
# the listener is resumed by this process if `serve` dies, by `serve` if this one dies, and by systemd if both do.
retire() {
  local request=$1 pid asked unstarted
  ! has_worker || fail 'a job is running' || return
  pid=$(listeners)
  [[ $pid =~ ^[0-9]+$ ]] || fail 'there is not exactly one listener' || return
  asked=$(date -d "$request" +%s) && ((asked >= $(start_of "$pid") && asked > EPOCHSECONDS - REQUEST_LIFE_SECONDS)) ||
    fail 'the request is out of date' || return

  trap resume EXIT
  kill -STOP "$pid" || return
  until is_frozen "$pid"; do sleep 0.01; done

  unstarted=$(unstarted_jobs "$pid") || fail 'the marker file cannot be trusted' || return
  ((unstarted <= $(dropped_jobs "$pid"))) || fail 'a job is arriving' || return
  ! has_worker && ! grep -qsx "PPid:.$pid" /proc/[0-9]*/status || fail 'a job is running' || return
  [[ $(metadata tags/instance/ghr:retire) == "$request" ]] || fail 'the request was withdrawn' || return
  is_frozen "$pid" || fail 'something resumed the listener' || return

  # The runner's service starts a killed listener again, unless its program can no longer be executed.
  as_user_of "$pid" chmod a-x "/proc/$pid/exe" && kill -KILL "$pid"
}

# Recognises a retirement that an earlier run of the agent did not finish.
is_retired() { [[ -f $runner/bin/Runner.Listener && ! -x $runner/bin/Runner.Listener && -z $(listeners) ]] && ! has_worker; }

refused='' retired=''
answer() {
  local request reason
  request=$(metadata tags/instance/ghr:retire) && [[ $request =~ ^[0-9][0-9TZ:.+-]{9,40}$ ]] || return
  if [[ $request != "$refused" && $request != "$(metadata tags/instance/ghr:retire_refused)" ]]; then
    reason=$doubt
    if [[ -z $reason ]] && reason=$(timeout -s KILL "$FREEZE_LIMIT_SECONDS" bash "$0" retire "$runner" "$request"); then
      echo "Retired on the request of $request"
      retired=yes
      return
    fi
    resume
    echo "Refused the request of $request: ${reason:-the check did not finish}"
    refused=$request
  fi
  [[ $request != "$refused" ]] || tag ghr:retire_refused "$request"
}

serve() {
  local pid doubt reported=none
  resume
  until is_retired; do
    pid=$(listeners)
    if [[ $pid =~ ^[0-9]+$ ]]; then
      assess "$pid"
      [[ $doubt == "$reported" ]] || echo "${doubt:+Not ready: }${doubt:-Ready}"
      reported=$doubt
      if [[ -z $doubt ]]; then
        tag ghr:agent 1
      elif [[ $(metadata tags/instance/ghr:agent) == 1 || -n ${written['ghr:agent']:-} ]]; then
        # Refusing for ever would keep the instance for ever, so it goes back to being one without an agent.
        tag ghr:agent 0
      fi
      answer
    elif [[ -n $pid ]] || has_worker; then
      doubt='there is not exactly one listener'
      answer
    fi
    [[ -z $retired ]] || break
    sleep "${RUNNER_AGENT_POLL_SECONDS:-5}"
  done
  # If this fails, systemd starts the agent again, which finds the listener retired and tries once more.
  shutdown -h now
}

case $1 in
  serve) serve ;;
  rehearse) rehearse "$runner/bin" as_user "$(stat -c %u "$runner")" "$(stat -c %g "$runner")" ;;
  retire) retire "$3" ;;
  resume) resume ;;
  *) fail "Unknown command: $1" >&2 ;;
esac
