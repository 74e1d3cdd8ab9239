import contextlib
import itertools
import threading
from concurrent.futures import Future, InvalidStateError
from functools import partial
from typing import Any

from ._connection import Connection, Stream, pause
from ._errors import NoRoom, NotFound, Unavailable, WeirError
from .v1.job_pb2 import TEAMS, Job
from .v1.jobs_pb2 import WaitRequest, WaitResponse, WatchRequest, WatchResponse

_IDS_IN_STREAM = 100_000
_IDS_IN_MESSAGE = 10_000


class Waiter:
    """Waits for any number of jobs on one stream, through restarts of the coordinator."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self._wishes: dict[int, list[Future[Job]]] = {}
        self._unsent: dict[int, None] = {}  # In order.
        self._stream: Stream[WatchResponse] | None = None
        self._running = False

    def wait(self, ids: list[int]) -> list["Future[Job]"]:
        """Cancelling a future ends its wait."""
        futures: list[Future[Job]] = [Future() for _ in ids]
        with self._lock:
            for id, future in zip(ids, futures, strict=True):
                if id not in self._wishes:
                    self._unsent[id] = None
                self._wishes.setdefault(id, []).append(future)
                future.add_done_callback(partial(self._forget, id))
            self._send()
            if not self._running:
                self._running = True
                threading.Thread(target=self._run, name="weir-wait", daemon=True).start()
        return futures

    def _take_unsent(self, most: int) -> list[int]:
        room = _IDS_IN_STREAM - len(self._wishes) + len(self._unsent)
        ids = list(itertools.islice(self._unsent, min(most, room)))
        for id in ids:
            del self._unsent[id]
        return ids

    def _send(self) -> None:
        while self._stream and (ids := self._take_unsent(_IDS_IN_MESSAGE)):
            self._stream.send(WatchRequest(ids=ids))

    def _forget(self, id: int, future: "Future[Job]") -> None:
        if not future.cancelled():
            return
        with self._lock:
            others = [each for each in self._wishes.pop(id, []) if each is not future]
            if others:
                self._wishes[id] = others
            elif id in self._unsent:
                del self._unsent[id]
            elif self._stream:
                self._stream.send(WatchRequest(forget=[id]))

    def _settle(self, id: int, outcome: Job | Exception) -> None:
        with self._lock:
            self._unsent.pop(id, None)
            futures = self._wishes.pop(id, [])
        for future in futures:
            with contextlib.suppress(InvalidStateError):  # It has just been cancelled.
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)

    def _run(self) -> None:
        while True:
            try:
                if self._connection.has(TEAMS):
                    self._watch()
                self._call_for_each()
            except WeirError as error:
                with self._lock:
                    self._stream = None
                    self._unsent = dict.fromkeys(self._wishes)
                    waited_for = list(self._wishes)
                if not (isinstance(error, Unavailable | NoRoom) and self._connection.reached):
                    for id in waited_for:
                        self._settle(id, error)
            pause(2)
            with self._lock:
                if not self._wishes:
                    self._running = False
                    return

    def _watch(self) -> None:
        stream = Stream(self._connection, "Jobs/Watch", WatchResponse)
        stream.send(WatchRequest(only_endings=True))
        while True:
            with self._lock:
                self._stream = stream
                self._send()
            for event in stream.receive().events:
                self._settle(event.id, NotFound(event.error) if event.error else event.job)

    def _call_for_each(self) -> None:
        """For a coordinator that has no Watch."""
        with self._lock:
            ids = self._take_unsent(_IDS_IN_MESSAGE)
        for id in ids:
            call = self._connection.start("Jobs/Wait", WaitRequest(id=id))
            call.add_done_callback(partial(self._called, id))

    def _called(self, id: int, call: Any) -> None:
        if not call.exception():
            self._settle(id, WaitResponse.FromString(call.result()).job)
        elif not isinstance(error := self._connection.explain(call), Unavailable):
            self._settle(id, error)
        else:
            with self._lock:
                if id in self._wishes:
                    self._unsent[id] = None
