#!/usr/bin/env bash
# Usage: [MAINTAINER='Name <address>'] package.sh [FOLDER]
# Packs the dhttp that `make build` left into a .deb in FOLDER (.build by default), and prints its path.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
folder=$(realpath "${1:-$root/.build}")
umask 022

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
PREFIX=/usr DESTDIR=$work/tree "$root/Scripts/install.sh" >/dev/null
gzip -9n tree/usr/share/man/man1/dhttp.1
read -r _ version < <(tree/usr/bin/dhttp --version)
architecture=$(dpkg --print-architecture)

# dpkg-shlibdeps insists on a source package's control file, and reads nothing that matters from it.
mkdir debian tree/DEBIAN
touch debian/control
libraries=$(dpkg-shlibdeps --warnings=0 -O tree/usr/bin/dhttp)

cat >tree/DEBIAN/control <<CONTROL
Package: dhttp
Version: $version
Architecture: $architecture
Maintainer: ${MAINTAINER:-DirectHTTP}
Installed-Size: $(du -sk --apparent-size tree/usr | cut -f1)
Depends: ${libraries#shlibs:Depends=}, ca-certificates
Section: web
Priority: optional
Description: HTTP client that connects to a chosen address and keeps the name
 dhttp sends HTTP/1.1 and HTTP/2 requests to the address that you or a
 resolver choose, while SNI, the certificate check, cookies and redirects go
 by the name in the URL. It takes curl's flags, and can also inspect each
 address of a name and put it under load.
CONTROL
(cd tree && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)

package=$folder/dhttp_${version}_$architecture.deb
dpkg-deb --root-owner-group --build tree "$package" >/dev/null
echo "$package"
