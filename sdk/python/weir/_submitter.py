import threading
import time
import uuid
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field

from ._connection import Connection, Stream, pause
from ._errors import NoRoom, Unavailable, WeirError
from .v1.job_pb2 import APPS
from .v1.jobs_pb2 import SubmitRequest, SubmitResponse, SubmitStreamRequest, SubmitStreamResponse

MAX_JOBS = 10_000
_MESSAGE_BYTES = 200_000


@dataclass
class _Pending:
    request: SubmitRequest
    size: int
    began: float = field(default_factory=time.monotonic)
    answer: "Future[SubmitResponse]" = field(default_factory=Future)


class Submitter:
    """Sends requests on one stream. Those that arrive while a message is on its way share the next.

    Each gets an id, so that sending it again makes no second job.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._changed = threading.Condition()
        self._pending: deque[_Pending] = deque()
        self._stream: Stream[SubmitStreamResponse] | None = None
        threading.Thread(target=self._run, name="weir-submit", daemon=True).start()

    def submit(self, request: SubmitRequest) -> "Future[SubmitResponse]":
        request.request_id = request.request_id or uuid.uuid4().hex
        pending = _Pending(request, request.ByteSize() + 8)
        pending.answer.set_running_or_notify_cancel()
        with self._changed:
            if self._connection.closed:
                raise WeirError("the client is closed")
            self._pending.append(pending)
            self._changed.notify()
        return pending.answer

    def wake(self) -> None:
        with self._changed:
            self._changed.notify()

    def _take(self) -> list[_Pending]:
        with self._changed:
            self._changed.wait_for(lambda: self._pending or self._connection.closed)
            batch: list[_Pending] = []
            size = jobs = 0
            while self._pending:
                size += self._pending[0].size
                jobs += len(self._pending[0].request.jobs)
                if batch and (size > _MESSAGE_BYTES or jobs > MAX_JOBS):
                    break
                batch.append(self._pending.popleft())
            return batch

    def _run(self) -> None:
        failures = 0
        while batch := self._take():
            try:
                self._send(batch)
                failures = 0
            except Exception as error:
                self._stream = None
                self._fail(batch, error)
                pause(failures := failures + 1)

    def _send(self, batch: list[_Pending]) -> None:
        if APPS not in self._connection.features():
            for each in batch:
                self._send_without_id(each)
        elif batch[0].size > _MESSAGE_BYTES:
            response = self._connection.once("Jobs/Submit", batch[0].request, SubmitResponse)
            batch[0].answer.set_result(response)
        else:
            if self._stream is None:
                self._stream = Stream(self._connection, "Jobs/SubmitStream", SubmitStreamResponse)
            self._stream.send(SubmitStreamRequest(requests=[each.request for each in batch]))
            for each, response in zip(batch, self._stream.receive().responses, strict=True):
                each.answer.set_result(response)

    def _send_without_id(self, each: _Pending) -> None:
        """An older coordinator knows no ids, so this is not sent again."""
        try:
            each.answer.set_result(
                self._connection.once("Jobs/Submit", each.request, SubmitResponse)
            )
        except WeirError as error:
            each.answer.set_exception(error)

    def _fail(self, batch: list[_Pending], error: Exception) -> None:
        passing = isinstance(error, Unavailable | NoRoom)
        give_up_before = time.monotonic() - self._connection.patience()
        with self._changed:
            waiting, self._pending = [*batch, *self._pending], deque()
            failed = []
            for position, each in enumerate(waiting):
                lost = each.began <= give_up_before if passing else position < len(batch)
                if lost or self._connection.closed:
                    failed.append(each)
                else:
                    self._pending.append(each)
        for each in failed:
            each.answer.set_exception(error)
