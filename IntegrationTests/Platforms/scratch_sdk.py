"""Makes an SDK from open parts that is good for compiling and never for running.

The C headers are the system's own, as Zig distributes them. The Swift modules are this toolchain's declarations,
compiled again for the target. So Foundation and Dispatch are Linux's, without Objective-C.
"""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HOST = json.loads(subprocess.check_output(["swiftc", "-print-target-info"]))
HOST_TRIPLE: str = HOST["target"]["moduleTriple"]
HOST_RESOURCES = Path(HOST["paths"]["runtimeResourcePath"])
STANDARD_MODULES = ["Swift", "SwiftOnoneSupport", "_Concurrency", "_StringProcessing", "Synchronization"]
# What Apple's Foundation brings along, so that a clash with one of these names shows.
LIBC_HEADERS = ["errno", "fcntl", "limits", "math", "netdb", "pthread", "signal", "stdio", "stdlib", "string", "time"]
LIBC_HEADERS += ["unistd", "sys/socket", "sys/stat"]


@dataclass(frozen=True)
class Target:
    name: str
    triple: str
    header_folders: list[str]
    # The target's module, and those of Linux that it is made of.
    foundation: tuple[str, list[str]]


APPLE_FOUNDATION = ("Foundation", ["FoundationEssentials", "Foundation", "FoundationNetworking"])
TARGETS = [
    Target("macos", "arm64-apple-macos15.0", ["any-darwin-any"], APPLE_FOUNDATION),
    Target("ios", "arm64-apple-ios18.0", ["any-darwin-any"], APPLE_FOUNDATION),
    Target(
        "musl",
        "x86_64-unknown-linux-musl",
        ["any-linux-any", "x86-linux-any", "generic-musl", "x86_64-linux-musl"],
        ("FoundationEssentials", ["FoundationEssentials"]),
    ),
]


