from __future__ import annotations

import asyncio
import itertools
import weakref
from collections.abc import AsyncIterator, Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, overload

from . import _tracing
from ._client import WHOLE_POOL, Client, Handle, Path
from ._codec import codec_for
from ._errors import SomeRefused
from ._inbox import AsyncInbox
from ._info import Deletion, JobInfo, Progress, ScheduleInfo
from ._link import (
    Response,
    Submitted,
    signal_of,
    submitted,
    too_late,
    value_of,
    values_at_hand,
    waiting,
)
from ._options import Duration, Filter, ScheduleOptions, seconds
from ._permit import Permit
from ._spec import Call, R, R_co
from ._stream import AsyncStream
from ._waiter import Ending
from .v1.jobs_pb2 import SendSignalRequest

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class AsyncHandle(Submitted[R_co]):
    """A `Handle` for async code."""

    def __init__(self, client: AsyncClient, *fields: Any) -> None:
        super().__init__(*fields)
        self._client = client

    async def result(self, timeout: Duration | None = None) -> R_co:
        """Waits for the result. Raises JobFailed, or TimeoutError while the job goes on."""
        return (await self._client.results([self], timeout))[0]

    async def info(self, *, payload: bool = False) -> JobInfo:
        """Its state, progress and last error, and if asked its payload."""
        return await asyncio.to_thread(self._blocking().info, payload=payload)

    async def progress(self) -> Progress | None:
        """What it last reported."""
        return (await self.info()).progress

    async def explain(self) -> list[str]:
        """Sentences that say what it is waiting for."""
        return await asyncio.to_thread(self._blocking().explain)

    async def log(self) -> str:
        """The last 16 KiB that its handler has logged."""
        return await asyncio.to_thread(self._blocking().log)

    def stream(self, cursor: str | None = None) -> AsyncStream:
        """What the job emits, for `async for`. See `Handle.stream`."""
        return AsyncStream(self._client._blocking._link, self, cursor)

    async def stream_url(self, valid_for: Duration | None = None) -> str:
        """A link to this job's output for a browser's EventSource. By default it lasts an hour."""
        return await asyncio.to_thread(self._blocking().stream_url, valid_for)

    async def send_signal(self, name: str, value: Any = None, *, request_id: str = "") -> int:
        """Gives the job a value for `job.wait_for_signal(name)`. See `Handle.send_signal`."""
        return await self._client._send_signal(signal_of(name, value, request_id, id=self.id))

    async def cancel(self) -> bool:
        """Stops it, and its children. Returns False if it has already succeeded or failed."""
        return await asyncio.to_thread(self._blocking().cancel)

    async def delete(self, *, purge: bool = False) -> Deletion:
        """Removes it for good, as `Client.delete` does."""
        return await asyncio.to_thread(self._blocking().delete, purge=purge)

    async def retry(self, *, from_start: bool = False) -> AsyncHandle[R_co]:
        """Queues a failed or cancelled job again, with fresh attempts. See `Handle.retry`."""
        handle = await asyncio.to_thread(self._blocking().retry, from_start=from_start)
        return AsyncHandle(self._client, handle.id, None, self._returns)

    def _blocking(self) -> Handle[Any]:
        return self._client._blocking.handle(self.id)


