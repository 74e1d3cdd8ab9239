"""Messages between the supervisor and the runner: tuples of plain values, pickled.

To the runner: ("start", settings), ("grants", begin_by, WorkResponse), ("stop", token), ("ping",).
From it: ("ready", what it serves), ("work", WorkRequest), ("pong",), ("spawned", pid, token), and
("returned", token) when a stopped handler has ended before something else of its job's.

For output, from the runner: ("chunk", token, kind, data), and ("flush", token, count), which is answered
with ("stored", token, count). Each stream to the coordinator begins with ("stream", Lease).

For resources: ("waiting", token, names, load_timeout) and then ("started", tokens); ("loading", name)
and then ("loaded", Loaded); ("unloading", name); and ("broken", name) if that has failed. With an
empty name, a load or an unload is over. To the runner, ("give up",) hands back the jobs that wait.
"""

import contextlib
import os
import pickle
import queue
import select
import sys
import threading
from collections.abc import Iterator
from typing import IO, Any

Message = tuple[Any, ...]


def read(file: IO[bytes]) -> Iterator[Message]:
    with contextlib.suppress(EOFError, pickle.UnpicklingError):  # The writer has died.
        while True:
            yield pickle.load(file)


def has_more(file: IO[bytes]) -> bool:
    """Whether its writer is ahead. What the file has buffered doesn't count."""
    if sys.platform == "win32":
        return False
    poll = select.poll()
    poll.register(file, select.POLLIN)
    return bool(poll.poll(0))


class Writer:
    """Sending never blocks. Callers write while the pipe has room, and a thread writes the rest."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._backlog = 0  # How many pieces the thread has yet to write.
        self._pieces: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._block(False)
        threading.Thread(target=self._run, name="weir-pipe", daemon=True).start()

    def send(self, *message: Any) -> None:
        data = pickle.dumps(message)
        with self._lock:
            if not self._backlog and sys.platform != "win32":
                try:
                    data = data[os.write(self._file.fileno(), data) :]
                except OSError:  # It is full, or its reader has died.
                    pass
            if data:
                self._backlog += 1
                self._pieces.put(data)

    def close(self) -> None:
        with self._lock:
            self._backlog += 1
            self._pieces.put(None)

    def _run(self) -> None:
        with contextlib.suppress(OSError), self._file:
            for piece in iter(self._pieces.get, None):
                self._block(True)
                self._file.write(piece)
                self._file.flush()
                self._block(False)
                with self._lock:
                    self._backlog -= 1

    def _block(self, blocks: bool) -> None:
        if sys.platform != "win32":
            os.set_blocking(self._file.fileno(), blocks)
