#!/usr/bin/env bash
# Usage: [MAINTAINER='Name <address>'] package.sh [--full] [FOLDER]
# Packs the dhttp that `make build` left, or `make build-full`, into a .deb in FOLDER (.build by default), and prints
# its path.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
name=dhttp other=dhttp-full protocols="HTTP/1.1 and HTTP/2" built=$root/.build/release/dhttp
if [ "${1:-}" = --full ]; then
    name=dhttp-full other=dhttp protocols="HTTP/1.1, 2 and 3" built=$root/.build/full/release/dhttp
    shift
fi
folder=$(realpath "${1:-$root/.build}")
private=/usr/lib/dhttp
umask 022

# OpenSSL reads its configuration and its providers from a path that is compiled in. The build's copy names the
# checkout, where another machine's users might put their own. So the same version is fetched again for $private.
carry_openssl() {
    local version
    read -r _ version _ < <("$root/.build/conda/openssl/bin/openssl" version)
    micromamba create --quiet --yes --no-deps --prefix "$work/openssl" --relocate-prefix $private --override-channels \
        --channel conda-forge "openssl==$version" >/dev/null
    install -D -m 644 -t "tree$private/lib" openssl/lib/lib{ssl,crypto}.so."${version%%.*}"
    install -D -m 644 /usr/share/common-licenses/Apache-2.0 "tree/usr/share/doc/$name/openssl"
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
BUILT=$built PREFIX=/usr DESTDIR=$work/tree "$root/Scripts/Packaging/install.sh" >/dev/null
gzip -9n tree/usr/share/man/man1/dhttp.1
search=()
if [ $name = dhttp-full ]; then
    [[ $(ldd "$built") != *"$root"/*libssl* ]] || carry_openssl
    # ngtcp2 and nghttp3 are linked in, unless the system has them.
    licenses=$root/.build/full-libraries/licenses
    [ ! -e "$licenses" ] || install -D -m 644 -t "tree/usr/share/doc/$name" "$licenses"/*
    patchelf --set-rpath $private/lib tree/usr/bin/dhttp
    # No package provides the libraries that it carries.
    search=(--ignore-missing-info -l"tree$private/lib")
fi
read -r _ version < <("$built" --version)
architecture=$(dpkg --print-architecture)

# dpkg-shlibdeps insists on a source package's control file, and reads nothing that matters from it.
mkdir debian tree/DEBIAN
touch debian/control
libraries=$(dpkg-shlibdeps --warnings=0 "${search[@]}" -O tree/usr/bin/dhttp)

cat >tree/DEBIAN/control <<CONTROL
Package: $name
Version: $version
Architecture: $architecture
Maintainer: ${MAINTAINER:-DirectHTTP}
Installed-Size: $(du -sk --apparent-size tree/usr | cut -f1)
Depends: ${libraries#shlibs:Depends=}, ca-certificates
Conflicts: $other
Replaces: $other
Section: web
Priority: optional
Description: HTTP client that connects to a chosen address and keeps the name
 dhttp sends $protocols requests to the address that you or a
 resolver choose, while SNI, the certificate check, cookies and redirects go
 by the name in the URL. It takes curl's flags, and can also inspect each
 address of a name and put it under load.
CONTROL
(cd tree && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)

package=$folder/${name}_${version}_$architecture.deb
dpkg-deb --root-owner-group --build tree "$package" >/dev/null
echo "$package"
