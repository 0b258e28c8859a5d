"""Lets a compiler tool import the library as `make test` has built it, so that a check needs no build of its own."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def import_flags() -> list[str]:
    built = (ROOT / ".build/debug").resolve()
    if not (built / "Modules/DirectHTTPURLSession.swiftmodule").exists():
        sys.exit("The modules are not built. Run `make test` or `swift build` first.")
    folders = [built / "Modules", *sorted(path.parent for path in ROOT.glob("Sources/*/module.modulemap"))]
    return ["-module-cache-path", str(built / "ModuleCache"), *(f"-I{folder}" for folder in folders)]
