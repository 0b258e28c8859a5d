#!/usr/bin/env bash
# Starts nginx on loopback with two names and two certificates on one address, an HTTPDNS stand-in and an impostor,
# and shows dhttp against them.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
PATH=${DHTTP_FOLDER:-$root/.build/release}:$PATH:/usr/sbin
unset http_proxy https_proxy HTTPS_PROXY all_proxy ALL_PROXY DHTTP_HTTPDNS_SECRET DHTTP_HTTPDNS_KEY
if [ "$(uname)" = Darwin ] && [[ $(ifconfig lo0) != *"inet 127.0.0.3 "* ]]; then
    echo "The demo needs 127.0.0.2 and 127.0.0.3. Run Scripts/loopback-aliases.sh first." >&2
    exit 1
fi

# shellcheck source=Scripts/Servers/scratch-server.sh
source "$root/Scripts/Servers/scratch-server.sh"
port=8443
while is_listening $port; do port=$((port + 1)); done

"$root/Scripts/Servers/make-certificates.sh" . a.example.test b.example.test dns.example.test portal.test
seq -f '{"id":%g,"name":"item","active":true}' 20000 >items.json

# Usage: server NAME [ADDRESS]
server() {
    cat <<CONFIGURATION
    server {
        listen ${2:-127.0.0.1}:$port ssl http2;
        server_name $1;
        ssl_certificate $1.pem;
        ssl_certificate_key $1.key;
        location = / { return 302 /items.json; }
        location = /hello { return 200 "Hello from $1\n"; }
        location = /orders { if (\$fails_at = \$server_addr) { return 503; } return 200 "[]\n"; }
    }
CONFIGURATION
}

# The stand-in's one answer, in the form of Alibaba's v2 interface. The first address is the impostor's.
mkdir v2
echo '{"code":"success","data":{"answers":[{"dn":"a.example.test","v4":{"ips":["127.0.0.2","127.0.0.1"],"ttl":60}}]}}' >v2/d

cat >nginx.conf <<CONFIGURATION
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off; root .; gzip on; gzip_types *; ssl_protocols TLSv1.2 TLSv1.3;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    # For the first walk's load test, one address fails a tenth of its requests.
    split_clients \$request_id \$fails_at { 10% 127.0.0.3; * none; }
$(server b.example.test)
$(server a.example.test)
$(server portal.test 127.0.0.2)
$(server dns.example.test 127.0.0.3)
$(server a.example.test 127.0.0.3)
}
CONFIGURATION
nginx -p "$work" -c "$work/nginx.conf" 2>nginx.log &
nginx_id=$!
for _ in $(seq 100); do is_listening $port || sleep 0.05; done
is_listening $port || { cat nginx.log >&2; exit 1; }

cat >httpdns.conf <<CONFIGURATION
httpdns = alibaba
httpdns-account = 100000
httpdns-endpoint = https://dns.example.test:$port
resolve = dns.example.test:$port:127.0.0.3
no-system-dns
cacert = ca.pem
CONFIGURATION

# With --shell, the servers run until a shell in their folder ends. docs/first-walk.md is written for that shell.
if [ "${1:-}" = --shell ]; then
    command -v dhttp >/dev/null || { echo "There is no dhttp yet. Run make demo first." >&2; exit 1; }
    echo "The demo's servers listen on port $port until you type exit." >&2
    DEMO_PORT=$port PS1='demo$ ' bash --norc "${@:2}"
    exit
fi

say() { printf '\n== %s\n' "$*"; }

# Runs a command in view, and ends the demo unless it exits with the status given.
show() {
    local expected=$1 status=0 word
    shift
    printf '$'
    for word in "$@"; do if [[ $word == *[\ %]* ]]; then printf " '%s'" "$word"; else printf ' %s' "$word"; fi; done
    echo
    "$@" 2>&1 || status=$?
    [ $status = "$expected" ] || { echo "That should have exited with $expected, not $status." >&2; exit 1; }
}

say "The usual workaround puts the address in the URL and the name in Host. It sends no SNI, so it fails."
show 60 dhttp --cacert ca.pem -H "Host: a.example.test" "https://127.0.0.1:$port/hello"

say "Keep the name in the URL and give the address beside it. Each name gets its own certificate."
show 0 dhttp --cacert ca.pem --ip 127.0.0.1 "https://a.example.test:$port/hello" "https://b.example.test:$port/hello"

say "The address holds through a redirect, to a gzip body in chunks, on both protocols."
summary='HTTP/%{http_version} %{http_code} after %{num_redirects} redirect: %{size_download} bytes of %header{content-encoding}\n'
for version in --http1.1 --http2; do
    show 0 dhttp -L --compressed --cacert ca.pem --ip 127.0.0.1 $version -o got.json -w "$summary" "https://a.example.test:$port/"
    cmp got.json items.json
    echo "Decoded to $(wc -c <got.json) bytes, the same as the file served."
done

say "Now the addresses come from HTTPDNS, here a local stand-in. The first of its two has been hijacked."
show 0 cat httpdns.conf
show 0 dhttp resolve a.example.test -K httpdns.conf

say "An address wins only once its certificate is verified, so the request succeeds and the impostor never sees it."
show 0 dhttp "https://a.example.test:$port/hello" -w 'Answered by %{remote_ip}\n' -K httpdns.conf

say "inspect shows why, and exits with the code that the bad address would give."
show 60 dhttp inspect "https://a.example.test:$port/" -K httpdns.conf
