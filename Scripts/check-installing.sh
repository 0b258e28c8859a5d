#!/usr/bin/env bash
# Usage: check-installing.sh library|command|packages...
# Installs as a user would, outside the checkout, and has the result make verified requests to nginx on loopback.
#   library   a new package that depends on the last commit by a git URL, with no traits and with five
#   command   install.sh and package.sh, after `make build`
#   packages  both .debs in a fresh Debian root, after `make build build-full`; needs root
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
PATH=$PATH:/usr/sbin

fail() { echo "$*" >&2; exit 1; }

# shellcheck source=Scripts/Servers/scratch-server.sh
source "$root/Scripts/Servers/scratch-server.sh"

# Usage: start_nginx PROGRAM [quic]
start_nginx() {
    port=9443
    while is_listening $port; do port=$((port + 1)); done
    "$root/Scripts/Servers/make-certificates.sh" . a.example.test
    cat >nginx.conf <<CONFIGURATION
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off; ssl_certificate a.example.test.pem; ssl_certificate_key a.example.test.key;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server {
        listen 127.0.0.1:$port ssl http2; ${2:+listen 127.0.0.1:$port $2;}
        return 200 "\$ssl_server_name offered \$http_accept_encoding";
    }
}
CONFIGURATION
    "$1" -p "$work" -c "$work/nginx.conf" -e stderr 2>nginx.log &
    nginx_id=$!
    for _ in $(seq 100); do is_listening $port || sleep 0.05; done
    is_listening $port || fail "$(cat nginx.log)"
}

# Usage: check_requests WHAT CODINGS COMMAND...
# The command is given a URL. The codings that it offers tell which traits it has.
check_requests() {
    local what=$1 codings=$2 answer
    shift 2
    answer=$(env -i "$@" "https://a.example.test:$port/")
    [ "$answer" = "a.example.test offered $codings" ] || fail "$what got: $answer"
    if answer=$(env -i "$@" "https://other.test:$port/" 2>&1) || [[ $answer != *"certificate is for"* ]]; then
        fail "$what did not refuse a certificate for another name: $answer"
    fi
    echo "$what works."
}

# Usage: check_consumer WHAT CODINGS TRAITS
check_consumer() {
    cat >consumer/Package.swift <<MANIFEST
// swift-tools-version: 6.3
import PackageDescription

let products = ["DirectHTTP", "DirectHTTPResolvers", "DirectHTTPURLSession"]
let package = Package(
    name: "consumer",
    dependencies: [.package(url: "file://$work/swift-direct-http", from: "1.0.0", traits: [$3])],
    targets: [
        .executableTarget(
            name: "consumer", dependencies: products.map { .product(name: \$0, package: "swift-direct-http") })
    ])
MANIFEST
    swift build --package-path consumer --cache-path cache --quiet
    check_requests "$1" "$2" consumer/.build/debug/consumer
}

check_library() {
    git init --quiet --initial-branch main swift-direct-http
    git -C swift-direct-http pull --quiet "$root" HEAD
    git -C swift-direct-http tag 1.0.0
    mkdir -p consumer/Sources/consumer
    cat >consumer/Sources/consumer/main.swift <<'PROGRAM'
import DirectHTTP
import Glibc

do {
    var configuration = DirectClient.Configuration()
    configuration.trust.defaultPolicy.anchors = try TrustAnchors(file: "ca.pem")
    var request = try DirectRequest(url: CommandLine.arguments[1])
    request.options.addresses = [try IPAddress("127.0.0.1")]
    print(try await DirectClient(configuration: configuration).send(request).text)
} catch {
    print(error)
    exit(1)
}
PROGRAM
    check_consumer "The library with no traits" "gzip, deflate" ""
    check_consumer "The library with five traits" "$all_codings" '"Brotli", "Zstd", "ISAL", "PublicSuffix", "IDNA"'
}

# Usage: check_tree WHAT PREFIX
check_tree() {
    [[ $(readelf --dynamic "$2/bin/dhttp") != *PATH\)* ]] || fail "$1 has a library path of its own."
    [[ $(env -i ldd "$2/bin/dhttp") != *swift* ]] || fail "$1 loads a library of the toolchain."
    [ "$(find "$2/share" -type f -size +0 | wc -l)" = 3 ] || fail "$1 lacks its man page or a completion."
    check_requests "$1" "$all_codings" "$2/bin/dhttp" --compressed --cacert ca.pem --ip 127.0.0.1
}

check_command() {
    export PREFIX=/opt/dhttp DESTDIR=$work/staged
    "$root/Scripts/Packaging/install.sh" >/dev/null
    check_tree "The installed command" "$DESTDIR$PREFIX"
    "$root/Scripts/Packaging/install.sh" --uninstall >/dev/null
    [ -z "$(find "$DESTDIR" -type f)" ] || fail "Uninstalling left files behind."

    dpkg-deb --extract "$("$root/Scripts/Packaging/package.sh" .)" unpacked
    check_tree "The packaged command" unpacked/usr
}

check_packages() {
    local suite mirror inside=(unshare --pid --fork --mount-proc="$work/debian/proc" "$(command -v chroot)" "$work/debian")
    "$root/Scripts/Provisioning/install-packages.sh" bootstrap package
    suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    # Its mounts end with the namespace, so that removing the folder cannot reach the machine's own files.
    unshare --mount debootstrap --variant=minbase --include=ca-certificates "$suite" debian "$mirror" >debootstrap.log ||
        fail "$(tail debootstrap.log)"
    # The root's own store trusts the server, and the mirror as this machine does. No request names an authority.
    mkdir -p debian/usr/local/share/ca-certificates
    cp -r /usr/local/share/ca-certificates debian/usr/local/share
    cp ca.pem debian/usr/local/share/ca-certificates/test.crt
    "${inside[@]}" update-ca-certificates >ca.log 2>&1
    local dhttp=("${inside[@]}" /usr/bin/dhttp --compressed --ip 127.0.0.1) package
    for variant in "" --full; do
        package=/$(basename "$("$root/Scripts/Packaging/package.sh" $variant debian)")
        "${inside[@]}" apt-get install --yes --no-install-recommends "$package" >apt.log 2>&1 || fail "$(tail apt.log)"
        check_requests "${package#/}" "$all_codings" "${dhttp[@]}"
    done
    check_requests "Its HTTP/3" "$all_codings" "${dhttp[@]}" --http3-only
    ! grep -rqF -e "$root" -e "$work" debian/usr/lib/dhttp || fail "Its OpenSSL names a folder of this machine."
}

all_codings="gzip, deflate, br, zstd"
[ $# -gt 0 ] || fail "Usage: $0 library|command|packages..."
if [[ " $* " = *" packages "* ]]; then
    "$root/Scripts/Provisioning/full-peers.sh"
    start_nginx "$root/.build/full-peers/nginx-quic" quic
else
    start_nginx nginx
fi
for part in "$@"; do
    case $part in
    library) check_library ;;
    command) check_command ;;
    packages) check_packages ;;
    *) fail "Usage: $0 library|command|packages..." ;;
    esac
done
