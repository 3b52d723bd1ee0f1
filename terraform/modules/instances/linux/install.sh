#!/bin/bash
# Turns the base image into a machine for jobs. boot.sh does this once, and not at all on a baked disk.

# Their timers fire soon after a start, and they would hold the package lock against a hook or a job.
stop_updaters() {
  if [[ $PACKAGE_MANAGER == dnf ]]; then
    systemctl mask --quiet --now dnf-makecache.timer dnf-automatic.timer update-motd.timer
  else
    systemctl mask --quiet --now apt-daily.timer apt-daily-upgrade.timer unattended-upgrades.service
  fi
}

# Amazon Linux keeps /tmp in memory, where it is small and takes from the job.
move_tmp_to_disk() {
  findmnt --types tmpfs "$ROOT/tmp" >/dev/null || return 0
  systemctl mask --quiet tmp.mount
  umount --lazy "$ROOT/tmp"
  chmod 1777 "$ROOT/tmp"
}

apt_install() { apt-get update --quiet && DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet "$@"; }

# A mirror can fail for a moment, and what the image began before its updaters were stopped can still hold a lock.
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

add_gh_repository() {
  [[ -z $GH_REPOSITORY ]] || retry 4 5 http --fail --location --max-time 30 --create-dirs --output "$ROOT/etc/yum.repos.d/gh-cli.repo" "$GH_REPOSITORY"
}

# Docker works without it, so a pool that cannot reach github.com still boots.
install_compose() {
  local plugin=$ROOT/usr/local/lib/docker/cli-plugins/docker-compose
  [[ -n $COMPOSE_URL && ! -e $plugin ]] || return 0
  mkdir -p "${plugin%/*}"
  if retry 3 2 download "$COMPOSE_URL" "$COMPOSE_SHA256" "$plugin"; then chmod 755 "$plugin"; else say 'Could not get Docker Compose'; fi
}

# A hook that names RUNNER_HOME expects that folder to be there. One for terraform-aws-github-runner may make it itself.
run_pre_install() {
  [[ $(<"$HERE/pre_install.sh") != *RUNNER_HOME* ]] || mkdir -p "$RUNNER_HOME"
  [[ ! -d $RUNNER_HOME ]] || cd "$RUNNER_HOME" || return
  run_hook pre_install
}

install_everything() {
  local in_image='' fetch compose
  stop_updaters || say 'Could not stop the updaters'
  move_tmp_to_disk
  # Session Manager's agent may have started before it had the proxy's settings.
  [[ -z ${https_proxy:-} ]] || systemctl try-restart --no-block '*amazon-ssm-agent.service'
  id runner &>/dev/null || useradd --create-home --shell /bin/bash runner
  run_pre_install
  mkdir -p "$RUNNER_HOME" "$RUNNER_TOOL_CACHE"
  cd "$RUNNER_HOME" || return

  add_gh_repository
  # The runner is downloaded while the packages are installed. That needs jq, which the stock images have, but not ICU.
  command -v jq >/dev/null || install_packages
  [[ ! -x bin/Runner.Listener ]] || in_image=$(DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 bin/Runner.Listener --version)
  fetch_runner "$in_image" &
  fetch=$!
  install_compose &
  compose=$!
  install_packages
  if [[ $DOCKER == true ]]; then
    systemctl enable --now docker
    usermod --append --groups docker runner
  fi
  wait "$fetch"
  unpack_runner
  wait "$compose"

  run_hook post_install
  chown --recursive runner: . "$RUNNER_TOOL_CACHE"
  run_hook install_agent
}
