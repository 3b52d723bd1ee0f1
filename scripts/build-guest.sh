#!/usr/bin/env bash
# Builds the disk that `npm run test:vm` boots, into .tools/vm. It is Debian 12 with systemd and cloud-init, standing in
# for Ubuntu's cloud image. Building needs root on Debian or Ubuntu.
set -euo pipefail
cd "$(dirname "$0")/.."

target=$PWD/.tools/vm
overlay=test/vm/guest

# What a cloud image comes with. cloud-init needs python3-cffi-backend, and does not say so.
installed=(
  systemd-sysv udev dbus libpam-systemd linux-image-cloud-amd64 initramfs-tools zstd cloud-init python3-cffi-backend
  openssh-server sudo curl ca-certificates iproute2 procps kmod gawk e2fsprogs dmsetup needrestart git jq libicu72
)
# What a boot or a job may install. The guest has no network, so these wait in a repository on its disk.
available=(unzip zip make git-lfs gh acl xz-utils hello)

if ! command -v qemu-system-x86_64 mmdebstrap apt-ftparchive debugfs nc | wc --lines | grep --quiet --line-regexp 5; then
  echo 'Run: apt-get install qemu-system-x86 mmdebstrap apt-utils e2fsprogs netcat-openbsd debian-archive-keyring' >&2
  exit 1
fi

recipe=$(find scripts/build-guest.sh "$overlay" -type f | sort | xargs sha256sum)
if [[ -f $target/receipt && $(<"$target/receipt") == "$recipe" ]]; then exit 0; fi

if ((EUID != 0)); then
  echo 'Building the guest needs root. Run: sudo bash scripts/build-guest.sh' >&2
  exit 1
fi

scratch=$(mktemp --directory)
trap 'rm -rf --one-file-system "$scratch"' EXIT
root=$scratch/root
chmod 755 "$scratch"

mmdebstrap --variant=minbase --include="${installed[*]}" --dpkgopt=force-unsafe-io \
  --customize-hook="mkdir -p \"\$1/srv/packages/partial\"" \
  --customize-hook="chroot \"\$1\" apt-get install --yes --download-only -o Dir::Cache::archives=/srv/packages ${available[*]}" \
  bookworm "$root" "${DEBIAN_MIRROR:-http://deb.debian.org/debian}"

# The boot asks for Ubuntu's name of a library that the guest has under Debian's.
mkdir -p "$scratch/libicu74/DEBIAN"
printf '%s\n' 'Package: libicu74' 'Version: 1' 'Architecture: all' 'Depends: libicu72' 'Maintainer: nobody' \
  "Description: Ubuntu's name for libicu" >"$scratch/libicu74/DEBIAN/control"
dpkg-deb --build "$scratch/libicu74" "$root/srv/packages"
(cd "$root/srv/packages" && apt-ftparchive packages . >Packages)

cp --recursive "$overlay/." "$root"
# /tmp starts in memory, as on Amazon Linux, so that the boot has to move it.
cp "$root/usr/share/systemd/tmp.mount" "$root/usr/lib/systemd/system"
chroot "$root" systemctl --quiet enable systemd-networkd.service tmp.mount
truncate --size 0 "$root/etc/machine-id" "$root/etc/resolv.conf"
rm "$root"/etc/ssh/ssh_host_*

rm -rf "$target"
mkdir -p "$target"
install --mode 644 "$root"/boot/vmlinuz-* "$target/kernel"
install --mode 644 "$root"/boot/initrd.img-* "$target/initrd"
mkfs.ext4 -q -d "$root" "$target/disk" 4G
echo "$recipe" >"$target/receipt"
