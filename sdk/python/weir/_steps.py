"""The steps and waits of one attempt."""

from __future__ import annotations

import asyncio
import base64
import inspect
import threading
import typing
from collections.abc import Awaitable, Callable, Collection, Coroutine
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

from . import _signals, _step_errors, _tracing
from ._base_job import BaseJob
from ._branches import Branches
from ._checkpoint import Checkpoint, Entry
from ._codec import Codec, codec_for
from ._errors import InvalidSignal, JobFailed, Reject, SignalTimeout, Stopped
from ._functions import result_hint, signature_of
from ._gather import digest_of, digest_of_child, outcomes_of, results_of
from ._journal import Journal
from ._output import Output
from ._revisions import Revisions
from ._spec import Call
from .v1.job_pb2 import JobSpec
from .v1.workers_pb2 import Children, SaveRequest

_CHILDREN_IN_MESSAGE = 1_000
_BYTES_IN_MESSAGE = 900_000  # With one more child of the largest size, it is under 2 MiB.
_SMALL_SIGNAL_BYTES = 512

# The step's key and description.
_enclosing: ContextVar[tuple[str, str]] = ContextVar("weir_step", default=("", ""))


@dataclass
class _Wait:
    key: str
    entry: Entry | None
    what: str
    calls: list[Call[Any]]
    timeout: float | None
    signal: str = ""


