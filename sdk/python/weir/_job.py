from __future__ import annotations

import asyncio
import base64
import hashlib
import inspect
import threading
import typing
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future
from contextvars import ContextVar
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, ParamSpec, Protocol, TypeVar, overload

from . import _tracing
from ._codec import Codec, codec_for
from ._connection import Endpoint
from ._errors import JobFailed, Reject, Stopped
from ._info import state_name, time_of
from ._journal import Journal
from ._options import Duration, seconds
from ._spec import Call, result_of
from .v1 import job_pb2
from .v1.workers_pb2 import Children, Grant, SaveRequest, Use

P = ParamSpec("P")
R = TypeVar("R")

current_job: ContextVar[Job] = ContextVar("weir_job")

_MAX_CHILDREN = 100_000
_CHILDREN_IN_MESSAGE = 1_000
_BYTES_IN_MESSAGE = 900_000  # With one more child of the largest size, it is under 2 MiB.


class Host(Protocol):
    """What a job needs of whatever runs it."""

    @property
    def endpoint(self) -> Endpoint: ...

    def require_pipelines(self) -> None: ...

    def save(self, job: Job, request: SaveRequest) -> None: ...

    def outcomes(self, job: Job, wait: int, position: int) -> job_pb2.Outcomes: ...

    def report(
        self, job: Job, text: str = "", progress: job_pb2.Progress | None = None
    ) -> None: ...


