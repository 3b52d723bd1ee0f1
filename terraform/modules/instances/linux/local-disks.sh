#!/bin/bash
# Puts the work folder and Docker's data on the instance's local NVMe disks, if it has any. A stop wipes those, so this
# runs at every start.
set -euo pipefail
# shellcheck source=/dev/null
source "${0%/*}/common.sh"

MOUNT=$ROOT/mnt/local
STRIPE_SECTORS=1024

disks=() smallest=0
while read -r disk bytes model; do
  [[ $model == Amazon?EC2?NVMe?Instance?Storage* ]] || continue
  # A disk that a hook or the image has mounted, partitioned or put in an array is theirs.
  [[ $(lsblk --noheadings --raw --output TYPE,MOUNTPOINT "$disk") =~ ^disk\ *$ ]] || continue
  disks+=("$disk")
  ((smallest > 0 && smallest < bytes)) || smallest=$bytes
done < <(lsblk --noheadings --nodeps --bytes --output PATH,SIZE,MODEL)
((${#disks[@]} > 0)) || exit 0

# The device mapper stripes them, because it needs no package.
mount_disks() {
  local device=${disks[0]} length=$((smallest / 512 / STRIPE_SECTORS * STRIPE_SECTORS * ${#disks[@]}))
  if ((${#disks[@]} > 1)); then
    device=$ROOT/dev/mapper/local
    dmsetup create local --table "0 $length striped ${#disks[@]} $STRIPE_SECTORS ${disks[*]/%/ 0}" || return
  fi
  mkfs.ext4 -q -F -m 0 -E nodiscard "$device" && mkdir -p "$MOUNT" && mount -o noatime,noinit_itable "$device" "$MOUNT"
}

# What the folder has, such as the images that a hook pulled, moves with it.
move() {
  mkdir -p "$1"
  cp --archive "$1" "$MOUNT"
  mount --bind "$MOUNT/${1##*/}" "$1"
}

say "Using the local disks ${disks[*]}"
mount_disks || { say 'Could not use them, so jobs get the root volume' && exit 0; }
move "$RUNNER_HOME/_work"
chown runner: "$RUNNER_HOME/_work"
if [[ $DOCKER == true ]]; then
  systemctl stop docker.socket docker containerd
  move "$ROOT/var/lib/docker"
  move "$ROOT/var/lib/containerd"
  systemctl start docker
fi
