"""The loopback servers of compare-curl.py. They note every request that they get."""

import gzip
import re
import select
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

FILE = b"0123456789" * 10
MODIFIED = "Wed, 01 Sep 2021 12:00:00 GMT"
Answer = tuple[int, list[tuple[str, str]], bytes]
seen: list[str] = []


def relay(client: socket.socket, port: int) -> None:
    """Whatever host was asked for, the tunnel ends on loopback."""
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
        while True:
            for source in select.select([client, server], [], [])[0]:
                if not (data := source.recv(1 << 16)):
                    return
                (server if source is client else client).sendall(data)


class Site(BaseHTTPRequestHandler):
    """A server and a proxy. In the query, `status` and the names that start with a capital shape the answer."""

    protocol_version = "HTTP/1.1"

    def __getattr__(self, name: str) -> object:
        if name.startswith("do_"):
            return self.respond
        raise AttributeError(name)

    def log_message(self, format: str, *args: object) -> None:
        pass

    def read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def note(self) -> None:
        body = self.read_body().decode("latin-1")
        headers = sorted(f"{name.lower()}: {value}" for name, value in self.headers.items())
        if isinstance(self.connection, ssl.SSLSocket):
            headers.append(f"{self.connection.version()} {(self.connection.getpeercert() or {}).get('subject')}")
        text = "\n".join([self.requestline, *headers, "", body])
        if boundary := re.search(r"boundary=(\S{20,})", text):
            text = re.sub(r"content-length: \d+", "content-length: N", text.replace(boundary[1], "BOUNDARY"))
        seen.append(text)

    def file(self) -> Answer:
        headers = [("ETag", '"v1"'), ("Last-Modified", MODIFIED)]
        if self.headers["If-None-Match"] == '"v1"':
            return 304, headers, b""
        if not (asked := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")):
            return 200, headers, FILE
        first, last = int(asked[1]), int(asked[2] or len(FILE) - 1)
        if first >= len(FILE):
            return 416, [("Content-Range", f"bytes */{len(FILE)}")], b"too far"
        return 206, [*headers, ("Content-Range", f"bytes {first}-{last}/{len(FILE)}")], FILE[first : last + 1]

    def answer(self, name: str) -> Answer:
        challenges = {"basic": 'Basic realm="r"', "digest": 'Digest realm="r", nonce="n"'}
        if name in challenges and not (self.headers["Authorization"] or "").lower().startswith(name):
            return 401, [("WWW-Authenticate", challenges[name])], b""
        if name == "flaky" and len(seen) < 3:
            return 503, [], b""
        if name == "gzip" and "gzip" in (self.headers["Accept-Encoding"] or ""):
            return 200, [("Content-Encoding", "gzip")], gzip.compress(FILE, mtime=0)
        return self.file() if name == "file.txt" else (200, [], b"ok\n")

    def respond(self) -> None:
        self.note()
        if self.command == "CONNECT":
            is_refused = self.path.startswith("refused.")
            self.wfile.write(b"HTTP/1.1 %d X\r\nContent-Length: 0\r\n\r\n" % (403 if is_refused else 200))
            if not is_refused:
                relay(self.connection, int(self.path.rpartition(":")[2]))
            self.close_connection = True
            return
        target = urlsplit(self.path)
        name = target.path.rpartition("/")[2]
        query = parse_qsl(target.query)
        status, headers, body = self.answer(name)
        status = int(dict(query).get("status", status))
        headers += [(key, value) for key, value in query if key[:1].isupper()]
        if name == "chunks":
            headers, body = [("Transfer-Encoding", "chunked")], b"2;x=y\r\nab\r\n1\r\nc\r\n0\r\nX-End: 1\r\n\r\n"
        elif status not in (204, 304):
            headers.append(("Content-Length", str(len(body) + (name in ("cut", "stall")))))
        head = f"HTTP/1.1 {status} X\r\n" + "".join(f"{key}: {value}\r\n" for key, value in headers) + "\r\n"
        self.wfile.write(head.encode() + (b"" if self.command == "HEAD" or status in (204, 304) else body))
        if name == "stall":
            self.rfile.read(1)
        self.close_connection = name in ("cut", "stall")


class Socks(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        if 2 in self.request.recv(16)[2:]:
            self.request.sendall(b"\5\2")
            seen.append(f"SOCKS login {self.request.recv(600)!r}")
            self.request.sendall(b"\1\0")
        else:
            self.request.sendall(b"\5\0")
        asked = self.request.recv(300)
        seen.append(f"SOCKS {asked!r}")
        self.request.sendall(b"\5\0\0\1" + bytes(6))
        relay(self.request, int.from_bytes(asked[-2:], "big"))


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def handle_error(self, request: object, client_address: object) -> None:
        """Clients hang up and refuse certificates on purpose."""


class UnixServer(Server):
    address_family = socket.AF_UNIX


def start(server: Server, tls: ssl.SSLContext | None = None) -> str:
    """Returns its port, or its path."""
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = server.socket.getsockname()
    return address if isinstance(address, str) else str(address[1])
