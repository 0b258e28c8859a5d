"""WebSocket beside picows: CPU for an echo, and memory for an idle socket."""

import socket
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from resources import status_kib
from rig import BENCH, HERE, NAME, Rig, measure, median_ratio, pinned, wait_until_listening

PEER = [HERE.parent / ".build/peers/bin/python", HERE / "Peers/picows_peer.py"]
FEW, MANY = 1000, 101_000
IDLE_SOCKET_KIB = 32


@contextmanager
def echo_server(*keys: object) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(pinned([*PEER, "server", port, *keys], core=0), stderr=subprocess.DEVNULL) as server:
        try:
            wait_until_listening(port)
            yield port
        finally:
            server.kill()


def echo_costs(port: int, runs: int) -> dict[str, tuple[float, ...]]:
    """A long run less a short one, which leaves out Python's start."""

    def cpu(client: str, count: int) -> float:
        ours = [BENCH, "mode=websocket", f"url=ws://127.0.0.1:{port}", f"caller={client}", f"requests={count}"]
        return measure([*PEER, "client", port, count] if client == "picows" else ours).cpu

    clients = ["picows", "loop", "async"]
    rounds = [[(cpu(client, MANY) - cpu(client, FEW)) / (MANY - FEW) * 1e6 for client in clients] for _ in range(runs)]
    return dict(zip(clients, zip(*rounds)))


def resident_kib(rig: Rig, port: int, count: int) -> int:
    work = ["socket=idle", f"url=wss://{NAME}:{port}", f"ca={rig.folder / 'ca.pem'}", f"concurrency={count}"]
    with subprocess.Popen(
        pinned([BENCH, "mode=websocket", *work]), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as client:
        assert client.stdout and client.stdout.readline() == b"idle\n"
        return status_kib(client.pid, "VmRSS")


def compare(rig: Rig, runs: int) -> bool:
    with echo_server() as port:
        costs = echo_costs(port, runs)
    print("| WebSocket, 256-byte echo | µs | Over picows |\n|---|--:|--:|")
    for client, title in [("picows", "picows on uvloop"), ("loop", "On the loop"), ("async", "Ordinary caller")]:
        ratio = median_ratio(costs[client], costs["picows"])
        print(f"| {title} | {statistics.median(costs[client]):.1f} | {ratio:.2f}× |")
    with echo_server(rig.folder / f"{NAME}.pem", rig.folder / f"{NAME}.key") as port:
        each = (resident_kib(rig, port, 10_100) - resident_kib(rig, port, 100)) / 10_000
    print(f"\n10,000 idle WebSockets over TLS: {each:.1f} KiB resident each.")
    return each <= IDLE_SOCKET_KIB
