#!/usr/bin/env python3
"""Usage: check-compiles.py [macos] [ios] [musl]

Compiles the sources with all traits for systems that this machine cannot run. For Apple's it also checks that every C
symbol exists there. Nothing is linked or run.
"""

import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scratch_sdk import HOST_RESOURCES, TARGETS, ScratchSDK

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / ".build/scratch-sdks"
ZIG = "ziglang==0.17.1"
MANIFEST = (ROOT / "Package.swift").read_text()
# Each imports only those before it.
LIBRARIES = ["DirectHTTPFoundation", "DirectHTTPCore", "DirectHTTPTransport", "DirectHTTP", "DirectHTTPResolvers"]
MODULES = {
    "macos": [*LIBRARIES, "DirectHTTPURLSession", "dhttp"],
    "ios": [*LIBRARIES, "DirectHTTPURLSession"],
    "musl": [*LIBRARIES, "dhttp"],
}
MAY_IMPORT_LIBC = ("Sources/DirectHTTPTransport/System/", "Sources/DirectHTTPCore/Libc.swift")
# The headers and the symbols of these libraries are the same on every system, so Linux's serve.
HEADERS = ["openssl", "nghttp2", "nghttp3", "ngtcp2", "brotli", "isa-l"]
HEADERS += ["zlib.h", "zconf.h", "zstd.h", "zstd_errors.h", "idn2.h", "libpsl.h", "csv.h"]
PREFIXES = [ROOT / ".build/full-libraries", Path("/usr")]
# Package.swift links libiconv, which is no part of libSystem.
ICONV = {"iconv", "iconv_open", "iconv_close"}


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def check_imports() -> bool:
    is_clean = True
    for path in sorted(ROOT.glob("Sources/**/*.swift")):
        name = str(path.relative_to(ROOT))
        found = re.search(r"\bimport (Glibc|Musl|Darwin|CDirectSystem)\b", path.read_text())
        if found and not name.startswith(MAY_IMPORT_LIBC):
            print(f"{name} imports {found[1]}. Put what it needs into {MAY_IMPORT_LIBC[0]}.", file=sys.stderr)
            is_clean = False
    return is_clean


def install_libc_headers() -> Path:
    folder = WORK / ZIG.replace("==", "-")
    if not folder.exists():
        output(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", folder, ZIG)
    return folder / "ziglang/lib/libc"


def link_library_headers() -> Path:
    folder = WORK / "include"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name in HEADERS:
        (folder / name).symlink_to(next(path for prefix in PREFIXES if (path := prefix / "include" / name).exists()))
    return folder


def library_symbols() -> set[str]:
    maps = "".join(path.read_text() for path in ROOT.glob("Sources/*/module.modulemap"))
    symbols = set()
    for name in re.findall(r'link "(\w+)"', maps):
        own = [path for suffix in ("so", "a") if (path := PREFIXES[0] / f"lib/lib{name}.{suffix}").exists()]
        library = str(own[0]) if own else output("cc", f"-print-file-name=lib{name}.so").strip()
        listing = output("llvm-nm", "--quiet", "-gUj", *(["-D"] if library.endswith(".so") else []), library)
        symbols |= {symbol.split("@")[0] for symbol in listing.split()}
    return symbols


def compile_modules(sdk: ScratchSDK, headers: Path) -> list[Path]:
    products = sdk.folder / "products"
    shutil.rmtree(products, ignore_errors=True)
    products.mkdir()
    # Swift hides the warnings of a system module, among them those about availability.
    shim = ROOT / "Sources/CDirectSystem/shim.h"
    output("clang", "-target", sdk.target.triple, f"--sysroot={sdk.root}", "-Werror", "-fsyntax-only", shim)
    flags = [*sdk.flags, "-disable-objc-interop", "-swift-version", "6", "-package-name", "swift_direct_http"]
    flags += ["-parse-as-library", "-warnings-as-errors", "-I", str(products), "-Xcc", f"-I{headers}"]
    flags += ["-plugin-path", str(HOST_RESOURCES / "host/plugins")]
    flags += [f"-I{path.parent}" for path in ROOT.glob("Sources/*/module.modulemap")]
    flags += [f"-D{trait}" for trait in re.findall(r'\.trait\(name: "(\w+)"', MANIFEST)]
    for feature in re.findall(r'\.enableUpcomingFeature\("(\w+)"', MANIFEST):
        flags += ["-enable-upcoming-feature", feature]
    for module in MODULES[sdk.target.name]:
        sources = sorted(ROOT.glob(f"Sources/{module}/**/*.swift"))
        results = ["-o", f"{products}/{module}.o", "-emit-module-path", f"{products}/{module}.swiftmodule"]
        output("swift-frontend", "-c", "-module-name", module, *results, *flags, *sources)
    return sorted(products.glob("*.o"))


def missing_symbols(objects: list[Path], libc: Path) -> set[str]:
    def symbols(flags: str) -> set[str]:
        return {name[1:] for name in output("llvm-nm", flags, *objects).split() if name.startswith("_")}

    system = set(re.findall(r"\b_([\w$]+)", (libc / "darwin/libSystem.tbd").read_text()))
    # A weak symbol is tested for before it is used.
    used = {name for name in symbols("-ujW") if not re.match(r"\$s|_?swift", name)}
    return used - symbols("-gUj") - system - ICONV - library_symbols()


def check(sdk: ScratchSDK, headers: Path, libc: Path) -> bool:
    sdk.make(libc)
    try:
        objects = compile_modules(sdk, headers)
    except subprocess.CalledProcessError:
        print(f"{sdk.target.triple}: does not compile", file=sys.stderr)
        return False
    if "apple" in sdk.target.triple and (missing := missing_symbols(objects, libc)):
        print(f"{sdk.target.triple} lacks {', '.join(sorted(missing))}", file=sys.stderr)
        return False
    print(f"{sdk.target.triple}: compiled {', '.join(path.stem for path in objects)}")
    return True


def main(names: list[str]) -> None:
    if not names or not set(names) <= set(MODULES):
        sys.exit(__doc__)
    output(ROOT / "Scripts/full-libraries.sh")
    libc = install_libc_headers()
    headers = link_library_headers()
    sdks = [ScratchSDK(target, WORK / target.name) for target in TARGETS if target.name in names]
    with ThreadPoolExecutor() as pool:
        results = [check_imports(), *pool.map(lambda sdk: check(sdk, headers, libc), sdks)]
    sys.exit(not all(results))


if __name__ == "__main__":
    main(sys.argv[1:])
