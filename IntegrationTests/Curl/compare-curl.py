#!/usr/bin/env python3
"""Usage: compare-curl.py DHTTP CURL

Runs each line of curl-lines.txt under both programs against the same servers, and compares the requests, the output,
the files and the exit code. A line that differs must name its row of docs/cli.md.
"""

import difflib
import os
import re
import socket
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

from curl_servers import FILE, Server, Site, Socks, UnixServer, seen, start

ROOT = Path(__file__).resolve().parents[2]
FILES = {
    "data.txt": b"a=1\r\nb=2 3\0\n",
    "data.json": b'{"a": 1}\n',
    "headers.txt": b"X-A: 1\r\nX-B: two words\r\n",
    "netrc": b'machine 127.0.0.1 login me password "p w"\nmachine 127.0.0.2\n  login you\n  password other\n',
    "half.txt": FILE[:40],
    "whole.txt": FILE,
    "etag.txt": b'"v1"\n',
}
OLD = 1_500_000_000
# What names the program or its build, and so can never agree.
OWN = [
    (r"user-agent: (curl|dhttp)/\S+", "user-agent: OWN"),
    (r"accept-encoding: (deflate, gzip|gzip, deflate).*", "accept-encoding: OWN"),
    (r"(?m)^CONNECT (.*)\n((?:.+\n)*?)user-agent: .*\n", r"CONNECT \1\n\2"),
    (r"proxy-connection: Keep-Alive\n", ""),
]


def make_certificates(folder: Path) -> None:
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 2"
    leaf = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:false"
    names = "DNS:localhost,DNS:a.test,DNS:refused.test,IP:127.0.0.1"
    for command in [
        f"{request} -nodes -subj /CN=root -keyout ca.key -out ca.pem",
        f"{request} -nodes -subj /CN=other -keyout other.key -out other.pem",
        f"{request} -nodes -subj /CN=site {leaf} -addext subjectAltName={names} -keyout site.key -out site.pem",
        f"{request} -passout pass:secret -subj /CN=client {leaf} -keyout client.key -out client.pem",
        "openssl pkey -in client.key -passin pass:secret -outform DER -out client.der",
    ]:
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)


def start_servers(folder: Path, closed: socket.socket) -> dict[str, str]:
    """Returns the variables that the lines use."""
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "ca.pem")
    tls.load_cert_chain(folder / "site.pem", folder / "site.key")
    tls.verify_mode = ssl.CERT_OPTIONAL
    port, secure = start(Server(("127.0.0.1", 0), Site)), start(Server(("127.0.0.1", 0), Site), tls)
    closed.bind(("127.0.0.1", 0))
    return {
        "H": f"http://127.0.0.1:{port}",
        "S": f"https://localhost:{secure}",
        "OTHER": "http://127.0.0.2:" + start(Server(("127.0.0.2", 0), Site)),
        "CLOSED": f"http://127.0.0.1:{closed.getsockname()[1]}",
        "PORT": port,
        "TLSPORT": secure,
        "SOCKS": "127.0.0.1:" + start(Server(("127.0.0.1", 0), Socks)),
        "SOCKET": start(UnixServer(str(folder / "socket"), Site)),  # type: ignore[arg-type]
        "KEYS": str(folder),
        "CURL_CA_BUNDLE": str(folder / "ca.pem"),
    }


def run(line: str, program: str, variables: dict[str, str]) -> tuple[int, str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "work"
        folder.mkdir()
        for file, contents in FILES.items():
            (folder / file).write_bytes(contents)
            os.utime(folder / file, (OLD, OLD))
        seen.clear()
        result = subprocess.run(
            ["bash", "-c", f'curl() {{ "$0" "$@"; }}; {line}', program],
            check=False,
            cwd=folder,
            env={**variables, "PATH": "/usr/bin:/bin", "HOME": str(folder)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=30,
        )
        requests = sorted(seen) if re.search(r" -\w*Z", line) else seen
        files = [f"{path.relative_to(name)}: {path.read_bytes()!r}" for path in Path(name).rglob("*") if path.is_file()]
    text = "\n".join([*requests, f"output: {result.stdout!r}", *sorted(files), f"exit {result.returncode}"])
    for pattern, replacement in OWN:
        text = re.sub(pattern, replacement, text)
    return result.returncode, text


def check(line: str, programs: list[str], variables: dict[str, str], manual: str) -> str | None:
    """Returns what is wrong with a line, if anything is."""
    (status, ours), (their_status, theirs) = (run(line, program, variables) for program in programs)
    difference = "\n".join(
        difflib.unified_diff(theirs.split("\n"), ours.split("\n"), "curl", "dhttp", lineterm="", n=1)
    )
    note = re.search(r" # (?:exit (\d+))?(?:, )?(?:differs: (.+))?$", line)
    expected, topic = (int(note[1] or 0), note[2]) if note else (0, None)
    if status != expected:
        return f"dhttp exits {status} and curl {their_status}, not {expected}\n{difference}"
    if not topic:
        return difference or None
    if f"\n| {topic} |" not in manual:
        return "the manual has no such row"
    return None if difference else "there is no difference"


def main() -> int:
    programs = [os.path.abspath(path) for path in sys.argv[1:]]
    manual = (ROOT / "docs/cli.md").read_text()
    lines = [
        line
        for line in (ROOT / "IntegrationTests/Curl/curl-lines.txt").read_text().splitlines()
        if line[:1] not in ("", "#")
    ]
    faults = 0
    with tempfile.TemporaryDirectory() as folder, socket.socket() as closed:
        make_certificates(Path(folder))
        variables = start_servers(Path(folder), closed)
        for line in lines:
            if fault := check(line, programs, variables, manual):
                faults += 1
                print(f"{line}\n{fault}\n")
    print(f"{len(lines)} lines, {sum('differs:' in line for line in lines)} deliberate differences, {faults} faults")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
