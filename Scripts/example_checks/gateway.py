"""Runs the gateway example in front of three instances, of which one is down."""

import http.client
import re
import socket
import subprocess
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from .expectations import require, wait_until

HUGE = 4 << 30
first_event_arrived = threading.Event()


class Instance(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def begin(self, length: int) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(length))
        self.send_header("X-Port", str(self.connection.getsockname()[1]))
        self.end_headers()

    def do_GET(self) -> None:
        if self.path == "/events":
            self.begin(22)
            self.wfile.write(b"data: one\n\n")
            self.wfile.write(b"data: two\n\n" if first_event_arrived.wait(30) else b"data: ---\n\n")
        elif self.path == "/huge":
            self.begin(HUGE)
            piece = bytes(1 << 20)
            with suppress(ConnectionError):
                for _ in range(HUGE >> 20):
                    self.wfile.write(piece)
            self.close_connection = True
        else:
            self.begin(len(self.path))
            self.wfile.write(self.path.encode())

    def do_PUT(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.begin(len(body))
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def check_through(port: int, pid: int, dead_port: int) -> None:
    def get(target: str, body: bytes | None = None) -> http.client.HTTPResponse:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request("PUT" if body else "GET", target, body)
        return connection.getresponse()

    target = "/a/../b?q='x'"
    answers = [(response.read(), response.headers["X-Port"]) for response in map(get, [target] * 10)]
    require(all(body == target.encode() for body, _ in answers), "each target to arrive as it was written")
    shares = Counter(instance for _, instance in answers)
    require(len(shares) == 2 and min(shares.values()) >= 4, f"the live instances to share the requests: {shares}")
    upload = bytes(range(256)) * 4096
    require(get("/", upload).read() == upload, "an upload to come back whole")

    events = get("/events")
    require(events.readline() == b"data: one\n", "the first event")
    first_event_arrived.set()
    require(events.read() == b"\ndata: two\n\n", "the first event to arrive before the second was sent")

    huge, size = get("/huge"), 0
    while piece := huge.read(64 << 20):
        size += len(piece)
        time.sleep(0.05)
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) >> 10
    print(f"The gateway relayed {size >> 20} MiB to a slow reader in {peak} MiB.")
    require(size == HUGE and peak < 64, "4 GiB to pass in under 64 MiB")

    get("/huge").close()
    wait_until(lambda: b"gateway_active_requests 0\n" in get("/metrics").read(), "a dropped response to be freed")
    metrics = get("/metrics").read().decode()
    print(metrics)
    require(f'gateway_upstream_healthy{{upstream="127.0.0.1:{dead_port}"}} 0' in metrics, "the dead instance to show")
    counts = re.findall(r"^gateway_responses_total{.*} (\d+)$", metrics, re.MULTILINE)
    require(sum(map(int, counts)) == 14, "every response to be counted")


def check_gateway(program: Path) -> None:
    with ExitStack() as stack:
        instances = [stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Instance)) for _ in range(2)]
        for instance in instances:
            threading.Thread(target=instance.serve_forever, daemon=True).start()
            stack.callback(instance.shutdown)
        dead = stack.enter_context(socket.socket())
        dead.bind(("127.0.0.1", 0))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        ports = [dead.getsockname()[1]] + [instance.server_port for instance in instances]
        command = [str(program), str(port), "http://service.test/", *(f"127.0.0.1:{each}" for each in ports)]
        gateway = stack.enter_context(subprocess.Popen(command))
        stack.callback(gateway.kill)
        wait_until(lambda: is_listening(port), "the gateway to listen")
        check_through(port, gateway.pid, ports[0])
