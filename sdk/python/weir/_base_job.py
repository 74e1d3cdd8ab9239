from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Container, Sequence
from concurrent.futures import Future
from datetime import datetime
from typing import Any, Protocol

from ._connection import Endpoint
from ._errors import Reject, Stopped, TooLarge
from ._info import time_of
from ._open_file import Data
from .v1 import job_pb2
from .v1.workers_pb2 import Grant, SaveRequest, Use


class Host(Protocol):
    """What a job needs of whatever runs it."""

    @property
    def endpoint(self) -> Endpoint: ...

    @property
    def source(self) -> str:
        """A digest of the app's source files."""

    @property
    def public_url(self) -> str:
        """Where outsiders reach the coordinator over HTTP, if they can."""

    def require(self, what: str) -> None:
        """Rejects the job if the coordinator is from before signals and output."""

    def emit(self, job: BaseJob, chunk: job_pb2.Chunk) -> None: ...

    def flush(self, job: BaseJob, count: int) -> None:
        """Returns once that many of the job's chunks are stored."""

    def upload(self, job: BaseJob, data: Data) -> job_pb2.Blob:
        """It may raise TooLarge."""

    def download(self, job: BaseJob, blob: job_pb2.Blob, to_file: bool = False) -> Data: ...

    def save(self, job: BaseJob, request: SaveRequest) -> None: ...

    def outcomes(self, job: BaseJob, wait: int, position: int) -> job_pb2.Outcomes: ...

    def report(
        self, job: BaseJob, text: str = "", progress: job_pb2.Progress | None = None
    ) -> None: ...


class BaseJob:
    """A running job's grant, checkpoint and stop signal. `Job` adds steps and waits."""

    _resources: dict[str, int] = {}  # Its grant's sizes, by "NAME[:KEY]" and in order.
    _left_out: Container[int] = ()  # The positions in its batch that the handler is not given.
    _is_mixed = False  # Its batch has jobs of several tenants.

    def __init__(self, grant: Grant, host: Host, is_batch: bool = False) -> None:
        self._grant = grant
        self._first = grant.batch[0] if grant.batch else grant
        self._host = host
        self._is_batch = is_batch
        self._checkpoint = grant.checkpoint
        self._parts: Sequence[tuple[job_pb2.Blob, bytes]] = ()  # The checkpoint's blobs.
        self._wrap: Callable[[bytes], bytes] = bytes  # Around a checkpoint.
        self._used: list[Use] = []
        self._threads: list[Future[Any]] = []
        self._task: asyncio.Task[Any] | None = None  # While an async handler runs.
        self._is_stopping = False

    @property
    def stopping(self) -> threading.Event:
        """Set when the job is cancelled or out of time, or the worker is shutting down.

        A handler that goes on for long after that is killed, with its process. An async handler is
        also cancelled, so it need not look.
        """
        # Making one takes a tenth of a quick job's time, and few jobs ask for it.
        event: threading.Event | None = vars(self).get("_stopping")
        return event or vars(self).setdefault("_stopping", threading.Event())

    @property
    def id(self) -> int:
        return self._first.job_id

    @property
    def type(self) -> str:
        return self._first.job.type

    @property
    def key(self) -> str:
        return self._first.job.key

    @property
    def tenant(self) -> str:
        """Whose job it is. In a batch of several tenants it raises, so use `tenants` there."""
        if self._is_mixed:
            raise RuntimeError("this batch has several tenants; job.tenants has each payload's")
        return self._first.job.tenant

    @property
    def tenants(self) -> list[str]:
        """The tenant of each payload of a batch, in order."""
        grants = enumerate(self._grant.batch or [self._grant])
        return [each.job.tenant for position, each in grants if position not in self._left_out]

    @property
    def attempt(self) -> int:
        """Counts from 1. Going on after a wait is no new attempt."""
        return self._first.attempt

    @property
    def fence(self) -> int:
        """Rises with every run. A resource that refuses lower ones than it has seen is safe."""
        return self._grant.token

    @property
    def at(self) -> datetime | None:
        """The time that it was scheduled for."""
        return time_of(self._first.job.at) if self._first.job.HasField("at") else None

    @property
    def traceparent(self) -> str:
        """The W3C trace context that it was submitted with."""
        return self._first.job.traceparent

    def raise_if_stopping(self) -> None:
        """Call it now and then in a long handler that is not async. `progress` does too."""
        if self._is_stopping:
            raise Stopped

    def progress(self, done: int, total: int = 0, message: str = "") -> None:
        """Says how far it has come, for `handle.progress()` and the dashboard. It never blocks."""
        self.raise_if_stopping()
        text = message[:256].encode(errors="replace").decode()
        if not self._is_mixed:
            self._host.report(self, progress=job_pb2.Progress(done=done, total=total, message=text))

    def used(self, **pools: int) -> None:
        """Says how much of a pool's rate it really used, as in `job.used(tokens=812)`.

        For a batch, give the total. A later call for the same pool replaces this one.
        """
        uses = [Use(pool=pool, weight=weight) for pool, weight in pools.items()]
        self._used = [each for each in self._used if each.pool not in pools] + uses

    def _upload(self, what: str, data: Data) -> job_pb2.Blob:
        try:
            return self._host.upload(self, data)
        except TooLarge as error:
            raise Reject(f"{what} can't be stored: {error}") from None

    def _stop(self) -> None:
        self._is_stopping = True
        self.stopping.set()

    def _is_on_its_loop(self) -> bool:
        try:
            return self._task is not None and self._task.get_loop() is asyncio.get_running_loop()
        except RuntimeError:
            return False
