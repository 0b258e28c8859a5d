"""Runs the S3 example against SeaweedFS over a link that keeps breaking, and the watch against an etcd that fails."""

import filecmp
import json
import os
import random
import signal
import socket
import socketserver
import subprocess
import threading
import urllib.request
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .expectations import require, wait_until

ROOT = Path(__file__).resolve().parents[2]
SERVERS = ROOT / ".build/conda/services/bin"
BREAKS_AFTER = 12_000_000


def install_servers() -> None:
    subprocess.run([ROOT / "Scripts/Provisioning/conda-prefix.sh", "services", "seaweedfs", "etcd"], check=True)


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def running(command: Sequence[object], log: str) -> Iterator[subprocess.Popen[bytes]]:
    with open(log, "ab") as output, subprocess.Popen(list(map(str, command)), stdout=output, stderr=output) as process:
        try:
            yield process
        finally:
            process.kill()


def answers(url: str, body: bytes | None = None, method: str | None = None) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(urllib.request.Request(url, body, method=method), timeout=30):
        return True
    return False


@contextmanager
def breaking_link(to_port: int) -> Iterator[tuple[int, list[int]]]:
    """Yields its port, and the count of bytes that each connection has brought back from the server."""
    counts: list[int] = []

    def pump(source: socket.socket, destination: socket.socket, limit: int) -> int:
        count = 0
        with suppress(OSError):
            while count < limit and (data := source.recv(min(1 << 16, limit - count))):
                destination.sendall(data)
                count += len(data)
        return count

    class Link(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection(("127.0.0.1", to_port)) as server:

                def upload() -> None:
                    pump(self.request, server, 1 << 40)
                    with suppress(OSError):
                        server.shutdown(socket.SHUT_RDWR)

                threading.Thread(target=upload, daemon=True).start()
                counts.append(pump(server, self.request, BREAKS_AFTER))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Link) as link:
        threading.Thread(target=link.serve_forever, daemon=True).start()
        try:
            yield link.server_address[1], counts
        finally:
            link.shutdown()


def check_s3(program: Path) -> None:
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    identity = {"name": "example", "credentials": [{"accessKey": "id", "secretKey": "secret"}], "actions": ["Admin"]}
    Path("s3.json").write_text(json.dumps({"identities": [identity]}))
    Path("weed").mkdir()
    weed: list[object] = [SERVERS / "weed", "-logtostderr", "server", "-dir=weed", "-ip=127.0.0.1", "-s3"]
    weed += ["-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=128", "-volume.minFreeSpace=0"]
    weed += ["-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"]
    weed += ["-s3.cert.file=api.example.test.pem", "-s3.key.file=api.example.test.key"]
    weed += [f"-{name}={port}" for name, port in ports.items()]
    size = 50_000_000
    Path("object").write_bytes(random.Random(2).randbytes(size))

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", ports["s3.port"])) == 0

    def copy(port: int, secret: str) -> subprocess.CompletedProcess[str]:
        bucket = f"https://api.example.test:{port}/bucket"
        command = [str(program), "object", bucket, "nuts & bolts", "copy", "127.0.0.1", "ca.pem"]
        environment = os.environ | {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": secret}
        result = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, timeout=180, check=False)
        print("$ s3-copy", *command[1:], "\n" + result.stdout, flush=True)
        return result

    with ExitStack() as stack:
        # SeaweedFS has no flag for where these go.
        for part in parts:
            socket_file = Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock")
            stack.callback(socket_file.unlink, missing_ok=True)
        stack.enter_context(running(weed, "weed.log"))
        wait_until(listens, "SeaweedFS to listen")
        filer = f"http://127.0.0.1:{ports['filer.port']}"
        wait_until(lambda: answers(f"{filer}/buckets/bucket/first", b"a" * 1000, "PUT"), "SeaweedFS to store a file")
        with breaking_link(ports["s3.port"]) as (port, counts):
            require("SignatureDoesNotMatch" in copy(port, "wrong").stdout, "the server to check signatures")
            output = copy(port, "secret").stdout
    require(output == "Uploaded 6 parts\nDownloaded with 4 retries\n", "more retries than maxRetries, by progress")
    require(filecmp.cmp("object", "copy", shallow=False), "the copy to equal the file")
    require(sum(counts) < size * 1.05, "each try to resume where the last one broke")


def check_watch(program: Path) -> None:
    client, peer = (f"http://127.0.0.1:{port}" for port in free_ports(2))
    etcd: list[object] = [SERVERS / "etcd", "--data-dir=etcd", "--experimental-watch-progress-notify-interval=1s"]
    etcd += [f"--listen-client-urls={client}", f"--advertise-client-urls={client}", f"--listen-peer-urls={peer}"]
    etcd += [f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}"]
    log = Path("watch.log")

    def put(value: str) -> None:
        pair = json.dumps({"key": b64encode(b"key").decode(), "value": b64encode(value.encode()).decode()})
        wait_until(lambda: answers(f"{client}/health"), "etcd to be healthy")
        require(answers(f"{client}/v3/kv/put", pair.encode()), "etcd to take a value")

    def expect(text: str) -> None:
        wait_until(lambda: text in log.read_text(), f"the watch to print {text}")

    with running([program, client.replace("127.0.0.1", "etcd.example.test"), "127.0.0.1", "key"], log.name):
        with running(etcd, "etcd.log") as server:
            put("first")
            expect("Value first")
            server.send_signal(signal.SIGSTOP)
            expect("silenceTimeout")
            expect("headTimeout")
            server.send_signal(signal.SIGCONT)
            put("continued")
            expect("Value continued")
        with running(etcd, "etcd.log"):
            put("restarted")
            put("last")
            expect("Value last")
    print("$ etcd-watch\n" + log.read_text())
    values = [line.removeprefix("Value ") for line in log.read_text().splitlines() if line.startswith("Value ")]
    require(values == ["first", "continued", "restarted", "last"], "each value once, in order")
