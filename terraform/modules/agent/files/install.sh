#!/bin/bash
# Sets up the agent that lies beside this script. Run it as root, after the runner is unpacked and before it starts.
# Usage: install.sh RUNNER_DIRECTORY
set -euo pipefail
umask 022

home=$(dirname "$(realpath "$0")")
runner=$(realpath "${1:?Usage: install.sh RUNNER_DIRECTORY}")
if [[ ! -f $runner/bin/Runner.Listener ]]; then
  echo "There is no runner in $runner" >&2
  exit 1
fi

# The directory is root's, so a job cannot swap the marker file for a link or a pipe. The file's space is reserved, so
# the listener can write to it when the disk is full.
mkdir -p "$home/markers"
chmod 755 "$home" "$home/markers"
chmod 644 "$home/rehearse.mjs"
touch "$home/markers/Runner.perf"
chmod 622 "$home/markers/Runner.perf"
fallocate --keep-size --length 4MiB "$home/markers/Runner.perf"
ln -sf /dev/null "$home/markers/Worker.perf"

setting="RUNNER_PERFLOG=$home/markers"
if ! grep -qsxF "$setting" "$runner/.env"; then
  printf '\n%s\n' "$setting" >>"$runner/.env"
  chown --no-dereference --reference="$runner" "$runner/.env"
fi

cat >"$home/runner-agent.service" <<UNIT
[Unit]
Description=Retires this instance when its runner is idle
StartLimitIntervalSec=0

[Service]
ExecStart=/bin/bash "$home/agent.sh" serve "$runner"
ExecStopPost=/bin/bash "$home/agent.sh" resume "$runner"
Restart=always
RestartSec=5

[Install]
WantedBy=multi-user.target
UNIT
systemctl enable "$home/runner-agent.service"
systemctl start --no-block runner-agent.service
