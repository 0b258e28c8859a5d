#!/usr/bin/env bash
# Usage: check-arm64.sh [TEST-FLAG...]
# Cross-builds the command and the tests with Debian unstable's Swift, and runs a verified download and the suite under
# qemu. Everything goes into .build/arm64, about 6 GB, and the system is not touched.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
cross=$root/.build/arm64
read -ra libraries <<<"$("$root/Scripts/Provisioning/install-packages.sh" --list build)"

# Usage: unpack ARCHITECTURE PACKAGE...
unpack() {
    local architecture=$1 folder=$cross/$1 package
    shift
    [ ! -e "$folder/unpacked" ] || return 0
    "$root/Scripts/Provisioning/private-apt.sh" "unstable:$architecture" --download-only --no-install-recommends --yes install "$@"
    "$root/Scripts/Provisioning/private-apt.sh" "unstable:$architecture" autoclean
    mkdir -p "$folder"
    for package in "$root/.build/apt/unstable-$architecture"/cache/archives/*.deb; do dpkg-deb -x "$package" "$folder"; done
    for name in bin lib lib64; do ln -sfn "usr/$name" "$folder/$name"; done
    touch "$folder/unpacked"
}
unpack amd64 swiftlang g++ qemu-user dash
unpack arm64 swiftlang g++ "${libraries[@]}"

package=$cross/package
mkdir -p "$package/.build"
ln -sfn "$root/.build/peers" "$package/.build/peers"
# Debian has no Swift 6.3 for arm64 yet.
sed '1s/6\.3/6.2/' "$root/Package.swift" >"$package/Package.swift"
for name in Sources docs IntegrationTests; do ln -sfn "$root/$name" "$package/$name"; done
"$root/IntegrationTests/Platforms/emulated_tests.py" "$root/Tests" "$package/Tests"
# With an entry point of its own, SwiftPM does not look for XCTest cases, which would need an index of the sources.
printf 'import Testing\nawait Testing.__swiftPMEntryPoint() as Never\n' >"$package/XCTMain.swift"

runtime=$cross/arm64/usr/libexec/swift/lib/swift
# Debian has this module without its library, and the tests use nothing of it.
echo '!<arch>' >"$runtime/linux/lib_Testing_Foundation.a"

# That compiler needs its own libc, so it runs in a root of its own.
mkdir -p "$cross/amd64"/{proc,dev,tmp,"$root"}
# shellcheck disable=SC2016
unshare --map-root-user --mount sh -c '
    for folder in /proc /dev "$1"; do mount --rbind "$folder" "$0$folder"; done && shift &&
    exec env -i HOME=/tmp PATH=/usr/libexec/swift/bin:/usr/bin SWIFT_DETERMINISTIC_HASHING=1 \
        "$(command -v chroot)" "$0" "$@"' "$cross/amd64" "$root" \
    swift build --package-path "$package" --build-tests --disable-xctest --disable-index-store -debug-info-format none \
    --traits Brotli,Zstd,ISAL,PublicSuffix,IDNA --triple aarch64-unknown-linux-gnu --sdk "$cross/arm64" \
    -Xswiftc -sdk -Xswiftc "$cross/arm64" -Xswiftc -resource-dir -Xswiftc "$runtime" -Xswiftc -use-ld=lld

# qemu looks for every path under its prefix first, so that holds libraries alone.
mkdir -p "$cross"/{prefix/usr,run}
for name in lib usr/lib; do ln -sfn "$cross/arm64/usr/lib" "$cross/prefix/$name"; done
built=$package/.build/aarch64-unknown-linux-gnu/debug
emulate=("$cross/amd64/usr/bin/qemu-aarch64" -L "$cross/prefix" -E "LD_LIBRARY_PATH=$runtime/linux")
# The tests start the dhttp that is beside them, which this kernel could not run.
cp "$built"/*.xctest "$cross/run/tests"
printf '#!/bin/sh\nexec %s"$@"\n' "$(printf '%q ' "${emulate[@]}" "$built/dhttp")" >"$cross/run/dhttp"
chmod +x "$cross/run/dhttp"

DHTTP_FOLDER=$cross/run "$root/Scripts/demo.sh"
cd "$package"
REQUIRE_SERVERS=1 TEST_TIMEOUT=120 "${emulate[@]}" "$cross/run/tests" --testing-library swift-testing "$@"
