#!/bin/bash
# Runs one job on Amazon Linux 2023 as an ephemeral JIT runner, then powers off.
set -euo pipefail

# However this ends, the instance must not stay on. The launch template turns a shutdown into a termination.
trap 'shutdown -h now' EXIT

: "${TOKEN_PATH:?}" "${RUNNER_VERSION:?}" "${RUNNER_SHA256:?}"
runner_home=${RUNNER_HOME:-/opt/actions-runner}
metadata=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}

fetch() {
  curl --fail --silent --show-error --location --retry 5 --connect-timeout 5 --max-time 120 "$@"
}

install_runner() {
  local archive="actions-runner-linux-x64-$RUNNER_VERSION.tar.gz"
  dnf install --assumeyes --quiet git libicu tar
  useradd --create-home runner
  fetch --output "$archive" "https://github.com/actions/runner/releases/download/v$RUNNER_VERSION/$archive"
  sha256sum --check --quiet <<<"$RUNNER_SHA256  $archive"
  tar --extract --gzip --file "$archive"
  rm "$archive"
  chown --recursive runner: .
}

read_instance_id() {
  local session
  session=$(fetch --request PUT --header 'X-aws-ec2-metadata-token-ttl-seconds: 60' "$metadata/latest/api/token") &&
    fetch --header "X-aws-ec2-metadata-token: $session" "$metadata/latest/meta-data/instance-id"
}

# The token is stored after the launch, so it can be later than the boot.
await_token() {
  for _ in {1..60}; do
    aws ssm get-parameter --name "$1" --with-decryption --query Parameter.Value --output text && return
    sleep 2
  done
  echo "No token arrived at $1" >&2
  return 1
}

mkdir -p "$runner_home"
cd "$runner_home"
install_runner

parameter="$TOKEN_PATH/$(read_instance_id)"
jit_config=$(await_token "$parameter")
# A job has this instance's role, so the token must be gone before one starts.
AWS_MAX_ATTEMPTS=10 aws ssm delete-parameter --name "$parameter"

# In the environment, because arguments show in the process list.
ACTIONS_RUNNER_INPUT_JITCONFIG=$jit_config runuser --user runner -- ./run.sh
