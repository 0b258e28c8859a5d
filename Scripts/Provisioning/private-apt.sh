#!/usr/bin/env bash
# Usage: private-apt.sh SUITE[:ARCHITECTURE] APT-GET-ARGUMENT...
# Runs apt-get on a suite of Debian with a state of its own, which leaves the system's packages alone.
set -euo pipefail
IFS=: read -r suite architecture <<<"$1"
shift
: "${architecture:=$(dpkg --print-architecture)}"
state=$(cd "$(dirname "$0")/../.." && pwd)/.build/apt/$suite-$architecture
options=(-qq -o "Dir::Etc::sourcelist=$state/sources.list" -o "Dir::Etc::sourceparts=$state/parts"
    -o "Dir::State::lists=$state/lists" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state/cache"
    -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" -o APT::Sandbox::User="$(id -un)")

# Unstable drops a package's files soon after the next upload, so its lists do not keep.
if [ ! -e "$state/updated" ] || [ -n "$(find "$state/updated" -mtime +0)" ]; then
    mkdir -p "$state"/{lists/partial,cache/archives/partial,parts}
    touch "$state/status"
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    suites=("$suite")
    [ "$suite" = unstable ] || suites+=("$suite-backports")
    for kind in deb deb-src; do
        for name in "${suites[@]}"; do
            echo "$kind [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror:-http://deb.debian.org/debian} $name main"
        done
    done >"$state/sources.list"
    apt-get "${options[@]}" update
    touch "$state/updated"
fi
exec apt-get "${options[@]}" "$@"
