#!/usr/bin/env bash
# Usage: install-packages.sh [--list] PURPOSE...
# Installs the Debian, Ubuntu or Homebrew packages that are missing for each purpose. No service that they bring is
# started or left enabled. It keeps to bash 3.2, which is what macOS has.
set -euo pipefail

debian_packages() {
    case $1 in
    build) echo libssl-dev libnghttp2-dev zlib1g-dev libbrotli-dev libzstd-dev libisal-dev libpsl-dev libidn2-dev libcsv-dev ;;
    test) echo nginx-light nghttp2-server unbound tinyproxy-bin stunnel4 python3-venv microsocks curl openssl gnutls-bin brotli zstd zsh groff-base iproute2 prometheus prometheus-node-exporter ;;
    spread) echo nginx-light openssl iproute2 parallel openssh-server openssh-client ;;
    demo) echo nginx-light openssl ;;
    full) echo cmake dpkg-dev debian-archive-keyring gcc g++ ;;
    compile) echo python3-pip ;;
    emulate) echo debian-archive-keyring util-linux ;;
    package) echo dpkg-dev patchelf ;;
    bootstrap) echo debootstrap debian-archive-keyring ;;
    bench) echo nginx-light nghttp2-client libcurl4-openssl-dev curl openssl gcc python3 strace time valgrind ;;
    lint) echo shellcheck python3-venv ;;
    *) echo "There is no purpose $1." >&2 && return 1 ;;
    esac
}

homebrew_packages() {
    case $1 in
    build) echo pkgconf openssl@3 libnghttp2 brotli zstd isa-l libpsl libidn2 libcsv ;;
    test) echo nginx nghttp2 unbound tinyproxy stunnel microsocks gnutls python prometheus node_exporter ;;
    demo) echo nginx openssl@3 ;;
    lint) echo shellcheck python ;;
    *) echo "This needs Linux." >&2 && return 1 ;;
    esac
}

if [ "$1" = --list ]; then
    debian_packages "$2"
    exit
fi

if [ "$(uname)" = Darwin ]; then
    command -v brew >/dev/null || { echo "This needs Homebrew." >&2; exit 1; }
    for purpose in "$@"; do
        packages=$(homebrew_packages "$purpose")
        for package in $packages; do brew list --versions "$package" >/dev/null || brew install --quiet "$package"; done
    done
    exit 0
fi

if ! command -v apt-get >/dev/null; then
    for purpose in "$@"; do echo "There is no apt-get here. Install the equivalents of: $(debian_packages "$purpose")" >&2; done
    exit 0
fi

is_installed() { [ "$(dpkg-query -W -f='${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }

missing=()
for purpose in "$@"; do
    packages=$(debian_packages "$purpose")
    for package in $packages; do is_installed "$package" || missing+=("$package"); done
done
[ ${#missing[@]} -gt 0 ] || exit 0

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# A service that was here before is its owner's business.
new_services=()
is_installed nginx-common || new_services+=(nginx)
is_installed stunnel4 || new_services+=(stunnel4)
is_installed prometheus || new_services+=(prometheus)
is_installed prometheus-node-exporter || new_services+=(prometheus-node-exporter)
is_installed openssh-server || new_services+=(ssh)
is_installed unbound || new_services+=(unbound unbound-resolvconf)

policy=/usr/sbin/policy-rc.d
made_policy=false
if [ ! -e $policy ]; then
    # Tells the packages' scripts to start nothing.
    printf '#!/bin/sh\nexit 101\n' | as_root tee $policy >/dev/null
    as_root chmod +x $policy
    made_policy=true
fi

restore() {
    for service in "${new_services[@]}"; do
        if [ -e "/etc/init.d/$service" ]; then as_root update-rc.d "$service" disable >/dev/null 2>&1 || true; fi
        as_root rm -f /etc/systemd/system/*.wants/"$service.service" /etc/systemd/system/*.wants/"${service%4}.target"
    done
    if $made_policy; then as_root rm -f $policy; fi
}
trap restore EXIT

echo "Installing ${missing[*]}" >&2
as_root apt-get update -qq
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
