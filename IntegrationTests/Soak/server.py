"""nginx and its files, and the thread that keeps reloading and killing it."""

import gzip
import os
import random
import signal
import subprocess
import threading
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SOCKETS = ("secure", "cleartext")


def write_files(folder: Path, generator: random.Random, quic_port: str) -> None:
    subprocess.run([ROOT / "Scripts/Servers/make-certificates.sh", folder, "a.example.test"], check=True)
    # A second file to rotate to, with the root among others.
    (folder / "other").mkdir()
    subprocess.run([ROOT / "Scripts/Servers/make-certificates.sh", folder / "other", "a.example.test"], check=True)
    (folder / "ca-bundle.pem").write_text((folder / "other/ca.pem").read_text() + (folder / "ca.pem").read_text())
    pattern = generator.randbytes(2 << 20).hex().encode()
    (folder / "pattern").write_bytes(pattern)
    for piece in range(1, 17):
        (folder / f"piece-{piece}.gz").write_bytes(gzip.compress(pattern[piece << 16 :][: piece << 13]))
    # Root's workers would otherwise become nobody, who cannot read the folder.
    user = "user root;\n" if os.geteuid() == 0 else ""
    template = (HERE / "nginx.conf").read_text()
    (folder / "nginx.conf").write_text(user + template.replace("FOLDER", str(folder)).replace("PORT", quic_port))


class Server:
    """But for QUIC it listens on Unix sockets, so that no other program can take its place while it is dead."""

    def __init__(self, folder: Path, seed: int, quic_port: str) -> None:
        self.folder = folder
        self.kills = 0
        self._generator = random.Random(seed)
        self._is_calm = threading.Event()
        self._tormentor = threading.Thread(target=self._torment)
        write_files(folder, self._generator, quic_port)
        self._process = self._start()

    def begin_faults(self) -> None:
        self._tormentor.start()

    def end_faults(self) -> None:
        self._is_calm.set()
        if self._tormentor.is_alive():
            self._tormentor.join()

    def close(self) -> None:
        self.end_faults()
        self._kill()

    def _start(self) -> subprocess.Popen[bytes]:
        for name in (*SOCKETS, *(f"{name}-sick" for name in SOCKETS), "nginx.pid"):
            (self.folder / name).unlink(missing_ok=True)
        program = ROOT / ".build/full-peers/nginx-quic"
        process = subprocess.Popen(
            [program, "-p", self.folder, "-c", "nginx.conf", "-e", "error.log"], start_new_session=True
        )
        # The file is written once nginx listens and handles signals.
        while not (self.folder / "nginx.pid").exists():
            if process.poll() is not None:
                raise SystemExit("nginx did not start.")
            time.sleep(0.005)
        return process

    def _kill(self) -> None:
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _torment(self) -> None:
        turn = 0
        while not self._is_calm.wait(self._generator.uniform(0.3, 2)):
            turn += 1
            if turn % 4 != 2:
                self._process.send_signal(signal.SIGHUP)
                continue
            self._kill()
            self.kills += 1
            time.sleep(self._generator.uniform(0, 0.2))
            self._process = self._start()
