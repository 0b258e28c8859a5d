"""What the checks of the examples share."""

import sys
import time
from collections.abc import Callable


def require(is_met: bool, expectation: str) -> None:
    if not is_met:
        sys.exit(f"Expected {expectation}.")


def wait_until(is_met: Callable[[], bool], expectation: str) -> None:
    deadline = time.monotonic() + 30
    while not is_met():
        require(time.monotonic() < deadline, expectation)
        time.sleep(0.05)
