"""Usage: quic_server.py PORT FOLDER. An HTTP/3 server on aioquic that misbehaves on request."""

import asyncio
import sys
from pathlib import Path

from aioquic.asyncio import QuicConnectionProtocol, serve
from aioquic.h3.connection import H3Connection, encode_frame
from aioquic.h3.events import DataReceived, HeadersReceived
from aioquic.quic.configuration import QuicConfiguration

PORT, FOLDER = int(sys.argv[1]), Path(sys.argv[2])
OK = [(b":status", b"200")]
seen = set()


class Server(QuicConnectionProtocol):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.http = H3Connection(self._quic)
        self.echoing = set()

    def quic_event_received(self, event):
        print(type(event).__name__, flush=True)
        for part in self.http.handle_event(event):
            stream = part.stream_id
            if isinstance(part, HeadersReceived) and stream in self.echoing:
                self.http.send_headers(stream, part.headers, end_stream=True)
                self.echoing.remove(stream)
            elif isinstance(part, HeadersReceived):
                self.answer(stream, dict(part.headers)[b":path"].decode())
            elif isinstance(part, DataReceived) and stream in self.echoing:
                self.http.send_data(stream, part.data, part.stream_ended)

    def answer(self, stream, path):
        http, quic, is_first = self.http, self._quic, path not in seen
        seen.add(path)
        if path == "/echo":
            self.echoing.add(stream)
            http.send_headers(stream, OK)
        elif path == "/rejected-once" and is_first:
            quic.reset_stream(stream, 0x10B)
        elif path == "/goaway-once" and is_first:
            quic.send_stream_data(http._local_control_stream_id, encode_frame(7, bytes([stream])))
        elif path == "/rejected-late" and is_first:
            quic.send_stream_data(http._local_control_stream_id, encode_frame(7, bytes([stream + 4])))
            self.transmit()
            quic.reset_stream(stream, 0x10B)
        elif path == "/hang-up":
            quic.close(0x102)
        elif path == "/short":
            http.send_headers(stream, [*OK, (b"content-length", b"10")])
            http.send_data(stream, b"12345", True)
        elif path in ("/reset", "/closed"):
            http.send_headers(stream, OK)
            http.send_data(stream, b"12345", False)
            self.transmit()
            quic.reset_stream(stream, 0x100) if path == "/reset" else quic.close(0x100)
        elif path == "/many-headers":
            http.send_headers(stream, OK + [(b"x-%d" % index, b"a") for index in range(3000)], end_stream=True)
        elif path == "/unfinished":
            http.send_headers(stream, OK)
        else:
            http.send_headers(stream, OK)
            http.send_data(stream, (FOLDER / path[7:]).read_bytes() if path.startswith("/files/") else b"ok", True)


async def main():
    configuration = QuicConfiguration(is_client=False, alpn_protocols=["h3"])
    configuration.load_cert_chain(FOLDER / "site.pem", FOLDER / "site.key")
    await serve("127.0.0.1", PORT, configuration=configuration, create_protocol=Server)
    # The tests take an open TCP port for readiness.
    await (await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", PORT)).serve_forever()


asyncio.run(main())
