#!/usr/bin/env python3
"""Usage: emulated_tests.py TESTS COPY

Copies the tests for `make check-arm64`, less those that cannot run under qemu. It lists each of those with its reason.
"""

import re
import shutil
import sys
from pathlib import Path

# By something that a test's source contains.
REASONS = {
    r"processExitsWith": "an exit test starts the arm64 test program, and Swift 6.2 cannot compile its captures",
    r"\.inNamespaces": "it starts the arm64 test program again, which this kernel cannot run",
    r"preloading\(|run\(failing:": "it preloads a library that is compiled for this machine",
    r"measuresMemory|\.peak\b|peakMemory\(": "it would measure qemu's memory",
    r"ConcurrencyLimit": "Swift 6.2 cannot compile an actor that is an interceptor",
    r"ulimit -f": "qemu itself writes a larger file as it starts",
    r"canSetGroup": "the setgid bit does not pass through qemu",
}
# swift-format indents a test's closing brace like its attribute. An actor is a helper of theirs.
TEST = re.compile(r"^( +)@Test\b.*?\bfunc (\w+)\(.*?^\1}\n|^private actor (\w+).*?^}\n", re.MULTILINE | re.DOTALL)


def without_unfit_tests(text: str, file: str) -> str:
    def keep(test: re.Match[str]) -> str:
        for pattern, reason in REASONS.items():
            if re.search(pattern, test[0]):
                print(f"Left out {file}/{test[2] or test[3]}: {reason}")
                return "\n" * test[0].count("\n")
        return test[0]

    return TEST.sub(keep, text)


def main(source: Path, copy: Path) -> None:
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(source, copy, symlinks=True)
    for path in sorted(copy.rglob("*.swift")):
        text = path.read_text()
        if (kept := without_unfit_tests(text, path.stem)) != text:
            path.write_text(kept)
            # So that it is compiled again only when it or the reasons have changed.
            origins = (source / path.relative_to(copy), Path(__file__))
            shutil.copystat(max(origins, key=lambda origin: origin.stat().st_mtime), path)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
