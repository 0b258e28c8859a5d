"""Usage: run.py WSTEST CLIENT [CASE...]

Runs cases of the Autobahn suite, such as 1.*, against the library's WebSocket. The suite listens on every interface,
so this moves into a network namespace first.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

PORT = 9001
PASSING = {"OK", "NON-STRICT", "INFORMATIONAL"}


def wait_for_suite() -> None:
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", PORT)) == 0:
                return
        time.sleep(0.05)
    sys.exit("The Autobahn suite did not start.")


def main(wstest: str, client: str, cases: list[str]) -> int:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        spec = {"url": f"ws://127.0.0.1:{PORT}", "outdir": ".", "cases": cases, "exclude-cases": []}
        (Path(folder) / "spec.json").write_text(json.dumps({**spec, "exclude-agent-cases": {}}))
        command = [os.path.abspath(wstest), "-m", "fuzzingserver", "-s", "spec.json", "--webport", "0"]
        started = time.monotonic()
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as suite:
            try:
                wait_for_suite()
                subprocess.run([client, f"ws://127.0.0.1:{PORT}"], check=True, timeout=3600)
            finally:
                suite.kill()
        results = json.loads((Path(folder) / "index.json").read_text())["DirectHTTP"]
    outcomes = {case: (result["behavior"], result["behaviorClose"]) for case, result in results.items()}
    failed = {case: outcome for case, outcome in outcomes.items() if not PASSING.issuperset(outcome)}
    counts = Counter(behaviour for behaviour, _ in outcomes.values())
    print(f"{len(outcomes)} cases in {time.monotonic() - started:.0f} s: {dict(counts)}. Failed: {failed or 'none'}.")
    return 1 if failed or not outcomes else 0


if __name__ == "__main__":
    if not os.environ.get("AUTOBAHN_INSIDE"):
        inside = ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv]
        os.execvpe("unshare", inside, {**os.environ, "AUTOBAHN_INSIDE": "1"})
    sys.exit(main(sys.argv[1], sys.argv[2], sys.argv[3:] or ["*"]))
