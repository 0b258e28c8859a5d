#!/usr/bin/env python3
"""Runs the manual's `console` blocks against the demo's servers, with the `dhttp` that `make test` has built.

Each line that a block shows must begin a line of the command's output, in order. A `…` stands for text or lines
that are left out. Figures vary between runs, so any number may stand for another, except in addresses
and in a line that is only a number. A command that fails must be followed by `echo $?`.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from built_modules import ROOT

BLOCK = re.compile(r"^```console\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
FIGURE = re.compile(r"(?<![\w.])\d+(?:[.,]\d+)?(?![\w.]*\w)(?: (?:µs|ms|s)\b)?")
END = re.compile(r"<<exit (\d+)>>\n")


@dataclass
class Step:
    page: Path
    command: str
    shown: list[str]


def steps(page: Path) -> list[Step]:
    blocks = BLOCK.findall(page.read_text())
    return [Step(page, command, shown.splitlines()) for block in blocks for command, shown in COMMAND.findall(block)]


def without_figures(line: str) -> str:
    return line if line.isdigit() else " ".join(FIGURE.sub("N", line).split())


def first_missing(shown: list[str], output: str) -> str | None:
    remaining = map(without_figures, output.splitlines())
    for line in shown:
        pattern = ".*".join(map(re.escape, without_figures(line).split("…"))) + r"(\W.*)?"
        if line not in ("", "…") and not any(re.fullmatch(pattern, actual) for actual in remaining):
            return line
    return None


def run(walk: list[Step]) -> list[tuple[str, int]]:
    """One shell runs all the steps, as a reader's does. The subshell hands each exit status on to the next step."""
    script = "exec 2>&1\n"
    for step in walk:
        script += f'{step.command.replace(":8443", ":$DEMO_PORT")}\ncode=$?; echo "<<exit $code>>"; (exit $code)\n'
    environment = {"DHTTP_FOLDER": str(ROOT / ".build/debug"), **os.environ}
    command = [str(ROOT / "Scripts/demo.sh"), "--shell", "-c", script + "true"]
    parts = END.split(subprocess.check_output(command, env=environment, text=True, timeout=120))
    return list(zip(parts[0:-1:2], map(int, parts[1::2]), strict=True))


def main() -> None:
    walk = [step for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] for step in steps(page)]
    if not walk:
        sys.exit("No console block was found.")
    following = [step.command for step in walk[1:]] + [""]
    faults = []
    for step, after, (output, status) in zip(walk, following, run(walk), strict=True):
        place = f"{step.page.relative_to(ROOT)}: $ {step.command}\n{output}"
        if line := first_missing(step.shown, output):
            faults.append(f"{place}The page shows a line that is not in this output:\n{line}\n")
        elif status != 0 and after != "echo $?":
            faults.append(f"{place}It exited with {status}, which the page does not show.\n")
    if faults:
        sys.exit("\n".join(faults))
    print(f"All {len(walk)} commands print what the manual shows.")


if __name__ == "__main__":
    main()
