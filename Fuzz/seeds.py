"""Reads the files in Seeds/, whose format docs/contributing/fuzzing.md describes."""

import re
from dataclasses import dataclass, field
from pathlib import Path

FOLDER = Path(__file__).resolve().parent / "Seeds"
ESCAPE = re.compile(rb"\\(?:\[(?P<hex>[^]]*)]|\{(?P<times>\d+)\*(?P<text>[^}]*)}|(?P<letter>.))")
WORD = re.compile(rb"(?:\\\[[^]]*]|\S)+")
LETTERS = {b"r": b"\r", b"n": b"\n", b"t": b"\t", b"s": b" ", b"|": b"\x1f", b"\\": b"\\"}


@dataclass
class Target:
    name: str
    covers: list[str] = field(default_factory=list)
    words: list[bytes] = field(default_factory=list)
    seeds: list[bytes] = field(default_factory=list)

    def dictionary(self) -> str:
        """The words as libFuzzer wants them."""
        return "".join('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in self.words)


def unescape(text: bytes) -> bytes:
    def replace(match: re.Match[bytes]) -> bytes:
        if match["hex"] is not None:
            return bytes.fromhex(match["hex"].decode())
        if match["times"] is not None:
            return unescape(match["text"]) * int(match["times"])
        return LETTERS[match["letter"]]

    return ESCAPE.sub(replace, text)


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.txt"))


def read(name: str) -> Target:
    target = Target(name)
    for line in re.sub(rb"\n +", b"", (FOLDER / f"{name}.txt").read_bytes()).splitlines():
        key, _, rest = line.partition(b" ")
        if key == b"covers:":
            target.covers += rest.decode().split()
        elif key == b"words:":
            target.words += map(unescape, WORD.findall(rest))
        elif line and key != b"#":
            target.seeds.append(unescape(line))
    return target
