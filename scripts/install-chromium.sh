#!/usr/bin/env bash
# Prints the path of a Chromium for the browser suite: $CHROMIUM, one on PATH, or else Debian's, which it installs.
set -euo pipefail

for name in ${CHROMIUM:+"$CHROMIUM"} google-chrome chromium chromium-browser; do
  if command -v "$name"; then exit 0; fi
done

if ! command -v apt-get >/dev/null || [[ $EUID -ne 0 ]]; then
  echo "No Chromium was found. Install it, or set CHROMIUM to the path of Chromium or Chrome." >&2
  exit 1
fi

apt-get update -qq >&2
DEBIAN_FRONTEND=noninteractive apt-get install --yes -qq chromium >&2
command -v chromium
