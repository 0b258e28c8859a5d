"""Runs the benchmarks and prints their results as Markdown. docs/performance.md gives the method."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import cpu
import resources
import rig


def compare_cpu(bench: rig.Rig, options: argparse.Namespace) -> bool:
    curl = cpu.build_curl_peer(bench, options.curl_prefix)
    print(rig.measure([curl, "requests=0"]).output)
    print(cpu.HEADING)
    for work in cpu.WORKS:
        if options.only in work.title:
            print(cpu.line(cpu.compare(work, bench, curl, options.runs)), flush=True)
    return True


def main() -> int:
    parts: dict[str, Callable[[rig.Rig, argparse.Namespace], bool]] = {
        "cpu": compare_cpu,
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
