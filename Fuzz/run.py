#!/usr/bin/env python3
"""Builds the fuzz targets, runs them and measures their coverage. See docs/contributing/fuzzing.md."""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import seeds
from seeds import Target

PACKAGE = Path(__file__).resolve().parent
SOURCES = PACKAGE.parent / "Sources"
# The command's parsers are compiled through this link, and the profile knows them only by that path.
COMMAND_SOURCES = PACKAGE / "Sources/dhttp-fuzz/Formats"
EXECUTABLE = PACKAGE / ".build/release/dhttp-fuzz"
WORK = PACKAGE.parent / ".build/fuzz"
CAPS = ["-timeout=10", "-rss_limit_mb=1024", "-malloc_limit_mb=64", "-max_len=4096"]
# Nothing here may depend on the machine's speed, or on compared values, among which are random addresses.
CI_FLAGS = ["-runs=6000", "-seed=1", "-reload=0", "-use_cmp=0", "-use_memmem=0"]


def build() -> None:
    # Optimised, which keeps overflow checks and preconditions. One build serves fuzzing and coverage.
    flags = ["-enable-testing", "-gline-tables-only", "-profile-generate", "-profile-coverage-mapping"]
    # SwiftPM passes each --sanitize as a flag of its own, and the compiler obeys only the last.
    flags += ["-sanitize=fuzzer,address", "-warnings-as-errors"]
    command = ["swift", "build", "-c", "release", "--package-path", str(PACKAGE), "--disable-build-manifest-caching"]
    command += ["--sanitize", "fuzzer", *(f for flag in flags for f in ("-Xswiftc", flag))]
    command += subprocess.check_output([PACKAGE.parent / "Scripts/full-libraries.sh"], text=True).split()
    if subprocess.run(command, stdout=sys.stderr, env=environment("build"), check=False).returncode != 0:
        sys.exit("The fuzz targets did not build.")


def environment(name: str, profile: Path = Path(os.devnull)) -> dict[str, str]:
    return os.environ | {
        "FUZZ_TARGET": name,
        "LLVM_PROFILE_FILE": str(profile),
        "SWIFT_DETERMINISTIC_HASHING": "1",
        "SWIFT_BACKTRACE": "enable=no",
        "ASAN_OPTIONS": "quarantine_size_mb=32:malloc_context_size=8:" + os.environ.get("ASAN_OPTIONS", ""),
    }


def prepare(target: Target) -> Path:
    """Writes the seeds and the dictionary out. The grown corpus is kept."""
    folder = WORK / target.name
    shutil.rmtree(folder / "seeds", ignore_errors=True)
    for name in ("seeds", "corpus", "findings"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds, 1):
        (folder / "seeds" / str(number)).write_bytes(seed)
    (folder / "words.dict").write_text(target.dictionary())
    return folder


def execute(target: Target, flags: list[str], profile: Path = Path(os.devnull)) -> int | None:
    """Runs libFuzzer over the seeds and the corpus. Returns the count of executions, or None after a finding."""
    folder = prepare(target)
    command = [str(EXECUTABLE), *CAPS, *flags, "-print_final_stats=1", f"-dict={folder}/words.dict"]
    command += [f"-artifact_prefix={folder}/findings/", str(folder / "corpus"), str(folder / "seeds")]
    with (folder / "log").open("w") as log:
        status = subprocess.run(command, env=environment(target.name, profile), stderr=log, check=False).returncode
    lines = (folder / "log").read_text(errors="replace").splitlines()
    if status != 0:
        last_progress = max((index for index, line in enumerate(lines) if "\t" in line and line[0] == "#"), default=0)
        print(f"{target.name} failed:", *(line[:300] for line in lines[last_progress:]), sep="\n", file=sys.stderr)
        return None
    if not any("inline 8-bit counters" in line for line in lines):
        sys.exit("The executable is not instrumented, so the fuzzer is blind.")
    return next(int(line.split()[-1]) for line in lines if line.startswith("stat::number_of_executed_units"))


class Totals:
    """The executions and seconds of all clean runs of one target, for as long as the executable stays the same."""

    def __init__(self, target: Target) -> None:
        self.path = WORK / target.name / "totals.json"
        self.build = hashlib.sha256(EXECUTABLE.read_bytes()).hexdigest()
        saved = json.loads(self.path.read_text()) if self.path.exists() else {}
        self.executions, self.seconds = saved.get(self.build, (0, 0.0))

    def add(self, executions: int, seconds: float) -> None:
        self.path.write_text(json.dumps({self.build: (self.executions + executions, self.seconds + seconds)}))


