"""What DirectHTTP uses besides CPU: memory, system calls and time to start."""

import os
import re
import statistics
import subprocess
import time
from pathlib import Path

from rig import BENCH, DHTTP, Rig, measure, median_ratio, pinned

SYSTEM_CURL = "/usr/bin/curl"
IDLE_CONNECTION_KIB = 24
WAITING_CALL_KIB = 8
LARGEST_RESIDENT_MIB = 64
STALLED_RESIDENT_MIB = 128


def keep_alive(rig: Rig, requests: int) -> list[object]:
    return [BENCH, *rig.arguments("/1k", protocol="h1", concurrency=64, requests=requests, caller="loop")]


def system_calls(rig: Rig) -> bool:
    def total(requests: int) -> int:
        measure(["strace", "-f", "-c", "-o", rig.folder / "calls", *keep_alive(rig, requests)])
        return int((rig.folder / "calls").read_text().splitlines()[-1].split()[3])

    count = (total(25_600) - total(6_400)) / 19_200
    print(f"System calls per request on HTTP/1.1 at 64 connections, under strace: {count:.2f}.")
    return count <= 2.2


def status_kib(process: int, field: str) -> int:
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) if found else 0


def large_transfers(rig: Rig) -> bool:
    print("| 4 GiB | Peak resident MiB | With a slow consumer |\n|---|--:|--:|")
    peaks = []
    for protocol, title in (("h1", "HTTP/1.1"), ("h2", "HTTP/2")):
        download = [rig.arguments("/4g", slow=slow) for slow in (0, 1)]
        upload = [rig.arguments(path, file=rig.folder / "4g") for path in ("/sink", "/sink/slow")]
        for direction, variants in (("down", download), ("up", upload)):
            for arguments in variants:
                report = rig.folder / "peak"
                measure(["time", "-f", "%M", "-o", report, BENCH, "mode=transfer", f"protocol={protocol}", *arguments])
                peaks.append(int(report.read_text()) / 1024)
            print(f"| {title} {direction} | {peaks[-2]:.0f} | {peaks[-1]:.0f} |", flush=True)
    return max(peaks) < LARGEST_RESIDENT_MIB


def idle_connections(rig: Rig) -> bool:
    def hold(count: int) -> tuple[int, int, int]:
        command = pinned([BENCH, *rig.arguments("/1k", mode="idle", protocol="h1", concurrency=count)])
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
            assert client.stdout and client.stdout.readline() == b"idle\n"

            def cpu_nanoseconds() -> int:
                return sum(
                    int(file.read_text().split()[0]) for file in Path(f"/proc/{client.pid}/task").glob("*/schedstat")
                )

            time.sleep(0.5)
            before = cpu_nanoseconds()
            time.sleep(3)
            return (
                len(os.listdir(f"/proc/{client.pid}/fd")),
                status_kib(client.pid, "VmRSS"),
                cpu_nanoseconds() - before,
            )

    (few, few_kib, _), (many, many_kib, cpu) = hold(100), hold(10_100)
    each = (many_kib - few_kib) / (many - few)
    print(
        f"{many - few:,} idle TLS connections: {each:.1f} KiB resident each, {max(0, cpu) / 1e6:.1f} ms of CPU in 3 s."
    )
    return each < IDLE_CONNECTION_KIB


def waiting_calls(rig: Rig) -> bool:
    def resident_kib(count: int) -> int:
        command = pinned([BENCH, *rig.arguments("/4g", mode="waiting", protocol="h1", requests=count)])
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
            assert client.stdout and client.stdout.readline() == b"waiting\n"
            return status_kib(client.pid, "VmRSS")

    each = (resident_kib(100_100) - resident_kib(100)) / 100_000
    print(f"100,000 calls that wait for a connection: {each:.1f} KiB resident each, with the caller's task.")
    return each < WAITING_CALL_KIB


def start_up(rig: Rig, curl: str) -> bool:
    flags = [
        "-s",
        "-o",
        "/dev/null",
        "--noproxy",
        "*",
        "--cacert",
        rig.folder / "ca.pem",
        "--connect-to",
        "::127.0.0.1:",
    ]
    curls = list(dict.fromkeys([SYSTEM_CURL, curl]))
    rounds = [[measure([program, *flags, rig.url("/1k")]).wall for program in (DHTTP, *curls)] for _ in range(40)]
    ours, *theirs = zip(*rounds)
    ratios = {name: median_ratio(ours, times) for name, times in zip(curls, theirs)}
    multiples = " and ".join(f"{ratio:.2f}× {name}" for name, ratio in ratios.items())
    print(f"One HTTPS request from start to exit: dhttp {statistics.median(ours) * 1000:.1f} ms, {multiples}.")
    # OpenSSL does about half of the work, and only the system's curl has the same one as dhttp.
    return ratios[SYSTEM_CURL] <= 1.2


def stalled_streams(rig: Rig) -> bool:
    """Readers that stall at once, and readers whose windows have first had the chance to grow."""
    peaks = []
    for start in (0, 8 << 20):
        arguments = rig.arguments("/4g", mode="stalled", protocol="h2", concurrency=200, read=start)
        measure(["time", "-f", "%M", "-o", rig.folder / "peak", BENCH, *arguments])
        peaks.append(int((rig.folder / "peak").read_text()) / 1024)
    print(f"200 stalled HTTP/2 streams: {peaks[0]:.0f} MiB resident, or {peaks[1]:.0f} if each first read 8 MiB.")
    return max(peaks) < STALLED_RESIDENT_MIB
