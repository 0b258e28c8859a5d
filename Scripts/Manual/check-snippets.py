#!/usr/bin/env python3
"""Compiles the Swift in the manual, and the examples in the library's doc comments, as a user's code. None is run.

Name Markdown or Swift files to check only those.
"""

import re
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from built_modules import ROOT, import_flags

# What a snippet may use without declaring it.
PREAMBLE = """
import DirectHTTP
import Foundation

struct Item: Codable {}
func given<Value>() -> Value { fatalError() }

nonisolated(unsafe) var configuration = DirectClient.Configuration(), policy = TrustPolicy()
nonisolated(unsafe) var request: DirectRequest = given()
let client = DirectClient(), myConfiguration = DirectClient.Configuration(), item = Item()
let response: DirectResponse = given(), requests: [DirectRequest] = [], address: IPAddress = given()
let secret = "", token = "", password = "", url: URL = given(), file: FileHandle = given()

func consume(_ chunk: [UInt8]) {}
func show(_ completed: Int, _ total: Int?) {}
func sign(_ url: DirectURL, _ headers: HeaderFields, _ body: [UInt8]) -> String { "" }
func currentTrace() -> String { "" }
func refreshToken() async throws -> String { "" }
func isBlocked(_ chain: [PeerCertificate]) async -> Bool { false }
"""
FENCED = re.compile(r"^[ >]*```swift[ \t]*\n(.*?)^[ >]*```", re.MULTILINE | re.DOTALL | re.IGNORECASE)
INDENTED = re.compile(r"^ *///\n( *///     .*\n(?: *///(?:     .*)?\n)*)", re.MULTILINE)
USUAL_IMPORTS = ["DirectHTTPResolvers", "DirectHTTPURLSession", "Foundation", "FoundationNetworking"]
IMPORT = re.compile(r"^import .*$", re.MULTILINE)
MANIFEST_PART = re.compile(r"^\.(package|product)\(.*?\)(?=,?\s*(?://[^\n]*\s*)*(?:^\.|\Z))", re.MULTILINE | re.DOTALL)


@dataclass
class Snippet:
    path: Path
    line: int
    text: str

    @property
    def is_manifest(self) -> bool:
        return ".package(" in self.text or ".product(" in self.text

    def as_function(self, name: str) -> str:
        """A snippet that shows any import must show all that it needs besides the client's."""
        imports = ["import DirectHTTP", *(IMPORT.findall(self.text) or [f"import {name}" for name in USUAL_IMPORTS])]
        location = f'#sourceLocation(file: "{self.path}", line: {self.line})'
        return "\n".join([*imports, f"func {name}() async throws {{", location, IMPORT.sub("", self.text), "}"])

    def as_manifest(self) -> str:
        if "import PackageDescription" in self.text:
            return self.text
        parts: dict[str, list[str]] = {"package": [], "product": []}
        for part in MANIFEST_PART.finditer(self.text):
            parts[part[1]].append(part[0])
        if re.sub(r"//.*|[\s,]", "", MANIFEST_PART.sub("", self.text)):
            sys.exit(f"{self.path}:{self.line}: write a whole manifest, or only .package(…) and .product(…) entries")
        target = f'.executableTarget(name: "App", dependencies: [{", ".join(parts["product"])}])'
        package = f'Package(name: "App", dependencies: [{", ".join(parts["package"])}], targets: [{target}])'
        return f"// swift-tools-version: 6.2\nimport PackageDescription\nlet package = {package}\n"


def snippets(path: Path) -> Iterator[Snippet]:
    text = path.read_text()
    for block in (FENCED if path.suffix == ".md" else INDENTED).finditer(text):
        code = textwrap.dedent(re.sub(r"(?m)^ *///", "", block[1]))
        yield Snippet(path, text.count("\n", 0, block.start(1)) + 1, code)


def compiles(code: list[Snippet], folder: Path) -> bool:
    (folder / "Preamble.swift").write_text(PREAMBLE)
    for number, snippet in enumerate(code):
        (folder / f"Snippet{number}.swift").write_text(snippet.as_function(f"snippet{number}"))
    # Data races and uninitialised variables are found only after type checking.
    command = ["swiftc", "-emit-sil", "-o", "/dev/null", "-wmo", "-parse-as-library", "-module-name", "Snippets"]
    command += ["-swift-version", "6", "-suppress-warnings", *import_flags()]
    files = sorted(map(str, folder.glob("*.swift")))
    return subprocess.run([*command, *files], check=False).returncode == 0


def loads(snippet: Snippet, folder: Path) -> bool:
    """Beside a link to this checkout, so that the names of products and traits are checked too. Nothing is fetched."""
    (folder / "App/Sources/App").mkdir(parents=True)
    (folder / "App/Sources/App/main.swift").touch()
    (folder / "App/Package.swift").write_text(snippet.as_manifest())
    (folder / "swift-direct-http").symlink_to(ROOT)
    action = "dump-package" if re.search(r"\b(url|id):", snippet.text) else "show-dependencies"
    result = subprocess.run(["swift", "package", action], cwd=folder / "App", stdout=subprocess.DEVNULL, check=False)
    if result.returncode != 0:
        print(f"{snippet.path}:{snippet.line}: the manifest does not load", file=sys.stderr)
    return result.returncode == 0


def main() -> None:
    patterns = ["README.md", "docs/*.md", "docs/*/*.md", "Sources/*/*.docc/*.md", "Sources/DirectHTTP*/**/*.swift"]
    paths = [Path(name) for name in sys.argv[1:]] or [path for each in patterns for path in sorted(ROOT.glob(each))]
    found = [snippet for path in paths for snippet in snippets(path)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        results = [compiles([snippet for snippet in found if not snippet.is_manifest], folder)]
        results += [loads(snippet, folder / str(number)) for number, snippet in enumerate(found) if snippet.is_manifest]
    if not all(results):
        sys.exit("A snippet is broken. The names that one may take for granted are in this script's PREAMBLE.")
    if not found:
        sys.exit("No snippet was found.")
    print(f"All {len(found)} snippets compile.")


if __name__ == "__main__":
    main()
