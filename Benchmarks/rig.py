"""nginx on one core, and a way to run and measure a client on another."""

import gzip
import http.client
import json
import os
import random
import resource
import shutil
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
BENCH = HERE / ".build/release/direct-bench"
DHTTP = HERE.parent / ".build/release/dhttp"
NAME = "a.example.test"
HUGE = 4 << 30
CORES = sorted(os.sched_getaffinity(0))
TIME_LIMIT = 300

# One cipher for every client, so that none gains from its own preference.
CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{ worker_connections 16000; }}
http {{
    access_log off; root .; open_file_cache max=16; keepalive_requests 100000000; keepalive_timeout 600;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    client_max_body_size 0; client_body_buffer_size 2m;
    upstream local {{ server unix:{folder}/local; keepalive 8; }}
    server {{ listen unix:{folder}/local; return 204; }}
    server {{
        listen 127.0.0.1:{port} ssl http2 backlog=8192;
        listen 127.0.0.1:{cleartext_port};
        ssl_certificate {name}.pem; ssl_certificate_key {name}.key;
        ssl_protocols TLSv1.3; ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256; ssl_ecdh_curve X25519;
        location = /status {{ stub_status; }}
        gzip_static on; proxy_http_version 1.1;
        # Proxying makes nginx read the whole body before it answers.
        location = /upload {{
            proxy_pass http://local; proxy_pass_request_body off;
            proxy_set_header Content-Length ""; proxy_set_header Connection "";
        }}
        location /v1/ {{
            default_type application/json; gzip_vary on;
            add_header Cache-Control "private, max-age=0";
            add_header Strict-Transport-Security "max-age=31536000; includeSubDomains";
            add_header X-Content-Type-Options nosniff;
            add_header X-Request-Id $connection-$connection_requests;
            add_header X-RateLimit-Limit 5000;
            # Mirroring makes nginx read the body, and the error page lets a file answer a POST.
            location = /v1/orders {{ mirror /discard; error_page 405 =200 /v1/receipt; }}
        }}
        location = /discard {{ internal; return 204; }}
        location /sink {{ proxy_pass http://unix:{folder}/sink.socket; proxy_request_buffering off; }}
    }}
}}
"""


@dataclass(frozen=True)
class Usage:
    cpu: float
    wall: float
    output: str


def pinned(command: Sequence[object], core: int = -1) -> list[str]:
    return ["taskset", "-c", str(CORES[core]), *map(str, command)]


def measure(command: Sequence[object], environment: Mapping[str, str] | None = None, is_free: bool = False) -> Usage:
    """Runs a client to its end. Only one runs at a time, so the children's usage is its own.

    A free client may use every core, nginx's too.
    """
    words = [str(word) for word in command] if is_free else pinned(command)
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    result = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True, timeout=TIME_LIMIT, env=environment)
    after, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - started
    return Usage(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, wall, result.stdout)


def median_ratio(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Round by round, since the machine's speed changes more between rounds than within one."""
    return statistics.median(our / their for our, their in zip(ours, theirs))


@dataclass(frozen=True)
class Rig:
    folder: Path
    port: int
    cleartext_port: int

    def url(self, path: str) -> str:
        return f"https://{NAME}:{self.port}{path}"

    def arguments(self, path: str, **values: object) -> list[str]:
        """The `name=value` arguments that direct-bench and the peers take."""
        file = self.folder / path.lstrip("/")
        size = file.stat().st_size if file.exists() else 0
        resolve = f"{NAME}:{self.port}:127.0.0.1"
        values = {"url": self.url(path), "resolve": resolve, "ca": self.folder / "ca.pem", "size": size, **values}
        return [f"{name}={value}" for name, value in values.items()]

    def activity(self) -> tuple[int, int]:
        """How many connections nginx holds, and how many requests it has had."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.cleartext_port, timeout=TIME_LIMIT)) as connection:
            connection.request("GET", "/status")
            numbers = [int(word) for word in connection.getresponse().read().split() if word.isdigit()]
        return numbers[0] - 1, numbers[3]

    def compile(self, source: str, *flags: str) -> Path:
        product = self.folder / Path(source).stem
        subprocess.run(["gcc", "-O2", "-Wall", "-Werror", "-o", product, HERE / source, *flags], check=True)
        return product


def write_files(folder: Path) -> None:
    generator = random.Random(1)
    (folder / "1k").write_bytes(generator.randbytes(1 << 10))
    (folder / "1m").write_bytes(generator.randbytes(1 << 20))
    words = [generator.randbytes(4).hex() for _ in range(500)]
    records = [
        {
            "id": index,
            "name": " ".join(generator.choices(words, k=3)),
            "price": generator.randrange(10**5),
            "sold": True,
        }
        for index in range(12_200)
    ]
    text = json.dumps(records).encode()
    (folder / "json").write_bytes(text)
    (folder / "json.gz").write_bytes(gzip.compress(text, 6))
    (folder / "v1").mkdir()
    page = json.dumps(records[:48]).encode()
    (folder / "v1/items").write_bytes(page)
    (folder / "v1/items.gz").write_bytes(gzip.compress(page, 6))
    (folder / "v1/orders").write_bytes(text[: 1 << 10])
    (folder / "v1/receipt").symlink_to("orders")
    with (folder / "4g").open("wb") as sparse:
        sparse.truncate(HUGE)


def run_sink(listener: socket.socket) -> None:
    """Reads uploads of HUGE bytes. At /sink/slow it pauses for 50 ms after every 32 MiB."""
    while True:
        connection = listener.accept()[0]
        with connection, connection.makefile("rb") as stream:
            is_slow = b"slow" in stream.readline()
            while stream.readline().strip():
                pass
            received = 0
            while received < HUGE and (piece := stream.read(32 << 20)):
                received += len(piece)
                time.sleep(0.05 * is_slow)
            connection.sendall(b"HTTP/1.1 %d Done\r\nContent-Length: 0\r\n\r\n" % (200 if received == HUGE else 400))


def wait_until_listening(port: int) -> None:
    for _ in range(200):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise SystemExit("nginx did not start.")


@contextmanager
def start() -> Iterator[Rig]:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        port, cleartext_port = first.getsockname()[1], second.getsockname()[1]
    with tempfile.TemporaryDirectory() as name, socket.socket(socket.AF_UNIX) as sink:
        folder = Path(name)
        subprocess.run([HERE.parent / "Scripts/Servers/make-certificates.sh", folder, NAME], check=True)
        write_files(folder)
        sink.bind(str(folder / "sink.socket"))
        sink.listen()
        threading.Thread(target=run_sink, args=(sink,), daemon=True).start()
        (folder / "nginx.conf").write_text(
            CONFIGURATION.format(folder=folder, port=port, cleartext_port=cleartext_port, name=NAME)
        )
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        with subprocess.Popen(pinned([program, "-p", folder, "-c", folder / "nginx.conf"], core=0)) as nginx:
            try:
                wait_until_listening(port)
                yield Rig(folder, port, cleartext_port)
            finally:
                nginx.kill()
