"""What only the full build has: HTTP/3 beside libcurl on the same ngtcp2, and a handshake with ECH beside one without."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cpu import Work, medians
from rig import HERE, NAME, Rig, pinned, wait_until_listening

PEERS = HERE.parent / ".build/full-peers"
DHTTP = HERE.parent / ".build/full/release/dhttp"
REPORT = ("--format", "json")
CONFIGURATION = """
daemon off; master_process off; pid quic.pid; error_log stderr;
events {{}}
http {{
    access_log off; root .; open_file_cache max=16; keepalive_requests 100000000;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server {{
        listen 127.0.0.1:{port} quic; listen 127.0.0.1:{port} ssl; quic_gso on;
        ssl_certificate {name}.pem; ssl_certificate_key {name}.key;
        ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
    }}
}}
"""


def on_another_port(rig: Rig) -> Rig:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return replace(rig, port=probe.getsockname()[1])


@contextmanager
def serving(command: list[object], port: int) -> Iterator[None]:
    with subprocess.Popen(pinned(command, core=0), stderr=subprocess.DEVNULL) as server:
        try:
            wait_until_listening(port)
            yield
        finally:
            server.kill()


def dhttp(rig: Rig, path: str, *words: object) -> list[object]:
    return [DHTTP, *words, "--silent", "--ip", "127.0.0.1", "--cacert", rig.folder / "ca.pem", rig.url(path)]


def show(work: Work, clients: dict[str, list[object]], rig: Rig, runs: int) -> None:
    row = medians(work, clients, rig, runs)
    print(f"| {work.title} | {row.costs['dhttp']:,.1f} | {row.costs[work.peer]:,.1f} | {row.cell('dhttp')} |")


def compare_http3(rig: Rig, runs: int) -> bool:
    rig = on_another_port(rig)
    (rig.folder / "quic.conf").write_text(CONFIGURATION.format(port=rig.port, name=NAME))
    with (rig.folder / "256m").open("wb") as sparse:
        sparse.truncate(256 << 20)
    libcurl = rig.compile("Peers/curl_multi.c", "-lcurl")
    print("| Work | dhttp's µs | libcurl's µs | Ratio |\n|---|--:|--:|--:|")
    with serving([PEERS / "nginx-quic", "-e", "stderr", "-p", rig.folder, "-c", "quic.conf"], rig.port):
        for streams, requests in ((100, 100_000), (1, 20_000)):
            work = Work(f"HTTP/3, 1 KiB, {streams} at once", "libcurl", "/1k", "h3", streams, requests)
            ours = dhttp(rig, work.path, "load", "--http3-only", "-c", 1, "-m", streams, "-n", requests, *REPORT)
            show(work, {"dhttp": ours, "libcurl": [PEERS / "debian-13", libcurl, *work.arguments(rig)]}, rig, runs)
        work = Work("HTTP/3, 256 MiB down", "libcurl", "/256m", "h3", 1, 1)
        ours = dhttp(rig, work.path, "--http3-only", "--fail", "-o", "/dev/null")
        theirs: list[object] = [
            PEERS / "curl-quic",
            "-q",
            "--noproxy",
            "*",
            "--resolve",
            f"{NAME}:{rig.port}:127.0.0.1",
        ]
        theirs += [word for word in ours[1:] if word not in ("--ip", "127.0.0.1")]
        show(work, {"dhttp": ours, "libcurl": theirs}, rig, runs)
    return True


def make_ech_key(folder: Path) -> str:
    """Returns its config, in base 64."""
    subprocess.run([PEERS / "openssl-4", "ech", "-public_name", "public.test", "-out", folder / "ech.pem"], check=True)
    for name in ("public.pem", "sites.pem"):
        (folder / name).write_text((folder / f"{NAME}.pem").read_text() + (folder / f"{NAME}.key").read_text())
    return "".join((folder / "ech.pem").read_text().split("-----")[6].split())


def compare_ech(rig: Rig, runs: int) -> bool:
    rig, config = on_another_port(rig), make_ech_key(rig.folder)
    print("| Work | With ECH, µs | Without, µs | Ratio |\n|---|--:|--:|--:|")
    for title, option in (("Full handshake", "no-tickets"), ("Where a session could be resumed", "tickets")):
        work = Work(title, "plain", "/", "h1", 1, 600)
        load = dhttp(rig, work.path, "load", "--http1.1", "--new-connections", "-c", 1, "-n", work.requests, *REPORT)
        with serving([PEERS / "ech-server", rig.port, rig.folder, option], rig.port):
            show(work, {"dhttp": [*load, "--ech", f"ecl:{config}"], "plain": load}, rig, runs)
    return True
