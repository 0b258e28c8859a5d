#!/usr/bin/env python3
"""Builds the API reference with DocC from the modules that are already built, and fails on any warning."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from built_modules import ROOT, import_flags

OUTPUT = ROOT / ".build/reference"
# Each product, with the internal modules whose public types it exports as its own.
PRODUCTS: dict[str, list[str]] = {
    "DirectHTTP": ["DirectHTTPCore", "DirectHTTPTransport"],
    "DirectHTTPResolvers": [],
    "DirectHTTPURLSession": [],
}


def run(*command: str | Path) -> None:
    if subprocess.run(command, check=False).returncode != 0:
        sys.exit(f"The reference was not built: {command[0]} failed.")


def build(product: str, target: str) -> Path:
    graphs, archive = OUTPUT / "symbols" / product, OUTPUT / f"{product}.doccarchive"
    graphs.mkdir(parents=True)
    flags = ["-module-name", product, "-target", target, "-skip-synthesized-members", "-skip-inherited-docs"]
    if PRODUCTS[product]:
        flags.append(f"-experimental-allowed-reexported-modules={','.join(PRODUCTS[product])}")
    run("swift-symbolgraph-extract", *flags, *import_flags(), "-emit-extension-block-symbols", "-output-dir", graphs)
    catalogue = ROOT / "Sources" / product / f"{product}.docc"
    run("docc", "convert", catalogue, "--additional-symbol-graph-dir", graphs, "--warnings-as-errors", "-o", archive)
    return archive


def main() -> None:
    target = json.loads(subprocess.check_output(["swiftc", "-print-target-info"]))["target"]["triple"]
    shutil.rmtree(OUTPUT, ignore_errors=True)
    archives = [build(product, target) for product in PRODUCTS]
    site = OUTPUT / "site"
    run("docc", "merge", *archives, "--synthesized-landing-page-name", "DirectHTTP", "-o", site)
    print("To read the reference at http://127.0.0.1:8000/documentation/directhttp, run:")
    print(f"python3 -m http.server --bind 127.0.0.1 --directory {site}")


if __name__ == "__main__":
    main()
