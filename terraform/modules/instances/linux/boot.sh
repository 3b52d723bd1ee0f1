#!/bin/bash
# Installs the runner, collects its token and runs it. systemd runs this as root on every boot, and then finish.sh.
# A standby stops after the install, and does the rest when scale-up starts it. A bake seals its disk and stops.
set -euo pipefail

for library in common install release; do
  # shellcheck source=/dev/null
  source "${0%/*}/$library.sh"
done

# --- Stopping

# Does now what would otherwise slow the start that a job waits for. The agent tries a failed rehearsal again itself.
warm_up() {
  local agent=${RUNNER_AGENT_HOME:-$ROOT/opt/runner-agent}/agent.sh
  as_runner bin/Runner.Listener warmup >/dev/null
  # That logs every type that it loads, which is not worth sending.
  rm -rf _diag
  [[ ! -e $agent ]] || bash "$agent" rehearse "$RUNNER_HOME" || true
}

stop() {
  retry 10 6 stop_instance "$instance_id"
  touch "$THIS_BOOT/stopping"
  exit 0
}

stand_by() {
  warm_up
  say 'Stopping as a standby'
  touch "$HERE/stopped-$instance_id"
  stop
}

# Anyone may stop an instance, so the control plane makes an image only of one that has also said that it is sealed.
bake() {
  [[ -z $RELEASE_PARAMETER || -s $CURRENT_VERSION ]] || { say 'An image must have the current runner' && exit 1; }
  warm_up
  say 'Sealing the disk'
  bash "$HERE/seal.sh"
  echo "$(<"$CURRENT_VERSION")" >"$baked"
  sync
  retry 10 6 tag_instance "$instance_id" ghr:sealed true
  say 'Stopping as a bake'
  stop
}

has_tag() { [[ $'\n'$tag_keys$'\n' == *$'\n'$1$'\n'* ]]; }

# --- The token

# Sets `next` to what this instance is for. The tags are read before every try, because EC2 can be slow to show them.
# A standby stops only once, because the tag of the claim may not show yet on the boot after it.
find_purpose() {
  tag_keys=$(metadata tags/instance) || true
  if has_tag ghr:bake; then
    next=bake
  elif [[ $HAS_STANDBY == true && ! -e $HERE/stopped-$instance_id ]] && has_tag ghr:standby && ! has_tag ghr:standby_claimed_at; then
    next=stand_by
  else
    token=$(read_parameter "$parameter") && next=take_token
  fi
}

# A delete whose answer was lost cannot be repeated, so what counts is that the token can no longer be read.
# The role's grant depends on the token's tag, which makes a missing token answer AccessDenied.
discard_token() {
  delete_parameter "$parameter" || [[ $(read_parameter "$parameter" 2>&1 >/dev/null) =~ AccessDenied|ParameterNotFound ]]
}

# A job has this instance's role, so the token must be gone before one starts.
take_token() { retry 20 3 discard_token; }

# The token is either a JIT configuration or the arguments of config.sh.
use_token() {
  local arguments
  if [[ $token != --* ]]; then
    export ACTIONS_RUNNER_INPUT_JITCONFIG=$token
    return
  fi
  say 'Registering the runner'
  # The arguments hold labels from workflows. `read` splits them on spaces and expands nothing.
  read -ra arguments <<<"$token"
  as_runner ./config.sh --unattended --name "$RUNNER_NAME_PREFIX$instance_id" "${arguments[@]}"
  [[ " $token " == *' --ephemeral '* ]] || touch "$HERE/registered-$instance_id"
}

# --- The boot

identify() { open_session && instance_id=$(metadata instance-id); }

mkdir -p "$THIS_BOOT"
exec 3>&1 >>"$THIS_BOOT/boot.log" 2>&1
say 'Booting'
retry 10 2 identify
bash "$HERE/ship-logs.sh" follow "$instance_id" >&3 2>&3 &

export RUNNER_TOOL_CACHE=$ROOT/opt/hostedtoolcache
parameter=$TOKEN_PATH/$instance_id token=''
# An image counts as installed only for the settings and hooks that baked it.
baked=$HERE/baked-$RECIPE

# The other markers let a standby or a persistent runner carry on. They name the instance, in case its disk becomes an image.
if [[ ! -e $HERE/installed-$instance_id ]]; then
  if [[ -e $baked ]]; then update_runner "$(<"$baked")"; else install_everything; fi
  : >"$HERE/installed-$instance_id"
fi
cd "$RUNNER_HOME"

if [[ ! -e $HERE/registered-$instance_id ]]; then
  say "Waiting for $parameter"
  retry 90 2 find_purpose
  "$next"
fi

[[ $LOCAL_DISKS == false ]] || bash "$HERE/local-disks.sh"
run_hook pre_start
bash "$HERE/usage.sh" "$instance_id" "$RUNNER_HOME" >&3 2>&3 &
[[ -z $token ]] || use_token
say 'Starting the runner'
as_runner ./run.sh
