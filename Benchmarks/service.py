"""The service call, beside libcurl and Go."""

from dataclasses import replace
from pathlib import Path

from cpu import Row, Work, medians
from rig import BENCH, Rig

GET_H1 = Work("Service call, GET, HTTP/1.1, 64 at once", "libcurl", "/v1/items", "h1", 64, 30_000)
GET_H2 = Work("Service call, GET, HTTP/2, 100 at once", "libcurl", "/v1/items", "h2", 100, 30_000)
POST_H1 = Work("Service call, POST, HTTP/1.1, 64 at once", "libcurl", "/v1/orders", "h1", 64, 30_000, {"upload": 512})
POST_H2 = Work("Service call, POST, HTTP/2, 100 at once", "libcurl", "/v1/orders", "h2", 100, 30_000, {"upload": 512})
GET_SERIAL = Work("Service call, GET, HTTP/1.1, one at a time", "libcurl", "/v1/items", "h1", 1, 12_000)
WORKS = [GET_H1, GET_H2, POST_H1, POST_H2, GET_SERIAL]
JAR_WORKS = [
    replace(GET_H2, title="Empty cookie jar, GET, HTTP/2", peer="no jar", extras={"jar": "empty"}),
    replace(GET_H2, title="Cookie jar of ten, GET, HTTP/2", peer="no jar", extras={"jar": "ten"}),
]

HEADING = "| Work | DirectHTTP's µs | libcurl's µs | Over libcurl | Go over libcurl |\n|---|--:|--:|--:|--:|"
JAR_HEADING = "| Work | µs | µs without a jar | Ratio |\n|---|--:|--:|--:|"


def command(program: Path, work: Work, rig: Rig) -> list[object]:
    return [program, "mode=service", *work.arguments(rig)]


def commands(work: Work, rig: Rig, curl: Path, go: Path | None) -> dict[str, list[object]]:
    clients = {"async": command(BENCH, work, rig)}
    if work in JAR_WORKS:
        clients[work.peer] = command(BENCH, replace(work, extras={}), rig)
    else:
        clients[work.peer] = command(curl, work, rig)
        if go:
            clients["go"] = command(go, work, rig)
    return clients


def compare(work: Work, rig: Rig, curl: Path, go: Path | None, runs: int) -> Row:
    return medians(work, commands(work, rig, curl, go), rig, runs)


def line(row: Row) -> str:
    cells = [row.work.title, f"{row.costs['async']:.1f}", f"{row.costs[row.work.peer]:.1f}", row.cell("async")]
    if row.work not in JAR_WORKS:
        cells.append(row.cell("go"))
    return f"| {' | '.join(cells)} |"