class Job:
    """The job that a handler is running. A handler gets it through a parameter `job: weir.Job`.

    For a batch, the ids and keys are those of its first job.
    """

    def __init__(self, grant: Grant, host: Host, is_batch: bool = False) -> None:
        self._grant = grant
        self._first = grant.batch[0] if grant.batch else grant
        self._host = host
        self._is_batch = is_batch
        self._checkpoint = grant.checkpoint
        self._wrap: Callable[[bytes], bytes] = bytes  # Around a checkpoint.
        self._used: list[Use] = []
        self._wait: Children | None = None  # What the attempt ends with.
        self._threads: list[Future[Any]] = []
        self._failed_child: JobFailed | None = None
        self._saves = 0
        self.stopping = threading.Event()
        """Set when the job is cancelled or out of time, or the worker is shutting down.

        A handler that goes on for long after that is killed, with its process. An async handler is
        also cancelled, so it need not look.
        """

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
        return self._first.job.tenant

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
        if self.stopping.is_set():
            raise Stopped

    def progress(self, done: int, total: int = 0, message: str = "") -> None:
        """Says how far it has come, for `handle.progress()` and the dashboard. It never blocks."""
        self.raise_if_stopping()
        text = message[:256].encode(errors="replace").decode()
        self._host.report(self, progress=job_pb2.Progress(done=done, total=total, message=text))

    def used(self, **pools: int) -> None:
        """Says how much of a pool's rate it really used, as in `job.used(tokens=812)`."""
        self._host.require_pipelines()
        self._used += [Use(pool=pool, weight=weight) for pool, weight in pools.items()]

    @overload
    def step(
        self, name: str, function: Callable[P, Awaitable[R]], /, *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[R]: ...
    @overload
    def step(
        self, name: str, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[R]: ...
    def step(
        self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Awaitable[Any]:
        """Calls a function and stores what it returns, so that a retry or a resume skips it.

            chunks = await job.step("split", split, doc)

        The value is stored as JSON, and comes back as the type that the function says it returns.
        A function that is not async runs in a thread.
        """
        what = f"the step {name!r}"
        position, entry = self._take(what)
        returns = _codec_of_result(function)

        async def run() -> Any:
            value = entry["value"] if entry else None
            if value is None:
                self.raise_if_stopping()
                if inspect.iscoroutinefunction(function):
                    result = function(*args, **kwargs)
                else:
                    result = await asyncio.to_thread(function, *args, **kwargs)
                value = _text_of(returns, await result if inspect.isawaitable(result) else result)
                async with self._saving:
                    checkpoint = self._journal.put(position, what, value=value)
                    await self._save(SaveRequest(checkpoint=self._wrap(checkpoint)))
            return base64.b64decode(value) if returns.hint is bytes else returns.decode(value)

        return run()

    @overload
    def gather(
        self, calls: Iterable[Call[R]], *, timeout: Duration | None = None
    ) -> Awaitable[list[R]]: ...
    @overload
    def gather(
        self,
        calls: Iterable[Call[R]],
        *,
        timeout: Duration | None = None,
        return_exceptions: Literal[True],
    ) -> Awaitable[list[R | JobFailed]]: ...
    def gather(
        self,
        calls: Iterable[Call[Any]],
        *,
        timeout: Duration | None = None,
        return_exceptions: bool = False,
    ) -> Awaitable[list[Any]]:
        """Runs other jobs, as its children, and returns their results in order.

            vectors = await job.gather(embed.call(chunk) for chunk in chunks)

        Meanwhile it holds no slot and no permit: the handler ends here, and runs again from the top
        when they have finished. If one fails it raises JobFailed, or with `return_exceptions` has that
        in the list. Those that are unfinished after `timeout` are cancelled.
        """
        calls = list(calls)
        if len(calls) > _MAX_CHILDREN:
            raise Reject(f"job.gather() takes up to {_MAX_CHILDREN} jobs, not {len(calls)}")
        digest = hashlib.sha256()
        for spec in (call.spec for call in calls):
            digest.update(repr((spec.type, spec.key, spec.json, spec.raw)).encode())
        what = f"a gather of {len(calls)}"
        position, entry = self._take(what, digest.hexdigest()[:32])

        async def run() -> list[Any]:
            if not calls:
                return []
            if entry is None:
                await self._suspend(position, what, digest.hexdigest()[:32], calls, timeout)
                raise Stopped
            results = await asyncio.to_thread(lambda: list(self._results(entry["wait"], calls)))
            failure = next((each for each in results if isinstance(each, JobFailed)), None)
            if failure and not return_exceptions:
                self._failed_child = failure
                raise failure
            return results

        return run()

    def sleep(self, duration: Duration) -> Awaitable[None]:
        """Waits, for days if need be, with no slot and no permit. The handler then runs from the top."""
        length = max(seconds(duration), 1e-6)
        position, entry = self._take("a sleep")

        async def run() -> None:
            if entry is None:
                await self._suspend(position, "a sleep", "", [], length)
                raise Stopped

        return run()

    @cached_property
    def _journal(self) -> Journal:
        return Journal(self._checkpoint, self._grant.outcomes.wait)

    @cached_property
    def _saving(self) -> asyncio.Lock:
        return asyncio.Lock()

    def _take(self, what: str, digest: str = "") -> tuple[str, dict[str, Any] | None]:
        if self._is_batch:
            raise Reject(f"a batch task can't have {what}")
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            raise Reject(
                f"{what} needs a handler that is `async def`, and must be awaited"
            ) from None
        return self._journal.take(what, digest)

    async def _save(self, request: SaveRequest) -> None:
        self._saves += 1
        request.token, request.number = self.fence, self._saves
        await asyncio.to_thread(self._host.save, self, request)

    async def _suspend(
        self,
        position: str,
        what: str,
        digest: str,
        calls: list[Call[Any]],
        timeout: Duration | None,
    ) -> None:
        """Of waits that are made at the same time, the others are made by later runs."""
        async with self._saving:
            if self._wait:
                return
            await asyncio.to_thread(self._host.require_pipelines)
            wait, size, trace = Children(), 0, _tracing.traceparent()
            if timeout is not None:
                wait.timeout.FromMicroseconds(max(1, round(seconds(timeout) * 1e6)))
            for call in calls:
                if len(wait.jobs) == _CHILDREN_IN_MESSAGE or size > _BYTES_IN_MESSAGE:
                    await self._save(SaveRequest(children=wait.jobs))
                    wait.staged += len(wait.jobs)
                    del wait.jobs[:]
                    size = 0
                wait.jobs.append(call.spec)
                wait.jobs[-1].traceparent = call.spec.traceparent or trace
                size += call.spec.ByteSize()
            self._wait, self._pending = wait, (position, what, digest)

    def _end_with_wait(self) -> Children | None:
        """The wait enters the journal only with the ack, so that no step's checkpoint has it sooner."""
        if self._wait:
            self._wait.checkpoint = self._wrap(self._journal.put(*self._pending))
        return self._wait

    def _results(self, wait: int, calls: list[Call[Any]]) -> Iterator[Any]:
        page = self._grant.outcomes
        if page.wait != wait:
            page = self._host.outcomes(self, wait, 0)
        while True:
            for each in page.page:
                if each.state == job_pb2.Job.SUCCEEDED:
                    yield result_of(calls[each.position]._returns, each.job_id, each.result)
                else:
                    yield JobFailed(each.job_id, state_name(each.state), each.error)
            if page.next_position >= page.size:
                return
            page = self._host.outcomes(self, wait, page.next_position)


def _codec_of_result(function: Callable[..., Any]) -> Codec:
    if isinstance(function, type):
        return codec_for(function)
    plain = inspect.isfunction(function) or inspect.ismethod(function)
    return codec_for(
        typing.get_type_hints(function, include_extras=True).get("return", Any) if plain else Any
    )


def _text_of(codec: Codec, value: Any) -> str:
    if codec.hint is bytes:
        return base64.b64encode(value).decode()
    if isinstance(text := codec.encode(value), bytes):
        raise Reject("a step that returns bytes must say so, with `-> bytes`")
    try:
        codec.decode(text)
    except ValueError as error:
        raise Reject(f"a step returned what its type hint doesn't allow: {error}") from None
    return text
