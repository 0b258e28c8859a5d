#!/usr/bin/env bash
# Usage: sanitize.sh address|thread [test ARGUMENT... | build ARGUMENT...]
# Runs `swift test`, or the command given, under AddressSanitizer with LeakSanitizer or under ThreadSanitizer, with a
# scratch path of its own. A report from any process of the tests, child processes included, fails the run.
set -euo pipefail
cd "$(dirname "$0")/../.."

sanitizer=${1:-}
case $sanitizer in
    address) flaw=leak expected="LeakSanitizer: detected memory leaks" ;;
    thread) flaw=race expected="WARNING: ThreadSanitizer" ;;
    *) echo "Usage: $0 address|thread [test ARGUMENT... | build ARGUMENT...]" >&2; exit 2 ;;
esac
shift
[ $# -gt 0 ] || set -- test
# There are no XCTest cases, and that library leaks its empty run.
if [ "$1" = test ]; then
    read -ra libraries <<<"$(Scripts/full-libraries.sh)"
    Scripts/Provisioning/full-peers.sh
    PATH=$PATH:$PWD/.build/full-peers
    set -- "$@" --disable-xctest --enable-all-traits "${libraries[@]}" --scratch-path ".build/$sanitizer"
fi

work=$PWD/.build/sanitizers/$sanitizer
rm -rf "$work/reports"
mkdir -p "$work/reports"

# The settings are linked in, since tests start programs with an empty environment. The object's name changes with its
# source, which makes SwiftPM link again.
object=$work/$(cksum <Scripts/Sanitizers/runtime.c | cut -d' ' -f1).o
[ -e "$object" ] || clang -c -fPIC -Wall -Werror "-DREPORTS=\"$work/reports\"" -o "$object" Scripts/Sanitizers/runtime.c
link=(-Xlinker "$object")
for symbol in $(nm --just-symbols --undefined-only "$object" | sed -n 's/^__real_//p'); do
    link+=(-Xlinker "--wrap=$symbol")
done

# A sanitizer that is off, or blinded by a suppression, would pass everything. So it must first catch a planted flaw.
swiftc -g "-sanitize=$sanitizer" "${link[@]}" -o "$work/canary" Scripts/Sanitizers/canary.swift
"$work/canary" sound || { cat "$work"/reports/* >&2; echo "The sanitizer objects to a sound program." >&2; exit 1; }
if "$work/canary" $flaw || ! grep -q "$expected" "$work"/reports/*; then
    echo "The sanitizer missed a planted $flaw." >&2
    exit 1
fi
rm "$work"/reports/*

# The tests' servers must outwait a client that runs many times slower.
export TEST_TIMEOUT=120
status=0
# Otherwise SwiftPM orders a dependency's traits at random, and compiles it all again when the order changes.
SWIFT_DETERMINISTIC_HASHING=1 swift "$@" --sanitize "$sanitizer" "${link[@]}" || status=$?
for report in "$work"/reports/*; do
    [ -e "$report" ] || break
    swift demangle --simplified <"$report" >&2
    status=1
done
exit $status
