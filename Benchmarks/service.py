"""The service call, beside libcurl, Go, a bare C loop and any further peer."""

import statistics
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from cpu import Row, Work, medians
from rig import BENCH, Rig, measure, median_ratio

GET_H1 = Work("Service call, GET, HTTP/1.1, 64 at once", "libcurl", "/v1/items", "h1", 64, 30_000)
GET_H2 = Work("Service call, GET, HTTP/2, 100 at once", "libcurl", "/v1/items", "h2", 100, 30_000)
POST_H1 = Work("Service call, POST, HTTP/1.1, 64 at once", "libcurl", "/v1/orders", "h1", 64, 30_000, {"upload": 512})
POST_H2 = Work("Service call, POST, HTTP/2, 100 at once", "libcurl", "/v1/orders", "h2", 100, 30_000, {"upload": 512})
GET_SERIAL = Work("Service call, GET, HTTP/1.1, one at a time", "libcurl", "/v1/items", "h1", 1, 12_000)
WORKS = [
    replace(work, title=f"{work.title}, {'free' if is_free else 'pinned'}", is_free=is_free)
    for work in (GET_H1, GET_H2, POST_H1, POST_H2, GET_SERIAL)
    for is_free in (False, True)
]
JAR_WORKS = [
    replace(GET_H2, title="Empty cookie jar, GET, HTTP/2", peer="no jar", extras={"jar": "empty"}),
    replace(GET_H2, title="Cookie jar of ten, GET, HTTP/2", peer="no jar", extras={"jar": "ten"}),
]

STEADY = replace(GET_SERIAL, requests=4_000, extras={"rate": 2_000})

JAR_HEADING = "| Work | µs | µs without a jar | Ratio |\n|---|--:|--:|--:|"


def heading(peers: Mapping[str, Path]) -> str:
    others = [name for name in peers if name != "libcurl"]
    return f"| Work | Our µs | libcurl's µs | DirectHTTP | {' | '.join(others)} |\n|---|{'--:|' * (3 + len(others))}"


def command(program: Path, work: Work, rig: Rig) -> list[object]:
    return [program, "mode=service", *work.arguments(rig)]


def commands(work: Work, rig: Rig, peers: Mapping[str, Path]) -> dict[str, list[object]]:
    clients = {"async": command(BENCH, work, rig)}
    if work in JAR_WORKS:
        return clients | {work.peer: command(BENCH, replace(work, extras={}), rig)}
    speaking = {name: program for name, program in peers.items() if name != "floor" or work.protocol == "h1"}
    return clients | {name: command(program, work, rig) for name, program in speaking.items()}


def compare(work: Work, rig: Rig, peers: Mapping[str, Path], runs: int) -> Row:
    return medians(work, commands(work, rig, peers), rig, runs)


def line(row: Row, peers: Mapping[str, Path]) -> str:
    cells = [row.work.title, f"{row.costs['async']:.1f}", f"{row.costs[row.work.peer]:.1f}", row.cell("async")]
    if row.work not in JAR_WORKS:
        cells += [row.cell(name) for name in peers if name != "libcurl"]
    return f"| {' | '.join(cells)} |"


def show_latency(rig: Rig, curl: Path, runs: int) -> bool:
    def percentiles(program: Path, is_free: bool) -> tuple[int, int]:
        times = sorted(map(int, measure(command(program, STEADY, rig), is_free=is_free).output.split()))
        return times[len(times) // 2], times[len(times) * 99 // 100]

    print("| At 2,000 calls a second | Our p50, µs | Our p99 | libcurl's p50 | libcurl's p99 |\n|---|--:|--:|--:|--:|")
    for is_free in (False, True):
        rounds = [percentiles(BENCH, is_free) + percentiles(curl, is_free) for _ in range(runs)]
        cells = [f"{statistics.median(column):.0f}" for column in zip(*rounds)]
        print(f"| {'Free' if is_free else 'Pinned'} | {' | '.join(cells)} |")
    return True


def show_throughput(rig: Rig, runs: int) -> bool:
    def rate(work: Work, loops: int) -> float:
        return work.requests / measure([*command(BENCH, work, rig), f"loops={loops}"], is_free=True).wall

    print("| Calls a second, free | One loop | Two loops | Ratio |\n|---|--:|--:|--:|")
    for work in (GET_H1, GET_H2):
        one, two = zip(*((rate(work, 1), rate(work, 2)) for _ in range(runs)))
        cells = [f"{statistics.median(one):,.0f}", f"{statistics.median(two):,.0f}", f"{median_ratio(two, one):.2f}×"]
        print(f"| {work.title} | {' | '.join(cells)} |")
    return True
