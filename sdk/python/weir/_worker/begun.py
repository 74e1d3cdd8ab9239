"""Which grants a runner has begun, in memory that the supervisor can read after a hang or a crash.

Each grant has a time to begin by. The runner writes its token and then looks at the clock, and the
supervisor looks at the clock and then reads. So a grant that is late and not there never starts.
"""

import collections
import mmap
import os
import sys
import tempfile
import time

_WAITING = 1 << 63  # With a token: the runner has taken it in time, and is loading its resources.


def _size_for(slots: int) -> int:
    # The cell that has been free for longest is used next. With more cells than grants, its ack has
    # then reached the supervisor.
    return 8 * (2 * slots + 64)


def new_file(slots: int) -> int:
    """Returns a descriptor for the runner to inherit, or -1 on Windows, where memory has names."""
    if sys.platform == "win32":
        return -1
    if sys.platform == "linux" and hasattr(os, "memfd_create"):  # No folder may be writable.
        descriptor = os.memfd_create("weir-begun")
    else:
        descriptor, path = tempfile.mkstemp()
        os.unlink(path)
    os.ftruncate(descriptor, _size_for(slots))
    return descriptor


class Begun:
    def __init__(self, descriptor: int, instance: str, slots: int) -> None:
        """Closes the descriptor."""
        if sys.platform == "win32":
            memory = mmap.mmap(descriptor, _size_for(slots), f"weir-{instance}")
        else:
            memory = mmap.mmap(descriptor, _size_for(slots))
            os.close(descriptor)
        self._cells = memoryview(memory).cast("Q")
        self._free = collections.deque(range(len(self._cells)))
        self._waiting: dict[int, int] = {}  # Cells, by token.

    def begin(self, token: int, by: float) -> int | None:
        """Returns a cell to give to `end`, or None if the grant must be handed back."""
        if self._waiting and (cell := self.stop_waiting(token)) is not None:
            self._cells[cell] = token
            return cell
        if not self._free:
            return None
        self._cells[cell := self._free.popleft()] = token
        if time.monotonic() <= by:
            return cell
        self._free.appendleft(cell)
        return None

    def wait(self, token: int, by: float) -> bool:
        """Unless it is late, the grant may then `begin` at any time."""
        if (cell := self.begin(token | _WAITING, by)) is not None:
            self._waiting[token] = cell
        return cell is not None

    def stop_waiting(self, token: int) -> int | None:
        return self._waiting.pop(token, None)

    def end(self, cell: int) -> None:
        self._free.append(cell)

    def tokens(self, waiting_too: bool = False) -> set[int]:
        """Also some whose acks have arrived."""
        return {each & ~_WAITING for each in self._cells} if waiting_too else set(self._cells)