class AsyncClient:
    """A `Client` for async code, with the same arguments. It belongs to no one event loop."""

    def __init__(
        self,
        address: str | None = None,
        *,
        api_key: str | None = None,
        tls_ca: Path | None = None,
        tls_cert: Path | None = None,
        tls_key: Path | None = None,
        patience: Duration = 30,
    ) -> None:
        self._blocking = Client(
            address,
            api_key=api_key,
            tls_ca=tls_ca,
            tls_cert=tls_cert,
            tls_key=tls_key,
            patience=patience,
        )
        self._turns: weakref.WeakValueDictionary[Hashable, asyncio.Lock] = (
            weakref.WeakValueDictionary()
        )

    async def submit(self, call: Call[R], *, request_id: str = "") -> AsyncHandle[R]:
        """Submits a job, and returns once it is on disk. `task.asubmit(payload)` is short for this."""
        try:
            return (await self.submit_many([call], request_id=request_id))[0]
        except SomeRefused as refused:
            raise refused.answers[0] from None

    async def submit_many(
        self, calls: Iterable[Call[R]], *, request_id: str = ""
    ) -> list[AsyncHandle[R]]:
        """Submits many jobs at little more than the cost of one. It may raise SomeRefused."""
        if not (calls := list(calls)):
            return []
        inbox: AsyncInbox[Response] = AsyncInbox()
        with _tracing.submitting(calls[0].spec.type, len(calls)):
            if any(call.spec.sequence for call in calls):
                async with self._turn("submit"):
                    calls, count = await self._send(calls, request_id, inbox.put)
            else:
                calls, count = await self._send(calls, request_id, inbox.put)
            responses = [await inbox.get() for _ in range(count)]
            return submitted(calls, responses, partial(AsyncHandle, self))

    async def results(
        self, handles: Iterable[AsyncHandle[R]], timeout: Duration | None = None
    ) -> list[R]:
        """Waits for many jobs at once, and raises as `AsyncHandle.result` does."""
        handles = list(handles)
        inbox: AsyncInbox[Ending] = AsyncInbox()
        endings: dict[int, Any] = {}
        values: list[R] = []
        cached = values_at_hand(handles)
        if others := [each for each in handles if each._call_again and each not in cached]:
            cached |= await asyncio.to_thread(self._blocking._fetch_cached, others)
        link = self._blocking._link

        async def value(handle: AsyncHandle[R]) -> Any:
            while handle.id not in endings:
                endings.update([await inbox.get()])
            job = endings[handle.id]
            if not isinstance(job, Exception) and job.HasField("result_blob"):
                return await asyncio.to_thread(value_of, link, handle, job)
            return value_of(link, handle, job)

        async def collect() -> None:
            for handle in handles:
                values.append(cached[handle] if handle in cached else await value(handle))

        with waiting(link, [each for each in handles if each not in cached], inbox.put):
            try:
                await asyncio.wait_for(collect(), None if timeout is None else seconds(timeout))
            except asyncio.TimeoutError:
                raise too_late(handles[len(values)]) from None
        return values

    @overload
    def handle(self, id: int, returns: type[R]) -> AsyncHandle[R]: ...
    @overload
    def handle(self, id: int) -> AsyncHandle[Any]: ...
    def handle(self, id: int, returns: Any = Any) -> AsyncHandle[Any]:
        """The job with this id."""
        return AsyncHandle(self, id, None, codec_for(returns))

    async def send_signal(
        self,
        name: str,
        value: Any = None,
        *,
        type: str,
        key: str,
        tenant: str = "",
        request_id: str = "",
    ) -> int:
        """As `Handle.send_signal`, to the unfinished job that has this type and key."""
        request = signal_of(name, value, request_id, type=type, key=key, tenant=tenant)
        return await self._send_signal(request)

    async def jobs(self, **filter: Unpack[Filter]) -> AsyncIterator[JobInfo]:
        """The jobs that match, newest first. Use it with `async for`."""
        jobs = await asyncio.to_thread(self._blocking.jobs, **filter)
        while some := await asyncio.to_thread(lambda: list(itertools.islice(jobs, 100))):
            for job in some:
                yield job

    async def count(self, **filter: Unpack[Filter]) -> int:
        """How many jobs match."""
        return await asyncio.to_thread(self._blocking.count, **filter)

    async def cancel_all(self, **filter: Unpack[Filter]) -> int:
        """Cancels the unfinished jobs that match, and returns how many."""
        return await asyncio.to_thread(self._blocking.cancel_all, **filter)

    async def retry_all(self, *, from_start: bool = False, **filter: Unpack[Filter]) -> int:
        """Retries the failed jobs that match, and returns how many."""
        return await asyncio.to_thread(self._blocking.retry_all, from_start=from_start, **filter)

    async def delete(self, *, purge: bool = False, **filter: Unpack[Filter]) -> Deletion:
        """Removes the jobs that match for good, as `Client.delete` does."""
        return await asyncio.to_thread(self._blocking.delete, purge=purge, **filter)

    def permit(
        self, *pools: str, priority: int = 0, tenant: str = "", timeout: Duration | None = None
    ) -> Permit:
        """As `weir.permit`, on this client's coordinator. Use it with `async with`."""
        return self._blocking.permit(*pools, priority=priority, tenant=tenant, timeout=timeout)

    async def set_pool(
        self, name: str, *, key: str = WHOLE_POOL, limit: int | None = None, rate: str | None = None
    ) -> None:
        """Changes the limit or the rate of a pool, or of one key of it, as `Client.set_pool` does."""
        await asyncio.to_thread(self._blocking.set_pool, name, key=key, limit=limit, rate=rate)

    async def reset_pool(self, name: str, *, key: str = WHOLE_POOL) -> None:
        """Undoes `set_pool`."""
        await asyncio.to_thread(self._blocking.reset_pool, name, key=key)

    async def set_schedule(
        self, name: str, call: Call[Any], **when: Unpack[ScheduleOptions]
    ) -> ScheduleInfo:
        """Adds or changes a schedule at run time, which needs the role admin."""
        return await asyncio.to_thread(self._blocking.set_schedule, name, call, **when)

    async def schedules(self) -> list[ScheduleInfo]:
        """All of them, in order of name."""
        return await asyncio.to_thread(self._blocking.schedules)

    async def pause_schedule(self, name: str) -> None:
        """It submits nothing until it is resumed."""
        await asyncio.to_thread(self._blocking.pause_schedule, name)

    async def resume_schedule(self, name: str) -> None:
        """Undoes `pause_schedule`."""
        await asyncio.to_thread(self._blocking.resume_schedule, name)

    async def run_schedule(self, name: str) -> AsyncHandle[Any]:
        """Submits its job now."""
        return self.handle((await asyncio.to_thread(self._blocking.run_schedule, name)).id)

    async def remove_schedule(self, name: str) -> None:
        """Undoes `set_schedule`."""
        await asyncio.to_thread(self._blocking.remove_schedule, name)

    async def close(self) -> None:
        """Ends its calls and waits. If it is used again, it connects again."""
        self._blocking.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _send(
        self, calls: Sequence[Call[R]], request_id: str, reply: Callable[[Response], None]
    ) -> tuple[Sequence[Call[R]], int]:
        link = self._blocking._link
        if any(call._large for call in calls):
            calls = await asyncio.to_thread(link.uploaded, calls)
        return calls, link.send(calls, request_id, reply)

    async def _send_signal(self, request: SendSignalRequest) -> int:
        async with self._turn(
            (request.id, request.type, request.key, request.tenant, request.name)
        ):
            return await asyncio.to_thread(self._blocking._link.send_signal, request)

    def _turn(self, what: Hashable) -> asyncio.Lock:
        """Keeps concurrent calls in the order in which they began, though they go through threads."""
        return self._turns.setdefault((asyncio.get_running_loop(), what), asyncio.Lock())
