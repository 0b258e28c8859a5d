#!/usr/bin/env python3
"""Soaks the client against nginx through a faulty relay, all on loopback. It ends at the count or the time given."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO

from server import HERE, ROOT, SOCKETS, Server
from verdict import Verdict

# For recovering and shutting down. The client's own watchdog is quicker; this one is for when that hangs too.
GRACE_SECONDS = 180


def build(sanitizer: str | None) -> Path:
    """Returns the folder of the programs."""
    scratch = HERE / ".build" / (sanitizer or "")
    tool = [str(ROOT / "Scripts/Sanitizers/sanitize.sh"), sanitizer] if sanitizer else ["swift"]
    configuration = "debug" if sanitizer else "release"
    words = ["build", "-c", configuration, "--package-path", str(HERE), "--scratch-path", str(scratch)]
    words += subprocess.check_output([ROOT / "Scripts/full-libraries.sh"], text=True).split()
    subprocess.run([ROOT / "Scripts/Provisioning/full-peers.sh"], check=True)
    # Otherwise SwiftPM orders the library's traits at random, and compiles it all again when the order changes.
    environment = os.environ | {"SWIFT_DETERMINISTIC_HASHING": "1"}
    if subprocess.run([*tool, *words, "--disable-build-manifest-caching"], env=environment, check=False).returncode:
        sys.exit("The soak could not be built.")
    return scratch / configuration


@contextmanager
def running(command: Sequence[object]) -> Iterator[tuple[subprocess.Popen[str], IO[str], IO[str]]]:
    """A program with its input and its output, which is killed if it outlives the block."""
    words, pipe = [str(word) for word in command], subprocess.PIPE
    environment = dict.fromkeys(("ASAN_OPTIONS", "TSAN_OPTIONS"), "log_path=stderr") | dict(os.environ)
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True, bufsize=1, env=environment) as process:
        assert process.stdin and process.stdout
        try:
            yield process, process.stdin, process.stdout
        finally:
            process.kill()


def soak(options: argparse.Namespace, folder: Path) -> Verdict:
    programs = build(options.sanitizer)
    signal.signal(signal.SIGALRM, lambda *_: sys.exit("FAILED: the run did not end."))
    signal.alarm(options.seconds + GRACE_SECONDS)
    relay_command = [programs / "relay", options.seed, *(folder / name for name in SOCKETS)]
    verdict = Verdict()
    with running(relay_command) as (_, to_relay, from_relay), ExitStack() as stack:
        values = dict(zip(SOCKETS, from_relay.readline().split(), strict=True))
        echo_command = [ROOT / ".build/peers/bin/python", HERE / "echo.py", folder / "websocket"]
        if stack.enter_context(running(echo_command))[2].readline() != "listening\n":
            sys.exit("FAILED: the WebSocket server did not start.")
        server = stack.enter_context(closing(Server(folder, options.seed, quic_port=values["secure"])))
        values |= {name: str(vars(options)[name]) for name in ("requests", "seconds", "seed")}
        values |= {"folder": str(folder), "slowness": "4" if options.sanitizer else "1"}
        command = [programs / "soak", *(f"{name}={value}" for name, value in values.items())]
        with running(command) as (client, to_client, from_client):
            if from_client.readline() != "storm\n":
                sys.exit("FAILED: the client did not start.")
            server.begin_faults()
            began = time.monotonic()
            is_calm = from_client.readline() == "calm\n"
            memory = (folder / "memory").read_text()
            verdict.counts["total"]["seconds of faults"] = round(time.monotonic() - began)
            server.end_faults()
            if is_calm:
                print(file=to_relay)
                print(file=to_client)
            verdict.add(from_client.read())
            if client.wait() != 0:
                sys.exit(f"FAILED: the client ended with status {client.returncode} (seed {options.seed}).")
        to_relay.close()
        relay_counts = from_relay.read()
    verdict.require(bool(relay_counts), "the relay died")
    verdict.require(verdict.counts["total"]["hung"] == 0, "requests hung")
    verdict.add(relay_counts)
    verdict.check_posts(folder, server.kills)
    # A sanitizer holds freed memory back, so resident memory says nothing there.
    if not options.sanitizer:
        verdict.check_memory(memory)
    verdict.check_coverage()
    return verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=5_000_000, help="default: %(default)s")
    parser.add_argument("--seconds", type=int, default=600, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--sanitizer", choices=["address", "thread"], help="use a debug build with this sanitizer")
    options = parser.parse_args()
    # Unwinding stops nginx, which has a session of its own and would stay behind.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit("The soak was stopped."))
    with tempfile.TemporaryDirectory() as folder:
        verdict = soak(options, Path(folder))
    verdict.show()
    return 1 if verdict.failures else 0


if __name__ == "__main__":
    sys.exit(main())
