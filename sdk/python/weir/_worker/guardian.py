"""Kills a runner before its lease ends, even if the supervisor is frozen or dead.

It is run as a script, to stay small. Each line of its input is a JSON object that adds to what it
knows: the runner's `pid`, when to `kill_at`, and how to reach the coordinator.
"""

import contextlib
import json
import math
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from typing import Any


def kill(pid: int) -> None:
    """Also kills what the process has started."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def outlast_signals() -> None:
    """systemd signals every process of a unit, and it is for the supervisor to drain."""
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: None)
    if sys.platform != "win32":  # multiprocessing ends its children with SIGTERM.
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))


def _has_ended(pid: int) -> bool:
    if sys.platform == "win32":
        return True  # taskkill has waited.
    for _ in range(300):
        try:
            os.killpg(pid, 0)
        except ProcessLookupError:
            return True
        time.sleep(0.01)
    return False


def _leave(guarded: dict[str, Any]) -> None:
    """Then the permits need not wait for the lease."""
    sys.path[:] = guarded["path"]
    from weir._connection import Connection, Endpoint
    from weir._errors import WeirError
    from weir.v1.workers_pb2 import LeaveRequest, LeaveResponse

    request = LeaveRequest(instance=guarded["instance"], crashed=True)
    with contextlib.suppress(WeirError):
        Connection(Endpoint(**guarded["endpoint"])).once("Workers/Leave", request, LeaveResponse, 2)


def main() -> None:
    outlast_signals()
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            lines.put(line)
        lines.put("")

    threading.Thread(target=listen, daemon=True).start()
    guarded: dict[str, Any] = {"kill_at": math.inf}
    while True:
        try:
            line = lines.get(timeout=min(max(0, guarded["kill_at"] - time.monotonic()), 3600))
        except queue.Empty:
            if time.monotonic() < guarded["kill_at"]:
                continue
            kill(guarded["pid"])
            os._exit(0)
        if not line:
            break
        guarded |= json.loads(line)
    kill(guarded["pid"])
    if "instance" in guarded and _has_ended(guarded["pid"]):
        _leave(guarded)


if __name__ == "__main__":
    main()
