#!/usr/bin/env bash
# Installs the programs of a test suite from conda-forge into .tools/SUITE. Usage: install-tools.sh [integration|runner]
set -euo pipefail

suite=${1:-integration}
case $suite in
  integration)
    packages=(moto=5.1.22 opentofu=1.11.5 terraform-provider-aws=6.46.0 shellcheck=0.11.0 actionlint=1.7.12)
    packages+=(curl=8.23.0 jq=1.8.2 powershell=7.6.6)
    ;;
  runner) packages=(actions-runner=2.324.0) ;;
  *)
    echo "There is no suite named $suite. Choose integration or runner." >&2
    exit 2
    ;;
esac

prefix="$(cd "$(dirname "$0")/.." && pwd)/.tools/$suite"
receipt="$prefix/installed-packages"

if [[ -f $receipt && $(<"$receipt") == "$prefix ${packages[*]}" ]]; then
  exit 0
fi

if ! command -v micromamba >/dev/null; then
  echo "micromamba is not on PATH. It is needed to install: ${packages[*]}" >&2
  exit 1
fi

rm -rf "$prefix"
if ! micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"; then
  echo "Could not install from conda-forge: ${packages[*]}" >&2
  exit 1
fi

# The prefix is part of the receipt because a conda environment does not survive a move.
echo "$prefix ${packages[*]}" >"$receipt"
