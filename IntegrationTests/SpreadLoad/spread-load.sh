#!/usr/bin/env bash
# Usage: spread-load.sh DHTTP
# Spreads one load test over three hosts with `parallel -S`, as docs/load.md says, and holds the merged report against
# nginx's log. The hosts are network namespaces with an sshd each, inside a namespace of this script's own. Needs root.
set -euo pipefail

if [ "${SPREAD_INSIDE:-}" != 1 ]; then
    SPREAD_INSIDE=1 exec unshare --net --mount --pid --fork --kill-child --mount-proc "$0" "$(realpath "$1")"
fi
dhttp=$1
mount -t tmpfs none /run
mkdir /run/sshd /run/work
cd /run/work
export HOME=$PWD
ip link set lo up

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=api.test \
    -addext subjectAltName=DNS:api.test -keyout site.key -out site.pem 2>/dev/null
for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done
echo "* $(cat host.pub)" >known_hosts
ip address add 10.9.0.1/32 dev lo
ip address add 10.9.0.2/32 dev lo
for host in 1 2 3; do
    ip netns add host$host
    ip link add to$host type veth peer name eth0 netns host$host
    ip address add 10.9.$host.1/24 dev to$host
    ip link set to$host up
    ip -n host$host address add 10.9.$host.2/24 dev eth0
    ip -n host$host link set eth0 up
    ip -n host$host route add default via 10.9.$host.1
    ip netns exec host$host /usr/sbin/sshd -f /dev/null -h "$PWD/host" -o "AuthorizedKeysFile=$PWD/user.pub" \
        -o StrictModes=no -o PidFile=none -o UsePAM=yes -o "SetEnv=HOME=$PWD"
done

cat >nginx.conf <<END
pid pid; master_process off; events {}
http {
    log_format counted '\$remote_addr \$server_addr:443 \$status';
    access_log access.log counted;
    ssl_certificate site.pem; ssl_certificate_key site.key;
    $(for name in client_body proxy fastcgi uwsgi scgi; do echo "${name}_temp_path $name;"; done)
    server { listen 10.9.0.1:443 ssl; return 200 ok; }
    server { listen 10.9.0.2:443 ssl; return 503; }
}
END
/usr/sbin/nginx -p "$PWD" -c nginx.conf -e error.log

parallel --will-cite --nonall -j0 -S 10.9.1.2,10.9.2.2,10.9.3.2 \
    --ssh "ssh -F /dev/null -i $PWD/user -o UserKnownHostsFile=$PWD/known_hosts -o BatchMode=yes" \
    "$dhttp" load https://api.test/ --ip 10.9.0.1,10.9.0.2 --cacert "$PWD/site.pem" --rate 100 --duration 3 -c 4 \
    --grace 30 --start-at $(($(date +%s) + 5)) --format json --silent >runs.json

"$dhttp" report runs.json --format json | python3 -c '
import json, sys
for address, tally in sorted(json.load(sys.stdin)["addresses"].items()):
    for status, count in tally["statuses"].items():
        print(count, address, status)' | tee reported
cut -d' ' -f2- access.log | sort | uniq -c | sed 's/^ *//' | diff - reported
[ "$(cut -d' ' -f1 access.log | sort -u | wc -l)" = 3 ] && [ "$(wc -l <access.log)" = 900 ]
echo "The report of three hosts has the counts that nginx logged."
