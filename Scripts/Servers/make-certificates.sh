#!/usr/bin/env bash
# Usage: make-certificates.sh FOLDER NAME...
# Writes a throw-away authority (ca.pem) and, for each name, NAME.pem and NAME.key. They are good for 90 days.
set -euo pipefail
cd "$1"
shift

issue() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 90 -config /dev/null "$@" 2>openssl.log ||
        { cat openssl.log >&2; exit 1; }
}

issue -subj "/CN=DirectHTTP throw-away CA" -keyout ca.key -out ca.pem \
    -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign
for name in "$@"; do
    issue -subj "/CN=$name" -CA ca.pem -CAkey ca.key -keyout "$name.key" -out "$name.pem" \
        -addext "subjectAltName=DNS:$name" -addext extendedKeyUsage=serverAuth
done
