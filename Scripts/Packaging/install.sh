#!/usr/bin/env bash
# Usage: [PREFIX=/usr/local] [DESTDIR=FOLDER] [BUILT=DHTTP] install.sh [--uninstall]
# Installs the dhttp that `make build` left, with its man page and completions, or removes them.
set -euo pipefail
built=${BUILT:-$(realpath "$(dirname "$0")/../..")/.build/release/dhttp}
prefix=${PREFIX:-/usr/local}
# A tilde reaches here unexpanded from `make PREFIX=~/x` in most shells.
prefix=${prefix/#\~/$HOME}
target=${DESTDIR:-}$prefix

# Debian's zsh looks for completions of packages in a folder of its own.
zsh_folder=site-functions
if [ "$prefix" = /usr ] && [ -e /etc/debian_version ]; then zsh_folder=vendor-completions; fi
declare -A documents=(
    [man]=$target/share/man/man1/dhttp.1
    [bash]=$target/share/bash-completion/completions/dhttp
    [zsh]=$target/share/zsh/$zsh_folder/_dhttp
)

fail() { echo "$*" >&2; exit 1; }

case ${1:-} in
--uninstall) exec rm -fv "$target/bin/dhttp" "${documents[@]}" ;;
?*) fail "Usage: [PREFIX=/usr/local] [DESTDIR=FOLDER] $0 [--uninstall]" ;;
esac

[ -x "$built" ] || fail "There is no $built. Run make build first."
if [[ $(readelf --dynamic "$built") = *libswiftCore* ]]; then
    fail "$built needs the Swift toolchain to run. Run make build, which links the runtime in."
fi

install -Dv --strip "$built" "$target/bin/dhttp"
for kind in "${!documents[@]}"; do
    "$built" --generate "$kind" | install -D -m 644 /dev/stdin "${documents[$kind]}"
    echo "Wrote ${documents[$kind]}"
done
