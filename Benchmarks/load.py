"""`dhttp load` beside h2load."""

from cpu import Row, Work, h2load_command, medians
from rig import DHTTP, Rig

WORKS = [
    Work("dhttp load, HTTP/1.1, 1 KiB, 64 connections", "h2load", "/1k", "h1", 64, 120_000),
    Work("dhttp load, HTTP/2, 1 KiB, 100 streams", "h2load", "/1k", "h2", 100, 120_000),
    Work("dhttp load with rows and a body check, HTTP/1.1", "h2load", "/v1/receipt", "h1", 64, 120_000),
    Work("dhttp load with rows and a body check, HTTP/2", "h2load", "/v1/receipt", "h2", 100, 120_000),
]

HEADING = "| Work | dhttp's µs | h2load's µs | Ratio |\n|---|--:|--:|--:|"


def commands(work: Work, rig: Rig) -> dict[str, list[object]]:
    is_http1 = work.protocol == "h1"
    shape = ["--http1.1", "-c", work.concurrency] if is_http1 else ["--http2", "-c", 1, "-m", work.concurrency]
    route = ["--ip", "127.0.0.1", "--cacert", rig.folder / "ca.pem"]
    report = ["--silent", "--format", "json"]
    url = rig.url(work.path)
    if "rows" in work.title:
        (rig.folder / "rows.csv").write_text("id,name\n" + "".join(f"{row},user {row}\n" for row in range(1000)))
        url += "?id={{id}}"
        shape += ["--rows", rig.folder / "rows.csv", "-H", "X-User: {{name}}", "--expect-body", '"id": 9,']
    return {
        "dhttp": [DHTTP, "load", url, "-n", work.requests, *shape, *route, *report],
        "h2load": h2load_command(work, rig),
    }


def compare(work: Work, rig: Rig, runs: int) -> Row:
    return medians(work, commands(work, rig), rig, runs)


def line(row: Row) -> str:
    return f"| {row.work.title} | {row.costs['dhttp']:.1f} | {row.costs['h2load']:.1f} | {row.cell('dhttp')} |"
