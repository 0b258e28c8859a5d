"""One HTTP/2 download over a long round trip, beside curl."""

import queue
import socket
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rig import DHTTP, Rig, measure

ROUND_TRIP = 0.1
SIZE = 256 << 20


def delay(source: socket.socket, sink: socket.socket) -> None:
    """Passes bytes on half a round trip late. Nothing limits how many are on their way but the client's windows."""
    line: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def deliver() -> None:
        with suppress(OSError):
            while (piece := line.get())[1]:
                time.sleep(max(0, piece[0] - time.monotonic()))
                sink.sendall(piece[1])
            sink.shutdown(socket.SHUT_WR)

    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=deliver, daemon=True).start()
    with suppress(OSError):
        while data := source.recv(1 << 20):
            line.put((time.monotonic() + ROUND_TRIP / 2, data))
    line.put((0, b""))


@contextmanager
def distant_port(port: int) -> Iterator[int]:
    def accept() -> None:
        with suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for pair in ((near, far), (far, near)):
                    threading.Thread(target=delay, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


def download(rig: Rig, curl: str, runs: int) -> bool:
    def speed(program: object) -> float:
        flags = ["-s", "--http2", "-o", "/dev/null", "--noproxy", "*", "--cacert", rig.folder / "ca.pem"]
        flags += ["--connect-to", f"::127.0.0.1:{port}", "-r", f"0-{SIZE - 1}", "-w", "%{size_download}"]
        usage = measure([program, *flags, rig.url("/4g")])
        if int(usage.output) != SIZE:
            raise SystemExit(f"{program} got {usage.output} bytes.")
        return SIZE / usage.wall / 1e6

    with distant_port(rig.port) as port:
        pairs = [[speed(program) for program in (DHTTP, curl)] for _ in range(runs)]
    ours, theirs = (statistics.median(speeds) for speeds in zip(*pairs))
    print(
        f"256 MiB on HTTP/2 over {ROUND_TRIP * 1000:.0f} ms round trips: dhttp {ours:.0f} MB/s, curl {theirs:.0f} MB/s."
    )
    return bool(ours >= theirs)
