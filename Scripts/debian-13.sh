#!/usr/bin/env bash
# Usage: debian-13.sh APT-GET-ARGUMENT...
# Runs apt-get on Debian 13 and its backports with a state of its own, which leaves the system's packages alone.
set -euo pipefail
state=$(cd "$(dirname "$0")/.." && pwd)/.build/apt
options=(-qq -o "Dir::Etc::sourcelist=$state/sources.list" -o "Dir::Etc::sourceparts=$state/parts"
    -o "Dir::State::lists=$state/lists" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state/cache"
    -o APT::Sandbox::User="$(id -un)")

if [ ! -e "$state/updated" ]; then
    mkdir -p "$state"/{lists/partial,cache/archives/partial,parts}
    touch "$state/status"
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    for kind in deb deb-src; do
        for suite in trixie trixie-backports; do
            echo "$kind [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror:-http://deb.debian.org/debian} $suite main"
        done
    done >"$state/sources.list"
    apt-get "${options[@]}" update
    touch "$state/updated"
fi
exec apt-get "${options[@]}" "$@"