class Steps:
    def __init__(self, job: BaseJob, output: Output) -> None:
        self.lasting_error: Exception | None = None  # The last that a wait's outcome has raised.
        self._job, self._output = job, output
        self._checkpoint = Checkpoint(job._checkpoint, job._parts)
        job._parts = ()
        self._journal = Journal(self._checkpoint, job._grant, job._host.source)
        self._revisions = Revisions(self._checkpoint.facts, job._grant.waits)
        output.resume(self._checkpoint.facts, self._checkpoint.entries, self._journal.last_wait())
        self._branches = Branches(output, self._checkpoint.facts)
        self._unfit: dict[BaseException, tuple[str, Entry]] = {}  # The waits that raised these.
        self._signals: dict[str, Entry] = {}  # Entries that now have their outcomes.
        self._gathers: list[_Wait] = []  # Those of earlier runs that this one has come to.
        self._failures: dict[str, Entry] = {}  # Of this run's steps.
        self._calling: list[str] = []  # The steps whose functions are running.
        self._open = 0  # Asked for, and not yet done.
        self._unstarted: dict[str, tuple[str, Coroutine[Any, Any, Any]]] = {}
        self._running: dict[asyncio.Future[None], asyncio.Task[Any] | None] = {}
        self._saving = asyncio.Lock()
        self._writing = threading.Lock()  # A thread goes on when its task is cancelled.
        self._saves = 0
        # With its key and entry, and the failures that may have led to it.
        self._wait: tuple[Children, str, Entry, dict[str, Entry]] | None = None
        self._ended = False

    @property
    def is_waiting(self) -> bool:
        return self._wait is not None

    def current(self, has_context: bool) -> str:
        """The key of the step that the caller is in, if any.

        A plain thread has no context, and is taken to work for the last step that has begun.
        """
        return _enclosing.get()[0] if has_context else "".join(self._calling[-1:])

    def step(
        self, name: str, function: Callable[..., Any], args: Any, kwargs: Any
    ) -> Awaitable[Any]:
        what, returns = f"the step {name!r}", _codec_of_result(function)

        async def call(key: str, head: Entry) -> Any:
            self._job.raise_if_stopping()
            outer = _enclosing.set((key, what))
            self._calling.append(key)
            try:
                if inspect.iscoroutinefunction(function):
                    result = function(*args, **kwargs)
                else:
                    result = await asyncio.to_thread(function, *args, **kwargs)
                return await result if inspect.isawaitable(result) else result
            except Exception as error:
                self._failures[key] = head | {"error": _step_errors.describe(error)}
                raise
            finally:
                self._calling.remove(key)
                _enclosing.reset(outer)

        async def run(key: str, entry: Entry | None) -> Any:
            head = {"what": what} | self._revisions.mark()
            if entry and self._revisions.is_stale(entry):
                self._journal.outdate_waits()
                entry = None
            if entry and "error" not in entry:
                self._output.skip_step(key, entry)
                try:
                    return _value_of(returns, entry["value"])
                except ValueError as error:
                    raise Reject(
                        f"{what} has finished, and its value no longer fits its type: {error}. "
                        "Make the type take it, or rename the step to run it again; then retry"
                    ) from None
            if entry and (failure := _step_errors.rebuild(entry["error"])) is not None:
                raise failure
            self._branches.end_read(key)
            await self._branches.catch_up()
            outside = self._output.outside
            value = _text_of(what, returns, await call(key, head))
            if entry:  # The waits that its failure led to may not come again.
                self._journal.outdate_waits()
            async with self._saving:
                await self._branches.let_run()
                request = self._numbered(SaveRequest())
                await asyncio.to_thread(self._save, request, key, head | {"value": value}, outside)
            return _value_of(returns, value)

        return self._take(what, None, run)

    def gather(
        self, calls: list[Call[Any]], timeout: float | None, lenient: bool
    ) -> Awaitable[Any]:
        what = f"a gather of {len(calls)}"

        async def run(key: str, entry: Entry | None) -> list[Any]:
            results = await self._results(_Wait(key, entry, what, calls, timeout)) if calls else []
            failure = next((each for each in results if isinstance(each, JobFailed)), None)
            if failure and not lenient:
                self.lasting_error = failure
                raise failure
            return results

        return self._take(what, digest_of(calls), run)

    def sleep(self, length: float) -> Awaitable[None]:
        async def run(key: str, entry: Entry | None) -> None:
            if entry is None:
                await self._suspend(_Wait(key, None, "a sleep", [], length))

        return self._take("a sleep", "", run)

    def signal(self, name: str, returns: Codec, timeout: float | None) -> Awaitable[Any]:
        what = f"a wait for the signal {name!r}"

        async def run(key: str, entry: Entry | None) -> Any:
            if entry is None:
                await self._suspend(_Wait(key, None, what, [], timeout, name))
            try:
                if (data := await self._signal_of(key, entry)) is None:
                    raise SignalTimeout(name)
                return _signals.value_of(name, returns, data)
            except SignalTimeout as error:
                self.lasting_error = error
                raise
            except InvalidSignal as error:
                if "refused" not in entry:
                    self._unfit[error] = key, entry
                    raise
            await self._suspend(_Wait(key, entry, what, [], timeout, name))

        return self._take(what, "", run)

    def refused(self, error: BaseException | None) -> dict[str, Entry]:
        """The entries of the waits whose InvalidSignal this is, or has in its group."""
        entries = {}
        for unfit, (key, entry) in self._unfit.items():
            if _is_in(unfit, error):
                entries[key] = entry | {"refused": True}
        return entries

    def save_refused(self, error: BaseException | None) -> None:
        """For what has ended the handler. A retry then makes those waits again. It may block."""
        if entries := self.refused(error):
            with self._writing:
                request = self._numbered(SaveRequest(keep_output=self._output.kept))
                self._write(request, "the wait", entries)
            self._job._host.save(self._job, request)

    def check(self) -> None:
        """For a handler that has returned."""
        for what, _ in self._unstarted.values():
            raise Reject(f"{what} was never awaited")

    def cancel(self, but: asyncio.Task[Any] | None) -> None:
        for task in set(self._running.values()) - {but}:
            if task:
                task.cancel()

    async def settle(self) -> None:
        """Lets the steps end that were running beside the handler, and starts no more."""
        self._ended = True
        if self._running:
            await asyncio.wait(list(self._running))
        for _, coroutine in self._unstarted.values():
            coroutine.close()

    def wait(self, has_failed: bool) -> Children | None:
        """The wait goes into the journal only with the ack, so that no step's checkpoint has it sooner.

        A step's failure that has ended the handler is not stored, so that the step is tried again.
        If the job has output, no wait is made either, as it would keep the failed code's chunks.
        """
        if not self._wait or (has_failed and self._output.is_used):
            return None
        children, key, entry, failures = self._wait
        entries = self._signals | ({} if has_failed else failures) | {key: entry}
        with self._writing:
            self._output.save_wait(key)
            self._write(children, "the wait", entries)
        return children

    def _take(
        self, what: str, digest: str | None, run: Callable[[str, Any], Awaitable[Any]]
    ) -> Awaitable[Any]:
        if self._job._is_batch:
            raise Reject(f"a batch task can't have {what}")
        if outer := _enclosing.get()[1]:
            raise Reject(f"{what} can't be inside {outer}")
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            raise Reject(
                f"{what} needs a handler that is `async def`, and must be awaited"
            ) from None
        # A handler with several asyncio tasks may come to them in any order.
        overlaps = self._open > 0 or asyncio.current_task() is not self._job._task
        key, entry = self._journal.take(what, digest, overlaps)
        self._open += 1

        async def tracked() -> Any:
            self._unstarted.pop(key, None)
            if self._ended:
                raise Stopped
            self._running[done := loop.create_future()] = asyncio.current_task()
            if entry:
                self._branches.begin_read(key)
            try:
                try:
                    value = await run(key, entry)
                except Exception:
                    await self._go_past(key)
                    raise
                await self._go_past(key)
                return value
            finally:
                self._branches.end_read(key)
                self._open -= 1
                del self._running[done]
                done.set_result(None)

        self._unstarted[key] = what, (coroutine := tracked())
        return coroutine

    async def _go_past(self, key: str) -> None:
        if key in self._output.marks:
            await self._branches.catch_up(to_marks=True)
        if not self._wait:
            self._output.go_past(key)
        else:  # What follows is for a later run, so `emit` must be raising by then.
            async with self._saving:
                pass

    async def _results(self, wait: _Wait) -> list[Any]:
        """Makes the wait, or makes it again, unless it has outcomes that the handler can go on with."""
        job, entry, calls = self._job, wait.entry, wait.calls
        if entry is None or self._has_other_children(entry, calls):
            await self._suspend(wait)
        if self._revisions.is_behind(entry["wait"], {call.spec.type for call in calls}):
            await self._suspend(wait)
        self._gathers.append(wait)
        outcomes = await asyncio.to_thread(list, outcomes_of(job, entry["wait"]))
        if any(each.resend for each in outcomes):
            await self._suspend(wait)
        children = list(zip((call.spec for call in calls), outcomes, strict=True))
        if types := self._revisions.mismatches(children):
            # From the first, as later ones may depend on its results.
            behind = (x for x in self._gathers if any(call.spec.type in types for call in x.calls))
            await self._suspend(next(behind))
        results, unfit = await asyncio.to_thread(results_of, job, calls, outcomes)
        if unfit and entry.get("refreshed") != job._host.source:
            await self._suspend(wait, fresh=unfit)
        for error in unfit.values():
            raise error
        self._revisions.give(children)
        return results

    async def _signal_of(self, key: str, entry: Entry) -> bytes | None:
        """None for a timeout. The next wait notes a small one, which spares later runs a call."""
        if "signal" in entry:
            return None if entry["signal"] is None else base64.b64decode(entry["signal"])
        job, outcomes = self._job, self._job._grant.outcomes
        if outcomes.wait != entry["wait"] or not outcomes.page:
            outcomes = await asyncio.to_thread(job._host.outcomes, job, entry["wait"], 0)
        data = None if outcomes.timed_out else outcomes.page[0].result
        if len(data or b"") <= _SMALL_SIGNAL_BYTES:
            text = None if data is None else base64.b64encode(data).decode()
            self._signals[key] = entry | {"signal": text}
        return data

    def _has_other_children(self, entry: Entry, calls: list[Call[Any]]) -> bool:
        """A wait's key is the same whatever the order within each payload."""
        if not (entry["value"] and self._journal.is_outdated(entry)):
            return False
        return bool(entry["value"] != "".join(map(digest_of_child, calls)))

    async def _suspend(self, wait: _Wait, fresh: Collection[int] = ()) -> typing.NoReturn:
        """Of waits that are made at the same time, the others are made by later runs."""
        if wait.entry is None:
            await self._branches.catch_up()
        failures = dict(self._failures)
        async with self._saving:
            if self._wait:
                raise Stopped
            if wait.entry is None:
                self._journal.check_new_wait(wait.what)
            digests = [digest_of_child(call) for call in wait.calls]
            places = self._journal.earlier_places(digests, wait.entry)
            entry = self._journal.wait_entry(wait.what, digests)
            if fresh:
                entry["refreshed"] = self._job._host.source
            if wait.entry:  # What came after it may have depended on its results.
                self._journal.outdate_waits()
            children, size, trace = Children(can_resend=True), 0, _tracing.traceparent()
            children.signal = wait.signal
            if wait.timeout is not None:
                children.timeout.FromMicroseconds(max(1, round(wait.timeout * 1e6)))
            for position, (call, place) in enumerate(zip(wait.calls, places, strict=True)):
                if len(children.jobs) == _CHILDREN_IN_MESSAGE or size > _BYTES_IN_MESSAGE:
                    request = self._numbered(SaveRequest(children=children.jobs, can_resend=True))
                    await asyncio.to_thread(self._job._host.save, self._job, request)
                    children.staged += len(children.jobs)
                    del children.jobs[:]
                    size = 0
                children.jobs.append(await self._spec_of(call, position))
                child = children.jobs[-1]
                child.traceparent = child.traceparent or trace
                self._revisions.adjust(child)
                if position in fresh:
                    child.fresh = True
                elif place:
                    child.keeps.CopyFrom(place)
                size += child.ByteSize()
            self._wait = children, wait.key, entry, failures
            try:
                await self._branches.let_run()
            finally:
                self._output.suspend(is_new_wait=wait.entry is None)
        raise Stopped

    async def _spec_of(self, call: Call[Any], position: int) -> JobSpec:
        if not call._large:
            return call.spec
        upload = partial(self._job._upload, f"job.gather(): the payload at {position}")
        return await asyncio.to_thread(call._uploaded, upload)

    def _numbered(self, request: SaveRequest) -> SaveRequest:
        self._saves += 1
        request.token, request.number = self._job.fence, self._saves
        return request

    def _save(self, request: SaveRequest, key: str, entry: Entry, outside: int) -> None:
        with self._writing:
            write = partial(self._write, request, entry["what"], {key: entry})
            self._output.save_step(key, entry, None if self._ended else outside, write)
            request.keep_output = self._output.kept
        self._job._host.save(self._job, request)

    def _write(self, into: SaveRequest | Children, what: str, entries: dict[str, Entry]) -> None:
        checkpoint, blobs = self._checkpoint.write(entries, partial(self._job._upload, what))
        into.checkpoint = self._job._wrap(checkpoint)
        into.checkpoint_blobs.extend(blobs)


def _is_in(error: BaseException, raised: BaseException | None) -> bool:
    group = getattr(raised, "exceptions", None)
    return error is raised or (isinstance(group, tuple) and any(_is_in(error, x) for x in group))


def _codec_of_result(function: Callable[..., Any]) -> Codec:
    if isinstance(function, type):
        return codec_for(function)
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return codec_for(Any)
    return codec_for(result_hint(function, signature_of(function, True).return_annotation))


def _value_of(codec: Codec, text: str) -> Any:
    return codec.decode(base64.b64decode(text, validate=True) if codec.hint is bytes else text)


def _text_of(what: str, codec: Codec, value: Any) -> str:
    try:
        if codec.hint is bytes:
            return base64.b64encode(codec.to_bytes(value)[:]).decode()
        return codec.to_text(value)
    except ValueError as error:
        raise Reject(f"{what} returned what can't be stored: {error}") from None
