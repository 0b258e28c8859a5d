"""Runs the benchmarks and prints their results as Markdown. docs/performance.md gives the method."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import chart
import cpu
import others
import resources
import rig

RESULTS = rig.HERE / ".build"


def compare_cpu(bench: rig.Rig, options: argparse.Namespace) -> bool:
    curl = cpu.build_curl_peer(bench, options.curl_prefix)
    openssl = cpu.share_openssl(bench, options.curl_prefix)
    lines, rows = [rig.measure([curl, "requests=0"]).output, cpu.HEADING], []
    print(*lines, sep="\n")
    for work in cpu.WORKS:
        if options.only in work.title:
            rows.append(cpu.compare(work, bench, curl, openssl, options.runs))
            lines.append(cpu.line(rows[-1]))
            print(lines[-1], flush=True)
    (RESULTS / "performance.md").write_text("\n".join(lines) + "\n")
    if rows:
        (RESULTS / "performance.svg").write_text(chart.draw(rows))
    return True


def time_core() -> bool:
    print(rig.measure([rig.BENCH.with_name("core-bench")]).output, end="")
    return True


def main() -> int:
    parts: dict[str, Callable[[rig.Rig, argparse.Namespace], bool]] = {
        "cpu": compare_cpu,
        "others": lambda bench, options: others.show(bench, options.runs),
        "core": lambda bench, _: time_core(),
        "allocations": lambda bench, _: resources.allocations(bench),
        "calls": lambda bench, _: resources.system_calls(bench),
        "idle": lambda bench, _: resources.idle_connections(bench),
        "start": lambda bench, options: resources.start_up(bench, f"{options.curl_prefix or '/usr'}/bin/curl"),
        "large": lambda bench, _: resources.large_transfers(bench),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--curl-prefix", type=Path, help="where another libcurl is installed")
    parser.add_argument("--runs", type=int, default=5, help="how many runs each median is of")
    parser.add_argument("--only", default="", help="compare CPU only for work whose title holds this text")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")

    failed = []
    with rig.start() as bench:
        for name in options.parts or parts:
            if not parts[name](bench, options):
                failed.append(name)
            print()
    if failed:
        print(f"Outside their limits: {', '.join(failed)}.", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
