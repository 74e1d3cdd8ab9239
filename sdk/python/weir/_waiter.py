import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Iterator, Sequence

from ._connection import Connection
from ._errors import NoRoom, NotFound, Unavailable, WeirError
from ._process import locked, spawn
from ._transport import Rpc
from .v1.job_pb2 import Job
from .v1.jobs_pb2 import WatchRequest, WatchResponse

_IDS_IN_STREAM = 100_000
_IDS_IN_MESSAGE = 10_000

Ending = tuple[int, Job | WeirError]
Wish = Callable[[Ending], None]


class Waiter:
    """Waits for any number of jobs on one stream, through restarts of the coordinator."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lock = threading.RLock()
        self._wishes: dict[int, dict[Wish, float]] = {}  # With when each was made.
        self._unsent: dict[int, None] = {}  # In order.
        self._stream: Rpc | None = None
        self._is_pausing = False

    @contextlib.contextmanager
    def waiting(self, ids: Sequence[int], wish: Wish) -> Iterator[None]:
        """Within the block, `wish` is told how each job has ended. It must not block."""
        try:
            self._change(self._add, ids, wish)
            yield
        finally:
            if any(wish in self._wishes.get(id, ()) for id in ids):
                self._change(self._remove, ids, wish)

    @locked
    def _change(
        self, change: Callable[[Sequence[int], Wish], None], ids: Sequence[int], wish: Wish
    ) -> None:
        try:
            change(ids, wish)
            self._send()
        except BaseException:  # Such as a KeyboardInterrupt, which other callers must not feel.
            self._start_over()
            raise

    def _add(self, ids: Sequence[int], wish: Wish) -> None:
        now = time.monotonic()
        for id in ids:
            if id not in self._wishes:
                self._wishes[id], self._unsent[id] = {}, None
            self._wishes[id][wish] = now

    def _remove(self, ids: Sequence[int], wish: Wish) -> None:
        unwanted = []
        for id in ids:
            if (wishes := self._wishes.get(id)) is not None:
                wishes.pop(wish, None)
                if not wishes:
                    del self._wishes[id]
                    if self._unsent.pop(id, True):
                        unwanted.append(id)
        for at in range(0, len(unwanted), _IDS_IN_MESSAGE):
            self._tell(WatchRequest(forget=unwanted[at : at + _IDS_IN_MESSAGE]))

    def _tell(self, request: WatchRequest) -> None:
        if self._stream:
            self._stream.send(request.SerializeToString())

    def _send(self) -> None:
        while self._unsent and not self._is_pausing:
            room = _IDS_IN_STREAM - len(self._wishes) + len(self._unsent)
            if not (ids := list(itertools.islice(self._unsent, min(room, _IDS_IN_MESSAGE)))):
                return
            is_first = self._stream is None
            try:
                self._stream = self._stream or self._connection.start("Jobs/Watch", self._hear)
            except WeirError as error:
                return self._fail(error)
            for id in ids:
                del self._unsent[id]
            self._tell(WatchRequest(ids=ids, only_endings=is_first, reads_blobs=is_first))

    @locked
    def _hear(self, rpc: Rpc, item: bytes | WeirError) -> None:
        if rpc is not self._stream:
            return
        if not isinstance(item, bytes):
            return self._fail(item)
        for event in WatchResponse.FromString(item).events:
            self._unsent.pop(event.id, None)
            for wish in self._wishes.pop(event.id, ()):
                wish((event.id, NotFound(event.error) if event.error else event.job))
        self._send()

    def _fail(self, error: WeirError) -> None:
        """Once the coordinator has been reached, a wait goes on however long it is away."""
        is_passing = isinstance(error, Unavailable | NoRoom)
        if not (is_passing and self._connection.reached):
            for id, wishes in list(self._wishes.items()):
                for wish, began in list(wishes.items()):
                    if not (is_passing and self._connection.has_patience(began, error)):
                        del wishes[wish]
                        wish((id, error))
                if not wishes:
                    del self._wishes[id]
        self._start_over()

    def _start_over(self) -> None:
        stream, self._stream = self._stream, None
        self._unsent = dict.fromkeys(self._wishes)
        if stream:
            stream.cancel()
        try:
            if self._wishes:
                spawn(self._resume)
                self._is_pausing = True
        except RuntimeError as error:  # The process can start no more threads.
            self._fail(WeirError(str(error)))

    def _resume(self) -> None:
        self._connection.pause(2)
        with self._lock:
            self._is_pausing = False
            self._send()
