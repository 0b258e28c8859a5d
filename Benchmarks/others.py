"""Other clients on small responses, where they are installed."""

import os
import re
import shutil
import statistics
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cpu import build_go_peer
from rig import BENCH, HERE, Rig, measure


def show(rig: Rig, prefix: Path | None, runs: int) -> bool:
    def arguments(requests: int, **values: object) -> list[str]:
        return rig.arguments("/1k", protocol="h1", concurrency=64, requests=requests, **values)

    def cost(program: object, requests: int, **values: object) -> float:
        return measure([program, *arguments(requests, **values)], {"PATH": os.environ["PATH"]}).cpu / requests

    def wrk() -> float:
        usage = measure(["wrk", "-t1", "-c64", "-d2s", f"https://127.0.0.1:{rig.port}/1k"])
        return usage.cpu / int(re.findall(r"(\d+) requests in", usage.output)[0])

    clients: dict[str, Callable[[], float]] = {"DirectHTTP, on the loop": partial(cost, BENCH, 80_000, caller="loop")}
    if shutil.which("wrk"):
        clients["wrk, which verifies nothing"] = wrk
    if go := build_go_peer(rig, prefix):
        clients["Go's net/http"] = partial(cost, go, 50_000)
    subprocess.run(["swiftc", "-O", "-o", rig.folder / "foundation", HERE / "Peers/URLSession.swift"], check=True)
    # Its API takes no root on Linux, so it gets the easier work.
    cleartext = f"http://localhost:{rig.cleartext_port}/1k"
    clients["URLSession, without TLS"] = partial(cost, rig.folder / "foundation", 3_000, url=cleartext)

    samples = [[run() for run in clients.values()] for _ in range(runs)]
    print("| HTTP/1.1, 1 KiB, 64 connections | µs |\n|---|--:|")
    for name, costs in zip(clients, zip(*samples)):
        print(f"| {name} | {statistics.median(costs) * 1e6:.1f} |")
    return True