def fuzz(target: Target, flags: list[str]) -> str | None:
    started = time.monotonic()
    executions = execute(target, flags)
    elapsed = time.monotonic() - started
    if executions is None:
        return None
    Totals(target).add(executions, elapsed)
    return f"| `{target.name}` | {executions:,} | {elapsed:.0f} |"


def llvm(tool: str, *arguments: object) -> str:
    """Runs the toolchain's own copy, since the format of profiles changes between versions."""
    beside_swift = Path(shutil.which("swift") or "").resolve().parent / tool
    command = [str(beside_swift) if beside_swift.exists() else tool, *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def covered_files(target: Target) -> list[Path]:
    files = []
    for pattern in target.covers:
        matches = sorted(COMMAND_SOURCES.glob(f"{pattern}.swift")) or sorted(SOURCES.glob(f"**/{pattern}.swift"))
        files += matches or sys.exit(f"No source file matches {pattern}.")
    return files


def coverage(target: Target) -> str | None:
    folder = WORK / target.name
    raw, profile = folder / "coverage.profraw", folder / "coverage.profdata"
    if execute(target, ["-runs=0"], profile=raw) is None:
        return None
    files = covered_files(target)
    llvm("llvm-profdata", "merge", raw, "-o", profile)
    listing = llvm("llvm-cov", "show", EXECUTABLE, f"-instr-profile={profile}", "-show-instantiations=false", *files)
    (folder / "coverage.txt").write_text(listing)
    # The listing counts each line once. llvm-cov's own summary counts it again for each closure on it.
    counts = [count for line in listing.splitlines() if "|" in line and (count := line.split("|")[1].strip())]
    reached = sum(count != "0" for count in counts)
    totals = Totals(target)
    return (
        f"| `{target.name}` | {totals.executions:,} | {totals.seconds:.0f} "
        f"| {reached} of {len(counts)} | {reached / len(counts):.1%} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["build", "fuzz", "coverage", "ci", "reproduce"])
    parser.add_argument("targets", nargs="*", help=f"some of {', '.join(seeds.names())} (default: all)")
    parser.add_argument("--seconds", type=int, default=60, help="how long to fuzz each target (default: 60)")
    parser.add_argument("--jobs", type=int, default=1, help="how many targets run at once (default: 1)")
    parser.add_argument("--input", type=Path, help="the finding to reproduce")
    parser.add_argument("--no-build", action="store_true", help="use the executable as it is")
    options = parser.parse_intermixed_args()
    if unknown := set(options.targets) - set(seeds.names()):
        parser.error(f"there is no target {', '.join(sorted(unknown))}")
    if min(options.seconds, options.jobs) < 1:
        parser.error("--seconds and --jobs must be at least 1")
    if options.action == "reproduce" and (len(options.targets) != 1 or options.input is None):
        parser.error("reproduce takes one target and --input")

    # Every run checks the patterns, so that CI notices a renamed file.
    for name in seeds.names():
        covered_files(seeds.read(name))
    if not options.no_build:
        build()
    if options.action == "build":
        return
    if options.action == "reproduce":
        os.execve(EXECUTABLE, [str(EXECUTABLE), *CAPS, str(options.input)], environment(options.targets[0]))

    def row(name: str) -> str | None:
        if options.action == "coverage":
            return coverage(seeds.read(name))
        timed = [f"-max_total_time={options.seconds}", "-entropic_scale_per_exec_time=1"]
        return fuzz(seeds.read(name), CI_FLAGS if options.action == "ci" else timed)

    names = options.targets or seeds.names()
    columns = ["Executions", "Seconds"] + (["Lines reached", "Coverage"] if options.action == "coverage" else [])
    print(f"| Target | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}", flush=True)
    failed = []
    with ThreadPoolExecutor(options.jobs) as pool:
        for name, result in zip(names, pool.map(row, names), strict=True):
            print(result or f"| `{name}` | failed |", flush=True)
            failed += [] if result else [name]
    if failed:
        sys.exit(f"Findings in {', '.join(failed)}. Their inputs and logs are under {WORK}.")


if __name__ == "__main__":
    main()