class ScratchSDK:
    def __init__(self, target: Target, folder: Path) -> None:
        self.target = target
        self.folder = folder
        self.root = folder / "root"
        self.flags = ["-target", target.triple, "-sdk", str(self.root), "-resource-dir", str(folder / "resources")]
        self.flags += ["-module-cache-path", str(folder / "cache"), "-I", str(folder / "modules")]

    def make(self, libc: Path) -> None:
        """Does nothing if this toolchain and this script have made it before."""
        stamp = self.folder / "stamp"
        version = HOST["compilerVersion"] + Path(__file__).read_text()
        if stamp.exists() and stamp.read_text() == version:
            return
        shutil.rmtree(self.folder, ignore_errors=True)
        for name in "modules", "resources":
            (self.folder / name).mkdir(parents=True)
        for name in "shims", "clang":
            (self.folder / "resources" / name).symlink_to(HOST_RESOURCES / name)
        include = self.root / "usr/include"
        for name in self.target.header_folders:
            shutil.copytree(libc / "include" / name, include, dirs_exist_ok=True)
        (include / "Libc.h").write_text("".join(f"#include <{name}.h>\n" for name in LIBC_HEADERS))
        (include / "module.modulemap").write_text('module Libc [system] { header "Libc.h" export * }\n')

        for name in STANDARD_MODULES:
            if errors := self.compile(name, self.standard_interface(name)):
                sys.exit(errors)
        self.declare("Dispatch", ["Dispatch"], ["Libc"])
        self.declare(*self.target.foundation, ["Libc", "Dispatch"])
        stamp.write_text(version)

    def compile(self, name: str, interface: str) -> str:
        """Returns the errors."""
        source = self.folder / f"{name}.swiftinterface"
        source.write_text(interface)
        command = ["swift-frontend", "-compile-module-from-interface", str(source), *self.flags, "-module-name", name]
        command += ["-o", str(self.folder / f"modules/{name}.swiftmodule")]
        command += ["-parse-stdlib"] if " -parse-stdlib" in interface else []
        result = subprocess.run(command, check=False, capture_output=True, text=True)
        return result.stderr if result.returncode else ""

    def standard_interface(self, name: str) -> str:
        text = (HOST_RESOURCES / f"linux/{name}.swiftmodule/{HOST_TRIPLE}.swiftinterface").read_text()
        changes = {
            f"-target {HOST_TRIPLE}": f"-target {self.target.triple}",
            r" -static(?= )| -target-min-inlining-version min| -library-level api": "",
            " -O ": " -Onone ",
            # The rest are inlinable bodies that only compile for the host.
            r"@backDeployed\(.*?\)|(?m:^import Glibc)": "",
            r"self = _stdlib_(remainderl|squareRootl)\(.*": "Builtin.unreachable()",
            r"_swift_stdlib_gettid\(\)": "Swift.UInt32(1)",
        }
        if self.target.triple.startswith("arm64"):
            changes["CLongDouble = Swift.Float80"] = "CLongDouble = Swift.Double"
        for pattern, replacement in changes.items():
            text = re.sub(pattern, replacement, text)
        return text

    def declare(self, name: str, parts: list[str], imports: list[str]) -> None:
        """These have no interface files, so they are printed. What then does not compile is left out."""
        flags = f"-target {self.target.triple} -disable-objc-interop -enable-library-evolution -swift-version 5"
        head = [
            "// swift-interface-format-version: 1.0",
            f"// swift-module-flags: {flags} -module-name {name}",
            *(f"import {module}" for module in ["Swift", "_Concurrency", "_StringProcessing"]),
            *(f"@_exported import {module}" for module in imports),
        ]
        lines = self.printed(name, parts)
        while errors := self.compile(name, "\n".join(head + lines) + "\n"):
            numbers = re.findall(rf"^\S*/{name}\.swiftinterface:(\d+):\d+: error", errors, re.MULTILINE)
            faulty = {int(number) - 1 - len(head) for number in numbers if int(number) > len(head)}
            if not faulty:
                sys.exit(errors)
            with open(self.folder / "left-out.log", "a") as log:
                log.write(errors)
            dropped = {index for line in faulty for index in declaration(lines, line)}
            lines = [line for index, line in enumerate(lines) if index not in dropped]

    def printed(self, name: str, parts: list[str]) -> list[str]:
        command = ["swift-synthesize-interface", "-target", HOST_TRIPLE, "-print-fully-qualified-types"]
        command += ["-module-cache-path", str(self.folder / "cache"), "-module-name"]
        text = "\n".join(subprocess.check_output([*command, part], text=True) for part in parts)
        changes = {
            r"(?s:/\*\*.*?\*/)|(?m:^\s*(//|(@_exported )?import ).*)": "",
            r"\b(CDispatch|SwiftGlibc|SwiftOverlayShims|Glibc)\.": "",
            r"\bFoundation(Essentials|Networking)?\.": f"{name}.",
            r"@(inlinable|_alwaysEmitIntoClient|frozen|_transparent|usableFromInline)\b ?|\w+\(set\) ": "",
            r"(?m:^(.*\bsubscript[<(][^{\n]*)$)": r"\1 { get set }",
            "dispatch_time_t": "UInt64",
            "dispatch_fd_t": "Int32",
            r"\blet (.* \{ get \})": r"var \1",
            # Attributes with an underscore are not printed.
            r"public init<T, Value>\(_ value: Value, strategy": r"@_disfavoredOverload \g<0>",
            # It has these from a protocol that is not printed.
            "struct URLError : Swift.Sendable {": "struct URLError : Swift.Error {\n"
            "    public init(_ code: Code, userInfo: [String: Any] = [:])\n"
            "    public var code: Code { get }\n"
            "    public var userInfo: [String: Any] { get }",
            "enum Code : Swift.Int, Swift.Sendable {": "enum Code : Swift.Int, Swift.Sendable {\n"
            "        public init?(rawValue: Swift.Int)\n"
            "        public var rawValue: Swift.Int { get }",
        }
        if name == "Dispatch":
            changes["override public init"] = "public init"
        for pattern, replacement in changes.items():
            text = re.sub(pattern, replacement, text)
        return [line for line in text.splitlines() if line.strip()]


def declaration(lines: list[str], index: int) -> range:
    """The lines of the declaration that a line belongs to: its attributes, itself and its body."""

    def is_attribute(line: str) -> bool:
        return not re.sub(r"@\w+(\([^()]*\))?", "", re.sub(r'"(\\.|[^"\\])*"', "", line)).strip()

    def depth(line: str) -> int:
        return len(line) - len(line.lstrip())

    while is_attribute(lines[index]):
        index += 1
    first = last = index
    while first > 0 and is_attribute(lines[first - 1]):
        first -= 1
    if lines[index].endswith("{"):
        last = next(later for later in range(index + 1, len(lines)) if depth(lines[later]) <= depth(lines[index]))
    return range(first, last + 1)
