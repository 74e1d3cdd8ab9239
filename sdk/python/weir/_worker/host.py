"""What a job needs of the coordinator while it runs."""

import os
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from .._base_job import BaseJob
from .._blobs import Blobs
from .._connection import Connection, Endpoint, pause
from .._errors import Invalid, NoRoom, Reject, Stopped, Unavailable
from .._features import too_old
from .._inbox import Inbox
from .._open_file import Data
from ..v1 import job_pb2
from ..v1.jobs_pb2 import ListOutcomesRequest, ListOutcomesResponse
from ..v1.workers_pb2 import Lease, SaveRequest, SaveResponse
from .reports import Reports


class WorkerHost:
    def __init__(
        self, endpoint: Endpoint, instance: str, source: str, tell: Callable[..., None]
    ) -> None:
        self.endpoint, self._instance, self.source = endpoint, instance, source
        self.public_url = ""
        self.reports = Reports()
        self._tell, self._is_old, self._pid = tell, False, os.getpid()
        self._flushes: dict[tuple[int, int], Inbox[None]] = {}
        self._blobs = Blobs(endpoint, patience=60)  # A transfer may wait 30 s for its turn.

    def on_stream(self, first: Lease) -> None:
        self.public_url, self._is_old = first.public_url, job_pb2.RESOURCES not in first.features

    def on_stored(self, token: int, count: int) -> None:
        if inbox := self._flushes.get((token, count)):
            inbox.put(None)

    def require(self, what: str) -> None:
        if self._is_old:
            raise Reject(too_old(self.endpoint, what))

    def emit(self, job: BaseJob, chunk: job_pb2.Chunk) -> None:
        if os.getpid() != self._pid:
            raise Reject("job.emit() works only in the job's own process, and this is a fork")
        self._tell("chunk", job.fence, chunk.kind, chunk.data)

    def flush(self, job: BaseJob, count: int) -> None:
        inbox = self._flushes[job.fence, count] = Inbox()
        try:
            self._tell("flush", job.fence, count)
            while not inbox.wait(time.monotonic() + 0.1):
                job.raise_if_stopping()
        finally:
            del self._flushes[job.fence, count]

    def upload(self, job: BaseJob, data: Data) -> job_pb2.Blob:
        return self._blobs.upload(data, job.raise_if_stopping)

    def download(self, job: BaseJob, blob: job_pb2.Blob, to_file: bool = False) -> Data:
        return self._blobs.download(job.id, blob, to_file, job.raise_if_stopping)

    def save(self, job: BaseJob, request: SaveRequest) -> None:
        request.instance = self._instance
        try:
            self._call(job, "Workers/Save", request, SaveResponse)
        except Invalid:
            # If its attempt has ended, the order to stop is on its way.
            if job.stopping.wait(1):
                raise Stopped from None
            raise

    def outcomes(self, job: BaseJob, wait: int, position: int) -> job_pb2.Outcomes:
        request = ListOutcomesRequest(id=job.id, wait=wait, position=position, reads_blobs=True)
        response: ListOutcomesResponse = self._call(
            job, "Jobs/ListOutcomes", request, ListOutcomesResponse
        )
        return response.outcomes

    def report(
        self, job: BaseJob, text: str = "", progress: job_pb2.Progress | None = None
    ) -> None:
        self.reports.add(job.fence, text, progress)

    @cached_property
    def _connection(self) -> Connection:
        return Connection(self.endpoint)

    def _call(self, job: BaseJob, method: str, request: Any, kind: Any) -> Any:
        while True:
            job.raise_if_stopping()
            try:
                return self._connection.once(method, request, kind, timeout=3)
            except (Unavailable, NoRoom):
                pause(2)
