"""Reading a job's output."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any

from ._chunks import value_in
from ._errors import JobFailed, NoRoom, NotFound, Reject, Unavailable, WeirError
from ._inbox import AsyncInbox, Inbox
from ._info import state_name
from ._job import current_job
from ._link import Link, Submitted
from ._process import spawn
from ._transport import Rpc
from .v1.job_pb2 import Job
from .v1.jobs_pb2 import ReadOutputRequest, ReadOutputResponse

_AHEAD_BYTES = 4 << 20

_Item = bytes | WeirError | None  # None asks for a new call.


@dataclass(frozen=True)
class Restart:
    """A retry has dropped output that the reader has had. Forget it all, as it now starts again."""


class _Call:
    """It ends itself when it is far ahead of its reader, so that a slow one costs little memory."""

    def __init__(
        self, link: Link, request: ReadOutputRequest, put: Callable[[_Item], None]
    ) -> None:
        self.taken = self._received = 0
        self._put, self._has_ended = put, False
        self._rpc = link.connection.start("Jobs/ReadOutput", self._hear)
        self._rpc.send(request.SerializeToString(), is_last=True)

    def end(self) -> None:
        """In another thread, as the garbage collector may call it in the middle of a write."""
        if not self._has_ended:
            with contextlib.suppress(RuntimeError):  # The program is exiting.
                spawn(self._rpc.cancel)

    def _hear(self, rpc: Rpc, item: bytes | WeirError) -> None:
        if self._has_ended:
            return
        self._put(item)
        if isinstance(item, WeirError):
            self._has_ended = True
            return
        self._received += len(item)
        if self._received - self.taken > _AHEAD_BYTES:
            self._has_ended = True
            rpc.cancel()
            self._put(None)


class _Reader:
    """What the blocking stream and the async one share."""

    def __init__(self, link: Link, handle: Submitted[Any], cursor: str | None) -> None:
        self.cursor = cursor or None
        self.state = Job.STATE_UNSPECIFIED  # Until all has been read.
        self._link, self._handle = link, handle
        self._began, self._failures = time.monotonic(), 0

    def call(self, put: Callable[[_Item], None]) -> _Call:
        request = ReadOutputRequest(id=self._handle.id, cursor=self.cursor, follow=True)
        return _Call(self._link, request, put)

    def values(self, call: _Call, data: bytes) -> Iterator[Any]:
        response, self._failures = ReadOutputResponse.FromString(data), 0
        call.taken += len(data)
        if response.restarted:
            self.cursor = None
            yield Restart()
        for emitted in response.output:
            for count, chunk in enumerate(emitted.chunks, emitted.first + 1):
                self.cursor = f"{emitted.token}-{count}"
                try:
                    value = value_in(chunk)
                except ValueError as error:
                    raise WeirError(f"the output of job {self._handle.id}: {error}") from None
                yield value
        self.state = response.state

    def pause_after(self, error: WeirError | None) -> float:
        """Once the coordinator has been reached, reading goes on however long it is away."""
        if isinstance(error, NotFound) and self._handle.outcome == "cached":
            self.state = Job.SUCCEEDED  # Its result has outlived the job and its output.
        if error is None or self.state:
            return 0
        connection = self._link.connection
        if not isinstance(error, Unavailable | NoRoom) or not (
            connection.reached or connection.has_patience(self._began, error)
        ):
            raise error
        self._failures += 1
        return connection.pause_length(self._failures)

    def failure(self) -> JobFailed:
        """It blocks."""
        job = self._link.get(self._handle.id)
        while job.superseded_by:
            job = self._link.get(job.superseded_by)
        has_error = self.state == Job.FAILED and job.errors
        return JobFailed(job.id, state_name(self.state), job.errors[-1].error if has_error else "")


def _read(reader: _Reader) -> Generator[Any, None, None]:
    if (job := current_job.get(None)) and job._is_on_its_loop():
        raise Reject("stream() would block every async task; use a handle of `app.async_client`")
    while not reader.state:
        inbox: Inbox[_Item] = Inbox()
        call = reader.call(inbox.put)
        try:
            while isinstance(item := inbox.get(), bytes):
                yield from reader.values(call, item)
        finally:
            call.end()
        time.sleep(reader.pause_after(item))
    if reader.state != Job.SUCCEEDED:
        raise reader.failure()


async def _read_async(reader: _Reader) -> AsyncGenerator[Any, None]:
    while not reader.state:
        inbox: AsyncInbox[_Item] = AsyncInbox()
        call = reader.call(inbox.put)
        try:
            while isinstance(item := await inbox.get(), bytes):
                for value in reader.values(call, item):
                    yield value
        finally:
            call.end()
        await asyncio.sleep(reader.pause_after(item))
    if reader.state != Job.SUCCEEDED:
        raise await asyncio.to_thread(reader.failure)


class _Resumable:
    _next: Any = None  # The generator for `next`.

    def __init__(self, link: Link, handle: Submitted[Any], cursor: str | None) -> None:
        self._reader = _Reader(link, handle, cursor)

    @property
    def cursor(self) -> str | None:
        """Where it is. `handle.stream(cursor)` goes on from there, in any process."""
        return self._reader.cursor

    def close(self) -> None:
        """Stops reading after `next`. Leaving a loop does that too, and so does dropping it."""
        self._next = None


# A loop has a generator of its own, so leaving it ends the call even if the stream is kept.


class Stream(_Resumable):
    """A job's chunks, for `for` or `next()`. After a `break`, another loop goes on from there."""

    def __iter__(self) -> Iterator[Any]:
        self.close()
        return _read(self._reader)

    def __next__(self) -> Any:
        chunks, self._next = self._next or _read(self._reader), None
        value = next(chunks)
        self._next = chunks
        return value


class AsyncStream(_Resumable):
    """A `Stream` for `async for` or `anext()`."""

    def __aiter__(self) -> AsyncGenerator[Any, None]:
        self.close()
        return _read_async(self._reader)

    async def __anext__(self) -> Any:
        # A cancel, as by a timeout, ends the generator but not the stream.
        chunks, self._next = self._next or _read_async(self._reader), None
        value = await anext(chunks)
        self._next = chunks
        return value
