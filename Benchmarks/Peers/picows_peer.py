"""Usage: picows_peer.py server PORT [CERTIFICATE KEY] | client PORT COUNT

An echo server, and a client that sends 256 bytes each time that they have come back.
"""

import ssl
import sys

import uvloop
from picows import WSFrame, WSListener, WSMsgType, WSTransport, ws_connect, ws_create_server

MESSAGE = bytes(range(256))


class Echo(WSListener):
    def on_ws_frame(self, transport: WSTransport, frame: WSFrame) -> None:
        transport.send(frame.msg_type, frame.get_payload_as_bytes())
        if frame.msg_type == WSMsgType.CLOSE:
            transport.disconnect()


class Client(WSListener):
    def __init__(self, count: int) -> None:
        self.count = count

    def on_ws_connected(self, transport: WSTransport) -> None:
        transport.send(WSMsgType.BINARY, MESSAGE)

    def on_ws_frame(self, transport: WSTransport, frame: WSFrame) -> None:
        assert frame.get_payload_as_bytes() == MESSAGE
        self.count -= 1
        if self.count:
            transport.send(WSMsgType.BINARY, MESSAGE)
        else:
            transport.disconnect()


async def main(role: str, port: str, *rest: str) -> None:
    if role == "client":
        transport, _ = await ws_connect(lambda: Client(int(rest[0])), f"ws://127.0.0.1:{port}/")
        await transport.wait_disconnected()
        return
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH) if rest else None
    if tls:
        tls.load_cert_chain(rest[0], rest[1])
    server = await ws_create_server(lambda _: Echo(), "127.0.0.1", int(port), ssl=tls)
    await server.serve_forever()


uvloop.run(main(*sys.argv[1:]))
