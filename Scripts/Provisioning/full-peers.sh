#!/usr/bin/env bash
# Puts the servers and clients that the full build is tested against into .build/full-peers: an ECH server in Go,
# caddy, OpenSSL 4's command, and Debian 13's nginx and curl, which have HTTP/3.
set -euo pipefail
cd "$(dirname "$0")/../.."
peers=$PWD/.build/full-peers
mkdir -p "$peers"

Scripts/Provisioning/conda-prefix.sh peers caddy go-nocgo
Scripts/Provisioning/conda-prefix.sh openssl 'openssl>=4'
ln -sf "$PWD/.build/conda/peers/bin/caddy" "$peers/caddy"
ln -sf "$PWD/.build/conda/openssl/bin/openssl" "$peers/openssl-4"

root=$PWD/.build/debian-13
if [ ! -e "$root/usr/share/gocode" ]; then
    archives=.build/apt/trixie-$(dpkg --print-architecture)/cache/archives
    Scripts/Provisioning/private-apt.sh trixie --download-only --no-install-recommends --yes -t trixie-backports install curl nginx
    (cd "$archives" && "$OLDPWD/Scripts/Provisioning/private-apt.sh" trixie download \
        golang-{github-lucas-clemente-quic-go,github-marten-seemann-qpack,golang-x-{crypto,exp,net,sys,text}}-dev/trixie)
    mkdir -p "$root"
    for package in "$archives"/*.deb; do dpkg -x "$package" "$root"; done
fi
source=Tests/Fixtures/ech_server.go
[ "$peers/ech-server" -nt $source ] || CGO_ENABLED=0 GO111MODULE=off GOPATH=$root/usr/share/gocode \
    GOCACHE=$PWD/.build/go .build/conda/peers/bin/go build -o "$peers/ech-server" $source
# Each runs on its own libc. debian-13 starts any program so.
libraries=$root/usr/lib/$(uname -m)-linux-gnu
loader=("$libraries"/ld-linux*.so.*)
for entry in debian-13: "nginx-quic:$root/usr/sbin/nginx" "curl-quic:$root/usr/bin/curl"; do
    printf '#!/bin/sh\nexec %s --library-path %s %s "$@"\n' "${loader[0]}" "$libraries" "${entry#*:}" >"$peers/${entry%%:*}"
    chmod +x "$peers/${entry%%:*}"
done
