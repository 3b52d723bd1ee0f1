#!/bin/bash
# Gets the current release of the runner. One that came with the image is replaced, since GitHub refuses old ones.

ARCHIVE=$HERE/runner.tar.gz
# This file names the release once the disk has the current one.
CURRENT_VERSION=$THIS_BOOT/current-version

# Usage: download URL SHA256 FILE. It gives up only on a transfer that has stalled, and the next try resumes that.
download() {
  local part=$3.part status=0
  http --fail --location --speed-limit 10000 --speed-time 30 --continue-at - --output "$part" "$1" || status=$?
  # With 33, the server cannot resume.
  ((status == 0 || status == 33)) || return "$status"
  sha256sum --check --quiet <<<"$2  $part" && mv "$part" "$3" && return
  rm -f "$part"
  return 1
}

# Prints the version, URL and SHA-256 of this platform's current release.
read_release() {
  read_parameter "$RELEASE_PARAMETER" "fromjson | [.version, (.archives[\"$PLATFORM\"] | values | .url, .sha256)] | select(length == 3) | join(\" \")"
}

# Usage: fetch_runner VERSION_IN_THE_IMAGE. It leaves the archive, if the image's runner can and must be replaced.
fetch_runner() {
  local release version url sha256 tries=80
  : >"$CURRENT_VERSION"
  [[ -z $1 ]] || tries=3
  # Just after the first apply, the release may not have been stored yet.
  if [[ -z $RELEASE_PARAMETER ]] || ! release=$(retry "$tries" 3 read_release); then
    say "No release of the runner is known. The image has ${1:-none}"
    return
  fi
  read -r version url sha256 <<<"$release"
  if [[ $version == "$1" ]]; then
    say "The image has runner $version"
  else
    say "Downloading runner $version"
    retry 6 5 download "$url" "$sha256" "$ARCHIVE" ||
      { say "Could not get runner $version with the checksum $sha256. The image has ${1:-none}" && return; }
  fi
  echo "$version" >"$CURRENT_VERSION"
}

# Fails if there is no runner at all.
unpack_runner() {
  if [[ -e $ARCHIVE ]]; then
    rm -rf "${RUNNER_HOME:?}"/{bin,externals}
    tar --extract --gzip --no-same-owner --file "$ARCHIVE" --directory "$RUNNER_HOME"
    rm "$ARCHIVE"
  fi
  [[ -x $RUNNER_HOME/bin/Runner.Listener ]]
}

# Usage: update_runner BAKED_VERSION. A release can come out before the pool has baked again.
update_runner() {
  say 'The disk is baked'
  fetch_runner "$1"
  [[ -e $ARCHIVE ]] || return 0
  unpack_runner
  chown --recursive runner: "$RUNNER_HOME"
}
