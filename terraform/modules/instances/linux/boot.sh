#!/bin/bash
# Installs the runner, collects its token, runs it, and shuts down. systemd runs this as root on every boot.
# A standby stops after the install, and does the rest when scale-up starts it.
set -euo pipefail

here=$(dirname "$0")
runner_directory=${RUNNER_HOME:-/opt/actions-runner}
log_directory=${RUNNER_BOOT_LOGS:-/var/log/runner-boot}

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

as_runner() { runuser --user runner -- "$@" 3>&- 4>&-; }

run_hook() {
  [[ -s $here/$1.sh ]] || return 0
  say "Running $1"
  AWS_REGION=$REGION RUNNER_HOME=$runner_directory bash -e "$here/$1.sh" 3>&- 4>&-
}

# --- Installing

apt_install() { apt-get update --quiet && DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet "$@"; }

# On a first boot the image's own updaters often hold the package manager's lock, so each install is tried again.
install_packages() {
  local names
  read -ra names <<<"$PACKAGES"
  say "Installing $PACKAGES"
  if [[ $PACKAGE_MANAGER == dnf ]]; then
    rpm --query --quiet "${names[@]}" || retry 12 10 dnf install --assumeyes --quiet "${names[@]}"
  else
    dpkg --status "${names[@]}" &>/dev/null || retry 12 10 apt_install "${names[@]}"
  fi
}

# Prints the version, URL and SHA-256 of this platform's current release.
read_release() {
  read_parameter "$RELEASE_PARAMETER" | jq --raw-output --exit-status --arg platform "$PLATFORM" \
    '.version as $version | .archives[$platform] | values | "\($version) \(.url) \(.sha256)"'
}

download() {
  http --fail --location --max-time 180 --output runner.tar.gz "$1" && sha256sum --check --quiet <<<"$2  runner.tar.gz"
}

# A runner that came with the image is replaced when it is not the current release, since GitHub refuses old ones.
install_runner() {
  local baked='' release version url sha256 tries=80
  if [[ -x bin/Runner.Listener ]]; then
    baked=$(bin/Runner.Listener --version)
    tries=3
  fi

  # Just after the first apply, the release may not have been stored yet.
  if [[ -z $RELEASE_PARAMETER ]] || ! release=$(retry "$tries" 3 read_release); then
    say "No release of the runner is known. The image has ${baked:-none}"
    [[ -n $baked ]]
    return
  fi
  read -r version url sha256 <<<"$release"
  if [[ $version == "$baked" ]]; then
    say "The image has runner $version"
    return
  fi

  say "Downloading runner $version"
  if retry 4 5 download "$url" "$sha256"; then
    rm -rf bin externals
    tar --extract --gzip --no-same-owner --file runner.tar.gz
  else
    say "Could not get runner $version with the checksum $sha256. The image has ${baked:-none}"
    [[ -n $baked ]]
  fi
  rm -f runner.tar.gz
}

install() {
  id runner &>/dev/null || useradd --create-home --shell /bin/bash runner
  run_hook pre_install
  install_packages
  if [[ $DOCKER == true ]]; then
    systemctl enable --now docker
    usermod --append --groups docker runner
  fi
  install_runner
  run_hook post_install
  chown --recursive runner: .
  run_hook install_agent
}

# --- Standing by

# A standby stops only once, because the tag of the claim may not show yet on the boot after it.
is_due_to_stop() {
  local keys
  [[ $HAS_STANDBY == true && ! -e $here/stopped-$instance_id ]] && keys=$(metadata tags/instance) &&
    grep --quiet --line-regexp ghr:standby <<<"$keys" && ! grep --quiet --line-regexp ghr:standby_claimed_at <<<"$keys"
}

stand_by() {
  say 'Stopping as a standby'
  touch "$here/stopped-$instance_id"
  retry 10 6 stop_instance "$instance_id" || exit
  going_down=true
  exit 0
}

# --- Running

# The tags are read before every try, because EC2 can be slow to show that this is a standby.
try_for_token() {
  if is_due_to_stop; then stand_by; fi
  token=$(read_parameter "$1")
}

# A delete whose answer was lost cannot be repeated, so what counts is that the token can no longer be read.
# The role's grant depends on the token's tag, which makes a missing token answer AccessDenied.
discard_token() {
  delete_parameter "$1" || [[ $(read_parameter "$1" 2>&1 >/dev/null) =~ AccessDenied|ParameterNotFound ]]
}

# The token is either a JIT configuration or the arguments of config.sh.
collect_token() {
  local parameter=$TOKEN_PATH/$instance_id token arguments
  say "Waiting for $parameter"
  retry 90 2 try_for_token "$parameter"
  # A job has this instance's role, so the token must be gone before one starts.
  retry 20 3 discard_token "$parameter"

  if [[ $token != --* ]]; then
    export ACTIONS_RUNNER_INPUT_JITCONFIG=$token
    return
  fi
  say 'Registering the runner'
  # The arguments hold labels from workflows. `read` splits them on spaces and expands nothing.
  read -ra arguments <<<"$token"
  as_runner ./config.sh --unattended --name "$RUNNER_NAME_PREFIX$instance_id" "${arguments[@]}"
  [[ " $token " == *' --ephemeral '* ]] || touch "$here/registered-$instance_id"
}

# However the boot or the runner ends, the instance must not stay on. The launch template makes a shutdown terminate it.
finish() {
  local status=$?
  set +e
  trap '' PIPE TERM
  say "Ended with status $status"
  # The console still shows why if CloudWatch could not be reached.
  tail --lines 40 "$log_directory/boot.log" >&3
  [[ -z $shipper ]] || { echo >&4 && wait "$shipper"; }
  # A shutdown would turn a reboot, or a standby's stop, into a termination.
  [[ -n $going_down ]] || shutdown -h now
}

shipper='' going_down=''
trap finish EXIT
trap 'going_down=true; exit 143' TERM

exec 3>&1
mkdir -p "$log_directory" "$runner_directory"
exec >>"$log_directory/boot.log" 2>&1
# shellcheck source=/dev/null
source "$here/settings.sh"
# shellcheck source=/dev/null
source "$here/aws.sh"
cd "$runner_directory"

instance_id=$(retry 10 2 metadata instance-id)
exec 4> >(bash "$here/ship-logs.sh" "$instance_id" "$log_directory" "$runner_directory" >&3 2>&3)
shipper=$!

# The markers let a persistent runner carry on after a reboot. They name the instance, in case its disk becomes an image.
if [[ ! -e $here/installed-$instance_id ]]; then
  install
  touch "$here/installed-$instance_id"
fi
[[ -e $here/registered-$instance_id ]] || collect_token

say 'Starting the runner'
as_runner ./run.sh
