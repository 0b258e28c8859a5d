"""Client CPU per request, beside the peers."""

import json
import os
import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

from rig import BENCH, HERE, TIME_LIMIT, Rig, measure, median_ratio, pinned


@dataclass(frozen=True)
class Work:
    title: str
    peer: str
    path: str
    protocol: str
    concurrency: int
    requests: int
    extras: dict[str, object] = field(default_factory=dict)
    is_free: bool = False

    def arguments(self, rig: Rig) -> list[str]:
        return rig.arguments(
            self.path, protocol=self.protocol, concurrency=self.concurrency, requests=self.requests, **self.extras
        )


STEADY_REQUESTS = 80_000
MEBIBYTE: dict[str, object] = {"upload": 1 << 20}
WORKS = [
    Work("HTTP/1.1, 1 KiB, 64 connections", "h2load", "/1k", "h1", 64, 120_000),
    Work("HTTP/2, 1 KiB, 100 streams", "h2load", "/1k", "h2", 100, 120_000),
    Work("HTTP/1.1, 1 KiB, one at a time", "libcurl", "/1k", "h1", 1, 20_000),
    Work("HTTP/1.1, 1 MiB down", "libcurl", "/1m", "h1", 4, 1_000),
    Work("HTTP/2, 1 MiB down", "libcurl", "/1m", "h2", 4, 1_000),
    Work("HTTP/1.1, 1 MiB up", "libcurl", "/upload", "h1", 4, 1_000, MEBIBYTE),
    Work("HTTP/2, 1 MiB up", "libcurl", "/upload", "h2", 4, 1_000, MEBIBYTE),
    Work("1 MB of gzipped JSON", "libcurl", "/json", "h1", 4, 500, {"gzip": 1}),
    Work("New connection, full handshake", "libcurl", "/1k", "h1", 1, 600, {"handshake": "full"}),
    Work("New connection, resumed", "libcurl", "/1k", "h1", 1, 600, {"handshake": "resumed"}),
    Work("HTTP/1.1, 1 KiB, 640 connections", "h2load", "/1k", "h1", 640, 10 * STEADY_REQUESTS),
    Work("HTTP/1.1, 1 KiB, 6,400 connections", "h2load", "/1k", "h1", 6_400, 10 * STEADY_REQUESTS),
]


@dataclass(frozen=True)
class Row:
    work: Work
    # Microseconds of CPU per request, by client and round.
    samples: dict[str, tuple[float, ...]]

    @property
    def costs(self) -> dict[str, float]:
        return {client: statistics.median(costs) for client, costs in self.samples.items()}

    def ratio(self, client: str) -> float:
        return median_ratio(self.samples[client], self.samples[self.work.peer])

    def cell(self, client: str) -> str:
        return f"{self.ratio(client):.2f}×" if client in self.costs else ""


def build_curl_peer(rig: Rig, prefix: Path | None) -> Path:
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"] if prefix else []
    return rig.compile("Peers/curl_multi.c", *flags, "-lcurl")


def build_go_peer(rig: Rig, prefix: Path | None) -> Path | None:
    """With the Go in `prefix`, or else the one on the path. None if there is neither."""
    go = (prefix and shutil.which("go", path=prefix / "bin")) or shutil.which("go")
    if not go:
        return None
    product = rig.folder / "net_http"
    environment = {**os.environ, "CGO_ENABLED": "0"}
    subprocess.run([go, "build", "-o", product, HERE / "Peers/net_http.go"], check=True, env=environment)
    return product


def share_openssl(rig: Rig, prefix: Path | None) -> Path | None:
    """A folder from which DirectHTTP loads the OpenSSL that the libcurl in `prefix` uses, and nothing else of it."""
    if not prefix or not (prefix / "lib/libssl.so.3").exists():
        return None
    folder = rig.folder / "openssl"
    folder.mkdir()
    for name in ("libssl.so.3", "libcrypto.so.3"):
        (folder / name).symlink_to((prefix / "lib" / name).resolve())
    return folder


def h2load_command(work: Work, rig: Rig) -> list[object]:
    shape = ["--h1", "-c", work.concurrency] if work.protocol == "h1" else ["-m", work.concurrency]
    return ["h2load", *shape, "-n", work.requests, f"--connect-to=127.0.0.1:{rig.port}", rig.url(work.path)]


def commands(work: Work, rig: Rig, curl: Path, openssl: Path | None) -> dict[str, list[object]]:
    arguments = work.arguments(rig)
    clients: dict[str, list[object]] = {caller: [BENCH, *arguments, f"caller={caller}"] for caller in ("loop", "async")}
    if work.peer == "libcurl":
        clients["libcurl"] = [curl, *arguments]
        if openssl:
            clients["same"] = ["env", f"LD_LIBRARY_PATH={openssl}", *clients["loop"]]
    else:
        clients["h2load"] = h2load_command(work, rig)
    return clients


def load_statuses(report: str) -> list[dict[str, int]]:
    return [tally["statuses"] for tally in json.loads(report)["addresses"].values()]


def whole_run_cost(work: Work, command: list[object]) -> float:
    usage = measure(command, is_free=work.is_free)
    if command[0] == "h2load" and f"{work.requests} 2xx" not in usage.output:
        raise SystemExit(f"h2load failed:\n{usage.output}")
    if command[1] == "load" and load_statuses(usage.output) != [{"200": work.requests}]:
        raise SystemExit(f"dhttp load failed:\n{usage.output}")
    return usage.cpu / work.requests


def steady_cost(work: Work, command: list[object], rig: Rig) -> float:
    """Thousands of handshakes would hide the requests, so this watches a running client once they are over."""

    def sample(after: int) -> tuple[float, int, int]:
        deadline = time.monotonic() + TIME_LIMIT
        while (activity := rig.activity())[1] < after:
            if client.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"{command[0]} stopped sending requests.")
            time.sleep(0.2)
        ticks = Path(f"/proc/{client.pid}/stat").read_text().split()[13:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), *activity

    warm = rig.activity()[1] + 5 * work.concurrency
    with subprocess.Popen(pinned(command), stdout=subprocess.DEVNULL) as client:
        try:
            cpu_before, _, served_before = sample(after=warm)
            cpu, connections, served = sample(after=served_before + STEADY_REQUESTS)
        finally:
            client.kill()
    if connections < work.concurrency:
        raise SystemExit(f"{command[0]} held {connections} connections, not {work.concurrency}.")
    return (cpu - cpu_before) / (served - served_before)


def cost(work: Work, command: list[object], rig: Rig) -> float:
    return 1e6 * (steady_cost(work, command, rig) if work.concurrency > 100 else whole_run_cost(work, command))


def medians(work: Work, clients: dict[str, list[object]], rig: Rig, runs: int) -> Row:
    """The clients take turns, so that a change in the machine's speed touches them alike."""
    samples = [[cost(work, command, rig) for command in clients.values()] for _ in range(runs)]
    return Row(work, dict(zip(clients, zip(*samples))))


def compare(work: Work, rig: Rig, curl: Path, openssl: Path | None, runs: int) -> Row:
    return medians(work, commands(work, rig, curl, openssl), rig, runs)


HEADING = "| Work | Peer | Peer's µs | On the loop | Ordinary caller | On the loop, with libcurl's OpenSSL |\n|---|---|--:|--:|--:|--:|"


def line(row: Row) -> str:
    ratios = [row.cell(client) for client in ("loop", "async", "same")]
    cells = [row.work.title, row.work.peer, f"{row.costs[row.work.peer]:.1f}", *ratios]
    return f"| {' | '.join(cells)} |"
