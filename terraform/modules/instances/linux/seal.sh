#!/bin/bash
# Removes what belongs to this instance from its disk, which is about to become an image.
set -euo pipefail
# shellcheck source=/dev/null
source "${0%/*}/common.sh"

# Whatever still runs would write its state again. The image has only some of these.
cloud-init status --wait >/dev/null || true
for unit in amazon-ssm-agent snap.amazon-ssm-agent.amazon-ssm-agent rsyslog systemd-random-seed; do
  systemctl stop "$unit" 2>/dev/null || true
done
journalctl --relinquish-var

# An instance of the image then starts as one of the base does: when cloud-init has written its own user data.
systemctl disable --quiet runner-boot.service

rm -rf "$HERE"/{installed,stopped,registered}-* "$RUNNER_HOME"/{.runner,.credentials*,_diag} \
  "$ROOT"/etc/{hostname,ssh/ssh_host_*} "$ROOT"/var/log/journal/* \
  "$ROOT"/var/lib/{cloud/{data,instance,instances,sem},amazon/ssm/*,dbus/machine-id,docker/engine-id,systemd/{random-seed,credential.secret}}
find "$ROOT/var/log" -type f -delete
# systemd gives a new id to a machine whose file is empty.
: >"$ROOT/etc/machine-id"
