"""Usage: quic_server.py PORT FOLDER QUIRK. An HTTP/3 server on aioquic that misbehaves on request.

QUIRK is empty, "two-streams" (in the life of a connection) or "version-2" (of QUIC, and no other).
"""

import asyncio
import os
import sys
from pathlib import Path

from aioquic.asyncio import QuicConnectionProtocol, serve
from aioquic.buffer import encode_uint_var
from aioquic.h3.connection import H3Connection, encode_frame
from aioquic.h3.events import DataReceived, HeadersReceived
from aioquic.quic.configuration import QuicConfiguration

PORT, FOLDER, QUIRK = int(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
OK = [(b":status", b"200")]
seen = set()


class Server(QuicConnectionProtocol):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.http = H3Connection(self._quic)
        self.echoing = set()
        if QUIRK == "two-streams":
            self._quic._local_max_streams_bidi.value = 2
            self._quic._write_connection_limits = lambda **_: None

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
        elif path in ("/rejected", "/internal-error"):
            quic.reset_stream(stream, 0x10B if path == "/rejected" else 0x102)
        elif path == "/misdirected":
            http.send_headers(stream, [(b":status", b"421")], end_stream=True)
        elif path == "/silent":
            pass
        elif path == "/goaway" or (path == "/goaway-once" and is_first):
            quic.send_stream_data(http._local_control_stream_id, encode_frame(7, bytes([stream])))
        elif path in ("/rejected-late", "/rejected-after-notice") and is_first:
            first_refused = encode_uint_var(stream + 4 if path == "/rejected-late" else 2**62 - 4)
            quic.send_stream_data(http._local_control_stream_id, encode_frame(7, first_refused))
            self.transmit()
            quic.reset_stream(stream, 0x10B)
        elif path == "/hang-up":
            quic.close(0x102)
        elif path == "/stateless-reset":
            token = next(known.stateless_reset_token for known in quic._host_cids if known.cid == quic.host_cid)
            self._transport.sendto(b"\x40" + os.urandom(30) + token, quic._network_paths[0].addr)
        elif path == "/last-words":
            http.send_headers(stream, OK)
            self.ending = asyncio.create_task(self.answer_and_exit(stream))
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
        elif path.startswith("/raw/"):
            quic.send_stream_data(stream, (FOLDER / path[5:]).read_bytes(), end_stream=True)
        elif path == "/unfinished":
            http.send_headers(stream, OK)
        else:
            http.send_headers(stream, OK)
            http.send_data(stream, (FOLDER / path[7:]).read_bytes() if path.startswith("/files/") else b"ok", True)

    async def answer_and_exit(self, stream: int) -> None:
        """Once the file "go" exists, sends a hundred datagrams of one byte of body each."""
        while not (FOLDER / "go").exists():
            await asyncio.sleep(0.01)
        for index in range(100):
            self.http.send_data(stream, b"x", index == 99)
            sender = self._quic._streams[stream].sender
            while sender.highest_offset < sender._buffer_stop:
                self.transmit()
                await asyncio.sleep(0.001)
        self._quic.close(0x100)
        self.transmit()
        os._exit(0)


async def main():
    configuration = QuicConfiguration(is_client=False, alpn_protocols=["h3"])
    if QUIRK == "version-2":
        configuration.supported_versions = [0x6B3343CF]
    configuration.load_cert_chain(FOLDER / "site.pem", FOLDER / "site.key")
    await serve("127.0.0.1", PORT, configuration=configuration, create_protocol=Server)
    # The tests take an open TCP port for readiness.
    await (await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", PORT)).serve_forever()


asyncio.run(main())
