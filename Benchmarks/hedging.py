"""Latency with and without hedging, over three addresses of which one pauses on a tenth of its requests."""

import asyncio
import socket
import threading
from collections import Counter
from contextlib import suppress
from functools import partial

from rig import BENCH, measure

REQUESTS, PAUSE, HEDGE_MILLISECONDS = 9000, 0.2, 20


async def serve(
    counts: Counter[int], instance: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while await reader.readuntil(b"\r\n\r\n"):
            counts[instance] += 1
            if instance == 0 and counts[instance] % 10 == 0:
                await asyncio.sleep(PAUSE)
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
    writer.close()


def compare() -> bool:
    counts: Counter[int] = Counter()
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
    endpoints = ",".join(f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners)
    loop = asyncio.new_event_loop()
    for instance, listener in enumerate(listeners):
        loop.run_until_complete(asyncio.start_server(partial(serve, counts, instance), sock=listener))
    threading.Thread(target=loop.run_forever, daemon=True).start()

    print("| Hedging | p50, ms | p99, ms | Requests that the servers got |\n|---|--:|--:|--:|")
    results = []
    for title, delay in [("none", 0), (f"after {HEDGE_MILLISECONDS} ms", HEDGE_MILLISECONDS)]:
        counts.clear()
        work = ["mode=latency", f"endpoints={endpoints}", f"hedge={delay}", f"requests={REQUESTS}", "concurrency=8"]
        median, tail = map(float, measure([BENCH, *work]).output.split())
        results.append((tail, counts.total()))
        print(f"| {title} | {median:.1f} | {tail:.1f} | {counts.total():,} |")
    (plain_tail, plain_count), (hedged_tail, hedged_count) = results
    return hedged_tail < plain_tail / 4 and hedged_count < 1.1 * plain_count
