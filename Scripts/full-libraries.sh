#!/usr/bin/env bash
# Puts the libraries of the ECH and HTTP3 traits into .build/full-libraries, unless the system's are new enough, and
# prints the flags with which SwiftPM finds them. The system is not touched.
set -euo pipefail
cd "$(dirname "$0")/.."
prefix=$PWD/.build/full-libraries
mkdir -p "$prefix/include" "$prefix/lib"

compiles() { printf '#include <%s>\n#if !(%s)\n#error\n#endif\n' "$1" "$2" | cc -E - >/dev/null 2>&1; }

if ! compiles openssl/opensslv.h 'OPENSSL_VERSION_MAJOR >= 4'; then
    Scripts/Provisioning/conda-prefix.sh openssl 'openssl>=4' >&2
    # Only OpenSSL is taken, so that no other library of that prefix shadows the system's.
    ln -sfn "$PWD/.build/conda/openssl/include/openssl" "$prefix/include/openssl"
    ln -sf "$PWD"/.build/conda/openssl/lib/lib{ssl,crypto}.so* "$prefix/lib"
fi

if ! { compiles ngtcp2/version.h 'NGTCP2_VERSION_NUM >= 0x011600' && compiles ngtcp2/ngtcp2_crypto_ossl.h 1 &&
    compiles nghttp3/version.h 'NGHTTP3_VERSION_NUM >= 0x010c00'; } && [ ! -e "$prefix/licenses/ngtcp2" ]; then
    # They are built from source, since the helper has to be compiled against the OpenSSL that it will run with.
    Scripts/Provisioning/install-packages.sh full >&2
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    (cd "$work" && "$OLDPWD/Scripts/Provisioning/private-apt.sh" trixie source --download-only {nghttp3,ngtcp2}/trixie-backports) >&2
    for library in nghttp3 ngtcp2; do
        dpkg-source --no-check -x "$work/$library"_*.dsc "$work/$library" >/dev/null
        cmake -S "$work/$library" -B "$work/$library/out" -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX="$prefix" \
            -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
            -DENABLE_LIB_ONLY=ON -DENABLE_SHARED_LIB=OFF -DENABLE_STATIC_LIB=ON -DBUILD_TESTING=OFF >/dev/null
        cmake --build "$work/$library/out" --parallel "$(nproc)" --target install >/dev/null
        install -D -m 644 "$work/$library/COPYING" "$prefix/licenses/$library"
    done
fi

echo "-Xcc -I$prefix/include -Xlinker -L$prefix/lib -Xlinker -rpath -Xlinker $prefix/lib"
