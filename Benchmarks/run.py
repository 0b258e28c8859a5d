"""Runs the benchmarks and prints their results as Markdown. docs/performance.md gives the method."""

import argparse
import shlex
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import chart
import counts
import cpu
import distance
import full
import hedging
import load
import others
import resources
import rig
import service
import websocket

RESULTS = rig.HERE / ".build"
SERVE_SECONDS = 3600


class Comparisons:
    """The parts that compare CPU. Their rows gather in one table file and one chart."""

    def __init__(self, bench: rig.Rig, options: argparse.Namespace) -> None:
        self.bench = bench
        self.prefix: Path | None = options.curl_prefix
        self.peer: Path | None = options.peer
        self.runs: int = options.runs
        self.only: str = options.only
        self.lines: list[str] = []
        self.rows: list[cpu.Row] = []

    def service_calls(self) -> bool:
        peers = self.service_peers()
        for heading, works in ((service.heading(peers), service.WORKS), (service.JAR_HEADING, service.JAR_WORKS)):
            self.table(
                heading,
                works,
                lambda work: service.compare(work, self.bench, peers, self.runs),
                lambda row: service.line(row, peers),
            )
        return True

    def load_command(self) -> bool:
        self.table(load.HEADING, load.WORKS, lambda work: load.compare(work, self.bench, self.runs), load.line)
        return True

    def repeated_requests(self) -> bool:
        curl = self.curl()
        openssl = cpu.share_openssl(self.bench, self.prefix)
        self.table(
            cpu.HEADING, cpu.WORKS, lambda work: cpu.compare(work, self.bench, curl, openssl, self.runs), cpu.line
        )
        return True

    def serve(self) -> bool:
        """Prints each row's command lines and keeps nginx running, for a profiler."""
        peers = self.service_peers()
        rows = [(work, service.commands(work, self.bench, peers)) for work in service.WORKS + service.JAR_WORKS]
        rows += [(work, load.commands(work, self.bench)) for work in load.WORKS]
        rows += [(work, cpu.commands(work, self.bench, peers["libcurl"], None)) for work in cpu.WORKS]
        for work, clients in rows:
            if self.only in work.title:
                print(f"# {work.title}", *(shlex.join(rig.pinned(command)) for command in clients.values()), sep="\n")
        print("# nginx runs for an hour, or until this process is interrupted or terminated.", flush=True)
        with suppress(KeyboardInterrupt):
            time.sleep(SERVE_SECONDS)
        return True

    def service_peers(self) -> dict[str, Path]:
        peers = {"libcurl": self.curl(), "floor": self.bench.compile("Peers/floor.c", "-lssl", "-lcrypto", "-lisal")}
        if go := cpu.build_go_peer(self.bench, self.prefix):
            peers["Go"] = go
        if self.peer:
            peers[self.peer.name] = self.peer.resolve()
        return peers

    def curl(self) -> Path:
        program = cpu.build_curl_peer(self.bench, self.prefix)
        self.show(rig.measure([program, "requests=0"]).output)
        return program

    def table(
        self,
        heading: str,
        works: Sequence[cpu.Work],
        compare: Callable[[cpu.Work], cpu.Row],
        line: Callable[[cpu.Row], str],
    ) -> None:
        chosen = [work for work in works if self.only in work.title]
        if not chosen:
            return
        self.show(heading)
        for work in chosen:
            self.rows.append(compare(work))
            self.show(line(self.rows[-1]))
        self.show("")
        (RESULTS / "performance.md").write_text("\n".join(self.lines))
        (RESULTS / "performance.svg").write_text(chart.draw(self.rows))

    def show(self, line: str) -> None:
        self.lines.append(line)
        print(line, flush=True)


def time_core() -> bool:
    print(rig.measure([rig.BENCH.with_name("core-bench")]).output, end="")
    return True


def main() -> int:
    parts: dict[str, Callable[[], bool]] = {
        "service": lambda: comparisons.service_calls(),
        "latency": lambda: service.show_latency(bench, comparisons.curl(), options.runs),
        "loops": lambda: service.show_throughput(bench, options.runs),
        "load": lambda: comparisons.load_command(),
        "cpu": lambda: comparisons.repeated_requests(),
        "others": lambda: others.show(bench, options.curl_prefix, options.runs),
        "core": time_core,
        "counts": lambda: counts.check(bench),
        "calls": lambda: resources.system_calls(bench),
        "idle": lambda: resources.idle_connections(bench),
        "waiting": lambda: resources.waiting_calls(bench),
        "start": lambda: resources.start_up(bench, curl),
        "large": lambda: resources.large_transfers(bench),
        "distance": lambda: distance.download(bench, curl, options.runs),
        "stalled": lambda: resources.stalled_streams(bench),
        "hedging": hedging.compare,
        "websocket": lambda: websocket.compare(bench, options.runs),
        "http3": lambda: full.compare_http3(bench, options.runs),
        "ech": lambda: full.compare_ech(bench, options.runs),
        "serve": lambda: comparisons.serve(),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all but serve")
    parser.add_argument("--curl-prefix", type=Path, help="where another libcurl, and perhaps Go, is installed")
    parser.add_argument(
        "--peer", type=Path, help="a further program for the service call, with direct-bench's arguments"
    )
    parser.add_argument("--runs", type=int, default=5, help="how many runs each median is of")
    parser.add_argument("--only", default="", help="compare CPU only for work whose title holds this text")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")

    curl = f"{options.curl_prefix}/bin/curl" if options.curl_prefix else resources.SYSTEM_CURL
    # Unwinding stops nginx and removes its folder.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    failed = []
    with rig.start() as bench:
        comparisons = Comparisons(bench, options)
        for name in options.parts or [name for name in parts if name != "serve"]:
            if not parts[name]():
                failed.append(name)
            print()
    if failed:
        print(f"Outside their limits: {', '.join(failed)}.", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
