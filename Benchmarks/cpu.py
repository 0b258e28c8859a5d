"""Client CPU per request, beside the peers."""

import statistics
from dataclasses import dataclass, field, replace
from pathlib import Path

from rig import BENCH, Rig, measure


@dataclass(frozen=True)
class Work:
    title: str
    peer: str
    path: str
    protocol: str
    concurrency: int
    requests: int
    # The most that DirectHTTP may cost against the peer: on the loop, and for an ordinary caller.
    targets: tuple[float, float] | None
    extras: dict[str, object] = field(default_factory=dict)


MEBIBYTE: dict[str, object] = {"upload": 1 << 20}
WORKS = [
    Work("HTTP/1.1, 1 KiB, 64 connections", "h2load", "/1k", "h1", 64, 120_000, (1.2, 1.4)),
    Work("HTTP/2, 1 KiB, 100 streams", "h2load", "/1k", "h2", 100, 120_000, (1.0, 1.2)),
    Work("HTTP/1.1, 1 KiB, one at a time", "libcurl", "/1k", "h1", 1, 20_000, (0.75, 1.0)),
    Work("HTTP/1.1, 1 MiB down", "libcurl", "/1m", "h1", 4, 1_000, (0.95, 1.0)),
    Work("HTTP/2, 1 MiB down", "libcurl", "/1m", "h2", 4, 1_000, (0.95, 1.0)),
    Work("HTTP/1.1, 1 MiB up", "libcurl", "/upload", "h1", 4, 1_000, (0.95, 1.0), MEBIBYTE),
    Work("HTTP/2, 1 MiB up", "libcurl", "/upload", "h2", 4, 1_000, (0.95, 1.0), MEBIBYTE),
    Work("1 MB of gzipped JSON", "libcurl", "/json", "h1", 4, 500, (0.5, 0.5), {"gzip": 1}),
    Work("New connection, full handshake", "libcurl", "/1k", "h1", 1, 600, (1.0, 1.0), {"handshake": "full"}),
    Work("New connection, resumed", "libcurl", "/1k", "h1", 1, 600, (1.0, 1.0), {"handshake": "resumed"}),
    Work("HTTP/1.1, 1 KiB, 640 connections", "h2load", "/1k", "h1", 640, 120_000, None),
    Work("HTTP/1.1, 1 KiB, 6,400 connections", "h2load", "/1k", "h1", 6_400, 120_000, None),
]


@dataclass(frozen=True)
class Row:
    work: Work
    # Microseconds of CPU per request, by client.
    costs: dict[str, float]

    def ratio(self, client: str) -> float:
        return self.costs[client] / self.costs[self.work.peer]


def build_curl_peer(rig: Rig, prefix: Path | None) -> Path:
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"] if prefix else []
    return rig.compile("Peers/curl_multi.c", *flags, "-lcurl")


def share_openssl(rig: Rig, prefix: Path | None) -> Path | None:
    """A folder from which DirectHTTP loads the OpenSSL that the libcurl in `prefix` uses, and nothing else of it."""
    if not prefix or not (prefix / "lib/libssl.so.3").exists():
        return None
    folder = rig.folder / "openssl"
    folder.mkdir()
    for name in ("libssl.so.3", "libcrypto.so.3"):
        (folder / name).symlink_to((prefix / "lib" / name).resolve())
    return folder


def commands(work: Work, rig: Rig, curl: Path, openssl: Path | None) -> dict[str, list[object]]:
    arguments = rig.arguments(
        work.path, protocol=work.protocol, concurrency=work.concurrency, requests=work.requests, **work.extras
    )
    clients: dict[str, list[object]] = {caller: [BENCH, *arguments, f"caller={caller}"] for caller in ("loop", "async")}
    if work.peer == "libcurl":
        clients["libcurl"] = [curl, *arguments]
        if openssl:
            clients["same"] = ["env", f"LD_LIBRARY_PATH={openssl}", *clients["loop"]]
    else:
        shape = ["--h1", "-c", work.concurrency] if work.protocol == "h1" else ["-m", work.concurrency]
        clients["h2load"] = [
            "h2load",
            *shape,
            "-n",
            work.requests,
            f"--connect-to=127.0.0.1:{rig.port}",
            rig.url(work.path),
        ]
    return clients


def compare(work: Work, rig: Rig, curl: Path, openssl: Path | None, runs: int) -> Row:
    """The clients take turns, so that a change in the machine's speed touches them alike."""

    def cpu_time(name: str, requests: int) -> float:
        usage = measure(commands(replace(work, requests=requests), rig, curl, openssl)[name])
        if name == "h2load" and f"{requests} 2xx" not in usage.output:
            raise SystemExit(f"h2load failed:\n{usage.output}")
        return usage.cpu

    # Thousands of handshakes would hide the requests, so a run that does little else is taken off.
    opening = work.concurrency if work.concurrency > 100 else 0
    samples: dict[str, list[float]] = {name: [] for name in commands(work, rig, curl, openssl)}
    for _ in range(runs):
        for name, costs in samples.items():
            spent = cpu_time(name, work.requests + opening) - (cpu_time(name, opening) if opening else 0)
            costs.append(spent / work.requests * 1e6)
    return Row(work, {name: statistics.median(values) for name, values in samples.items()})


HEADING = "| Work | Peer | Peer's µs | On the loop | Ordinary caller | On the loop, with libcurl's OpenSSL |\n|---|---|--:|--:|--:|--:|"


def line(row: Row) -> str:
    def cell(client: str, index: int) -> str:
        target = row.work.targets[index] if row.work.targets else None
        missed = f", over {target}×" if target and row.ratio(client) > target else ""
        return f"{row.ratio(client):.2f}×{missed}"

    same = cell("same", 0) if "same" in row.costs else ""
    cells = [row.work.title, row.work.peer, f"{row.costs[row.work.peer]:.1f}", cell("loop", 0), cell("async", 1), same]
    return f"| {' | '.join(cells)} |"
