#!/usr/bin/env bash
# Usage: conda-prefix.sh NAME PACKAGE...
# Fills .build/conda/NAME from conda-forge, unless that has been done. The system is not touched.
set -euo pipefail
cd "$(dirname "$0")/../.."

prefix=$PWD/.build/conda/$1
shift
[ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ] || exit 0
command -v micromamba >/dev/null || { echo "This needs micromamba, to get $* from conda-forge." >&2; exit 1; }
rm -rf "$prefix"
micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >/dev/null
echo "$*" >"$prefix/.packages"
