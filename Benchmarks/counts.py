"""What a service call costs in counts, which the machine's noise does not reach. CI holds each under a ceiling."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import service
from cpu import Work
from rig import BENCH, Rig, measure


@dataclass(frozen=True)
class Ceiling:
    """A ratchet: lower `limit` when the counts fall, and never raise it."""

    title: str
    limit: int
    # The largest count may be this far under the limit. Any further, and the limit is stale.
    slack: int


CEILINGS = (
    Ceiling("Heap allocations", 24, 3),
    Ceiling("Own instructions", 53_500, 4_000),
    Ceiling("Retains and releases", 500, 60),
)
WORKS = (service.GET_H1, service.GET_H2, service.POST_H1, service.POST_H2)
REFERENCE_COUNTING = {"swift_retain", "swift_release", "swift_retain_n", "swift_release_n"}


def allocations(work: Work, rig: Rig, counter: Mapping[str, str]) -> float:
    """The difference between a long run and a short one leaves out starting and connecting."""

    def total(calls: int) -> int:
        return int(measure(service.command(BENCH, replace(work, requests=calls), rig), counter).output)

    # Runs differ by thousands of allocations whatever their length, so fewer calls would make the count waver.
    return (total(210_000) - total(10_000)) / 200_000


def read_profile(path: Path) -> tuple[int, int]:
    """The instructions that ran in the benchmark's own binary, and the calls that count references."""
    instructions = references = 0
    is_own = is_call = False
    callee = ""
    for line in path.read_text(errors="replace").splitlines():
        key, _, value = line.partition("=")
        if key == "ob":
            is_own = Path(value).name == BENCH.name
        elif key == "cfn":
            callee = value
        elif key == "calls":
            is_call = True
            references += int(value.split()[0]) * (callee in REFERENCE_COUNTING)
        elif line[:1].isdigit():
            # The line after a call has the callee's cost, which is counted where the callee is listed.
            instructions += int(line.split()[1]) * (is_own and not is_call)
            is_call = False
    return instructions, references


def instructions_and_references(work: Work, rig: Rig) -> tuple[float, float]:
    def total(calls: int) -> tuple[int, int]:
        profile = rig.folder / "callgrind.out"
        callgrind = ["valgrind", "--quiet", "--tool=callgrind", "--compress-strings=no", "--compress-pos=no"]
        # Otherwise a function has another name at each depth of recursion.
        callgrind.append("--separate-recs=1")
        command = service.command(BENCH, replace(work, requests=calls, concurrency=8), rig)
        measure([*callgrind, f"--callgrind-out-file={profile}", *command])
        return read_profile(profile)

    long, short = total(2_400), total(400)
    return (long[0] - short[0]) / 2_000, (long[1] - short[1]) / 2_000


def check(rig: Rig) -> bool:
    counter = {**os.environ, "LD_PRELOAD": str(rig.compile("count_allocations.c", "-shared", "-fPIC"))}
    print(f"| Work | {' | '.join(ceiling.title for ceiling in CEILINGS)} |\n|---|--:|--:|--:|")
    rows = []
    for work in WORKS:
        # Rounded, since batching moves the allocations by a few tenths.
        rows.append(
            [round(count) for count in (allocations(work, rig, counter), *instructions_and_references(work, rig))]
        )
        print(
            f"| {work.title.split(', ', 1)[1].rsplit(', ', 1)[0]} | {' | '.join(f'{count:,}' for count in rows[-1])} |"
        )
    print(f"| Ceiling | {' | '.join(f'{ceiling.limit:,}' for ceiling in CEILINGS)} |", flush=True)

    holds = True
    for ceiling, largest in zip(CEILINGS, map(max, zip(*rows))):
        if not ceiling.limit - ceiling.slack <= largest <= ceiling.limit:
            holds = False
            print(f"{ceiling.title}: {'too many' if largest > ceiling.limit else 'lower the ceiling in counts.py'}.")
    return holds
