#!/bin/bash
# Measures the machine while a job runs, and writes the figures of its latest jobs to the instance's tag ghr:usage.
# It only watches the runner's worker, so it takes no job hook, and no job waits for it or fails with it. It writes no
# file, since the disk may be full. TERM ends it. Usage: usage.sh INSTANCE_ID RUNNER_DIRECTORY
set -uo pipefail

# shellcheck source=/dev/null
source "${0%/*}/settings.sh"
# shellcheck source=/dev/null
source "${0%/*}/aws.sh"

instance_id=$1 runner=$2 proc=${RUNNER_USAGE_PROC:-/proc}

# Usage: number FILE NAME. This and cpu_since set `value`, because printing it would take a process.
number() { [[ $(<"$proc/$1") =~ $2:?\ +([0-9]+) ]] && value=${BASH_REMATCH[1]} || value=0; }

read_cpu() {
  local user nice system idle iowait irq softirq steal
  read -r _ user nice system idle iowait irq softirq steal _ <"$proc/stat"
  busy=$((user + nice + system + irq + softirq + steal))
  ticks=$((busy + idle + iowait))
}

# Usage: cpu_since BUSY TICKS
cpu_since() { value=$((ticks > $2 ? 100 * (busy - $1) / (ticks - $2) : 0)); }

begin() {
  read_cpu
  from=$EPOCHSECONDS first=("$busy" "$ticks") window=("$busy" "$ticks")
  samples=0 cpu_peak=0 memory_peak=0 disk=1 disk_peak=0 told=0 earlier=${jobs:+ $jobs}
}

sample() {
  local used free
  read_cpu
  # The peak is that of five samples, because nearly any job fills every CPU for a moment.
  if ((++samples % 5 == 0)); then
    cpu_since "${window[@]}"
    ((value > cpu_peak)) && cpu_peak=$value
    window=("$busy" "$ticks")
  fi

  number meminfo MemTotal
  memory=$((value / 1024))
  number meminfo MemAvailable
  ((used = memory - value / 1024, used > memory_peak)) && memory_peak=$used

  # The work folder can be on a disk of its own. The fuller one counts.
  while read -r used free; do
    [[ $used =~ ^[0-9]+$ ]] && ((used * disk > disk_peak * (used + free))) && disk=$((used + free)) disk_peak=$used
  done < <(df --block-size 1M --output=used,avail / "$runner/_work" 2>/dev/null)

  number vmstat oom_kill
  kills=$((value - earlier_kills))
}

tag() { tag_instance "$instance_id" ghr:usage "$jobs"; }

# src/fleet/usage.ts reads this. The newest job comes first, and as many follow as a tag holds.
send() {
  cpu_since "${first[@]}"
  jobs=$from,$((EPOCHSECONDS - from)),$(nproc),$value,$((value > cpu_peak ? value : cpu_peak))
  jobs+=,$memory,$memory_peak,$disk,$disk_peak,$kills$earlier
  while ((${#jobs} > 256)); do jobs=${jobs% *}; done
  # An ephemeral runner's boot ends with its job, which must not cut the request short.
  (trap '' TERM && { tag || { sleep "$pause" && tag; }; })
}

is_worker() { [[ $1 -ef $runner/bin/Runner.Worker ]]; }

worker='' jobs='' is_ending='' pause=${RUNNER_USAGE_SECONDS:-2}
trap 'is_ending=true' TERM
# Nothing ever arrives here, so reading it is a pause that starts no process.
exec {silence}<> <(:)

while [[ -z $is_ending ]]; do
  if [[ -z $worker ]]; then
    number vmstat oom_kill
    earlier_kills=$value
  fi
  read -r -t "$pause" -u "$silence"

  if [[ -z $worker ]]; then
    for program in "$proc"/[0-9]*/exe; do is_worker "$program" && worker=$program && begin && break; done
    [[ -n $worker ]] || continue
  fi
  sample
  # A machine that is this full may freeze before the job ends, so each sign of it is sent at once.
  signs=$(((kills > 0) + (memory_peak * 100 >= memory * 95) + (disk_peak * 100 >= disk * 99)))
  is_worker "$worker" || worker=''
  if [[ -z $worker ]] || ((signs > told)); then
    send
    told=$signs
  fi
done
[[ -z $worker ]] || { sample && send; }
