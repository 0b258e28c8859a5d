#!/usr/bin/env python3
"""Builds docs/examples, runs each program on loopback against real servers, and checks what it does.

Arguments are passed on to `swift test`, which builds them and runs their unit tests.
"""

import filecmp
import json
import os
import random
import re
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager
from pathlib import Path

from example_checks.expectations import require, wait_until
from example_checks.gateway import check_gateway
from example_checks.services import check_s3, check_watch, install_servers

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = ROOT / "docs/examples"
GOOD, IMPOSTOR, HTTPDNS, SILENT, CLOSED, AILING, CUTTING = (f"127.0.0.{number}" for number in range(1, 8))

# The impostor has a valid certificate for the name, on another key, so only a pin can tell it from the real server.
# The HTTPDNS stand-in answers with the file that is named after the account.
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
events {}
http {
    root .; client_max_body_size 0; ssl_protocols TLSv1.2 TLSv1.3;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    log_format short '$server_addr $request_method $request_uri $status $body_bytes_sent';
    access_log access.log short;
    ssl_certificate api.example.test.pem; ssl_certificate_key api.example.test.key;
    server {
        listen GOOD:PORT ssl http2;
        location = /v1/items { return 200 '[{"id": 7, "name": "nuts & bolts"}]'; }
        location = /health { return 200; }
        location /copies/ { dav_methods PUT; create_full_put_path on; }
    }
    server { listen AILING:PORT ssl; return 503; }
    server { listen IMPOSTOR:PORT ssl; ssl_certificate impostor.pem; ssl_certificate_key impostor.key; return 200; }
    server {
        listen HTTPDNS:PORT ssl; ssl_certificate dns.example.test.pem; ssl_certificate_key dns.example.test.key;
        location = /v2/d { try_files /answer-$arg_id =500; }
    }
}
"""


def expect(command: list[str], status: int, *patterns: str) -> str:
    """Runs an example in view. Each pattern must match one of the lines that it prints."""
    program = PACKAGE / ".build/debug" / command[0]
    result = subprocess.run([program, *command[1:]], stdout=subprocess.PIPE, text=True, timeout=120, check=False)
    print("$", *command, "\n" + result.stdout, flush=True)
    require(result.returncode == status, f"the exit status {status}, not {result.returncode}")
    for pattern in patterns:
        require(re.search(pattern, result.stdout, re.MULTILINE) is not None, f"a line that matches {pattern}")
    return result.stdout


def logged(start: str) -> list[str]:
    return [line for line in Path("access.log").read_text().splitlines() if line.startswith(start)]


def make_certificates() -> None:
    subprocess.run(
        [ROOT / "Scripts/Servers/make-certificates.sh", ".", "api.example.test", "dns.example.test"], check=True
    )
    issue = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1 -config /dev/null"
        " -subj /CN=impostor -CA ca.pem -CAkey ca.key -keyout impostor.key -out impostor.pem"
        " -addext subjectAltName=DNS:api.example.test"
    )
    subprocess.run(issue.split(), check=True, capture_output=True)


@contextmanager
def nginx(port: int) -> Iterator[None]:
    values = {"GOOD": GOOD, "IMPOSTOR": IMPOSTOR, "HTTPDNS": HTTPDNS, "AILING": AILING, "PORT": str(port)}
    Path("nginx.conf").write_text(re.sub("|".join(values), lambda word: values[word[0]], NGINX))
    environment = os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin"}
    with subprocess.Popen(["nginx", "-e", "stderr", "-p", Path.cwd(), "-c", "nginx.conf"], env=environment) as server:
        try:
            wait_until(Path("nginx.pid").exists, "nginx to start")
            yield
        finally:
            server.terminate()


def check_api_client(port: int) -> None:
    digest = "openssl pkey -in api.example.test.key -pubout -outform der | openssl dgst -sha256 -binary | base64"
    pin = "sha256//" + subprocess.check_output(digest, shell=True, text=True).strip()

    def command(account: str, fallback: str = GOOD, folder: str = "v1") -> list[str]:
        settings = {
            "baseURL": f"https://api.example.test:{port}/{folder}/",
            "caFile": "ca.pem",
            "pins": [pin],
            "fallbackAddress": fallback,
            "httpDNSAccount": account,
            "httpDNSURL": f"https://dns.example.test:{port}",
            "httpDNSAddress": HTTPDNS,
        }
        Path("settings.json").write_text(json.dumps(settings))
        return ["api-client", "settings.json", "nuts & bolts"]

    honest, hijacked, broken = "1", "2", "3"
    for account, address in [(honest, GOOD), (hijacked, IMPOSTOR)]:
        answer = {"dn": "api.example.test", "v4": {"ips": [address], "ttl": 60}}
        Path(f"answer-{account}").write_text(json.dumps({"code": "success", "data": {"answers": [answer]}}))

    item, fell_back = "^7 nuts & bolts$", f"^Answered by {GOOD}, from hosts$"
    expect(command(honest, fallback=CLOSED), 0, item, f"^Answered by {GOOD}, from alibaba$")
    expect(command(hijacked), 0, item, "^Passed over alibaba: pinMismatch$", fell_back)
    expect(command(broken), 0, item, "^Passed over alibaba: resolverFailed$", fell_back)
    expect(command(hijacked, fallback=IMPOSTOR), 1, "no pin matches")
    expect(command(honest, folder="v0"), 1, "the server answered 404")
    require(len(logged(f"{GOOD} GET /v1/items?name=nuts%20%26%20bolts 200")) == 3, "three searches to arrive")
    require(not logged(IMPOSTOR), "the impostor to see no request")


def check_health_check(port: int) -> None:
    def command(*addresses: str) -> list[str]:
        Path("hosts").write_text("".join(f"{address} api.example.test\n" for address in addresses))
        return ["health-check", f"https://api.example.test:{port}/health", "ca.pem", "hosts"]

    healthy = rf"^{GOOD} up HTTP/2 in \d+ ms$"
    expect(command(GOOD), 0, healthy)
    expect(command(), 1, "has no address")
    output = expect(
        command(SILENT, CLOSED, HTTPDNS, AILING, GOOD),
        1,
        healthy,
        f"^{CLOSED} DOWN .*refused",
        f"^{HTTPDNS} DOWN .*dns.example.test",
        f"^{AILING} DOWN .*503",
        f"^{SILENT} DOWN .*time",
    )
    require(output.splitlines()[-1].startswith(SILENT), "the silent address to hold up no other")


def answer_with_half_a_body(listener: socket.socket) -> None:
    listener.settimeout(60)
    with listener.accept()[0] as peer:
        peer.recv(65536)
        peer.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n")


def check_relay(port: int) -> None:
    def command(source: str, destination: str) -> list[str]:
        return ["relay", source, destination, "ca.pem", "hosts"]

    Path("hosts").write_text(f"{GOOD} api.example.test\n")
    site, size = f"https://api.example.test:{port}", 20 << 20
    Path("data").write_bytes(random.Random(1).randbytes(size))
    expect(command(f"{site}/data", f"{site}/copies/data"), 0, f"^Relayed {size} bytes$")
    require(filecmp.cmp("data", "copies/data", shallow=False), "the copy to equal its source")
    expect(command(f"{site}/missing", f"{site}/copies/missing"), 1, "the server answered 404")
    expect(command(f"{site}/data", f"{site}/read-only"), 1, "the server answered 405")

    with socket.create_server((CUTTING, port)) as listener, ThreadPoolExecutor() as threads:
        threads.submit(answer_with_half_a_body, listener)
        expect(command(f"http://{CUTTING}:{port}/", f"{site}/copies/half"), 1, r"end of the chunked body\.$")
    wait_until(lambda: os.listdir("t") == [], "nginx to drop the unfinished upload")
    require(os.listdir("copies") == ["data"], "nothing to be stored of a failed relay")

    with open("huge", "wb") as sparse:
        sparse.truncate(4 << 30)
    expect(command(f"{site}/huge", f"http://{SILENT}:{port}/"), 1, "silenceTimeout")
    wait_until(lambda: bool(logged(f"{GOOD} GET /huge")), "nginx to log the download")
    sent = int(logged(f"{GOOD} GET /huge")[0].split()[-1])
    print(f"Of 4 GiB, the source sent {sent >> 20} MiB to the relay whose destination did not read.")
    require(sent < 64 << 20, "a destination that does not read to hold the source back")


def main() -> None:
    install_servers()
    build = ["swift", "test", "--package-path", str(PACKAGE), "--disable-build-manifest-caching"]
    subprocess.run(build + sys.argv[1:], check=True)
    # The kernel completes connections to the silent address, and nothing ever reads them.
    with tempfile.TemporaryDirectory() as site, chdir(site), socket.create_server((SILENT, 0)) as silent:
        port = silent.getsockname()[1]
        make_certificates()
        with nginx(port):
            check_api_client(port)
            check_health_check(port)
            check_relay(port)
        check_s3(PACKAGE / ".build/debug/s3-copy")
        check_watch(PACKAGE / ".build/debug/etcd-watch")
    check_gateway(PACKAGE / ".build/debug/gateway")
    print("The examples did all that was expected.")


if __name__ == "__main__":
    main()
