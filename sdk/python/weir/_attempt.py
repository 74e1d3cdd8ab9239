"""Runs a task's function for one grant, and turns what comes of it into an ack."""

import asyncio
import contextlib
import inspect
import re
import time
from collections.abc import Awaitable, Mapping
from typing import Any

from . import _claims, _tracing
from ._app import Task
from ._base_job import Host
from ._blobs import MAX_INLINE_BYTES
from ._errors import Overloaded, Reject, Stopped
from ._failure import message_of, traceback_of
from ._files import UNCHANGED, FileRun, MissingFile
from ._job import Job, current_job
from ._open_file import Data
from ._options import seconds
from ._signature import NO_PAYLOAD
from ._sized import parse
from .v1 import job_pb2
from .v1.workers_pb2 import Ack, Grant

Ending = job_pb2.Attempt
_SUCCEEDED = Ending.SUCCEEDED

_INLINE_BYTES_IN_BATCH = 24 << 20  # An ack may have 32 MiB.
_NO_CALL = object()
_NO_LOOP = re.compile("no (running|current) event loop")


class Attempt:
    """It gives an ack whatever is raised."""

    holds_resources = False
    _true_sizes: dict[str, int] | None = None
    _misfit = ""

    def __init__(
        self, task: Task[Any, Any], grant: Grant, host: Host, roots: Mapping[str, str]
    ) -> None:
        self.task, self.token = task, grant.token
        self.job = Job(grant, host, task._is_batch)
        self.error: BaseException | None = None
        self._grants = [grant] if self.job._first is grant else list(grant.batch)
        self._roots = roots
        self._file: FileRun | None = None
        self._began = 0
        self.micros = 0
        self._unrun: dict[int, Ack] = {}  # For jobs that the function is not given, by position.
        self._inline_bytes = 0
        # Results to upload. Until then, a blob's id is an index here.
        self._large: list[Data] = []
        if grant.resources:
            self.job._resources = dict(map(parse, grant.resources))
        if task._is_batch:
            self.job._left_out = self._unrun
            self.job._is_mixed = len({each.job.tenant for each in self._grants}) > 1

    @property
    def may_ask_for_more(self) -> bool:
        return not all(each.job.claims_added for each in self._grants)

    def refuse(self, true_sizes: dict[str, int], misfit: str) -> None:
        """Its resources will not be loaded, so running it only hands its jobs back, or rejects them.

        `true_sizes` is empty unless the grant has one too small. `misfit` is why it can't run here.
        """
        self._true_sizes, self._misfit = true_sizes, misfit

    def forget(self) -> None:
        """Once it has ended. A traceback keeps the handler's variables, and so its resources."""
        self.error = self.job._made_steps = self.job._made_output = None
        self.job._threads = []

    def stop(self) -> None:
        """Call it on the loop."""
        if self.job._task:
            self.job._task.cancel()
        if steps := self.job._made_steps:
            steps.cancel(but=self.job._task)

    def run(self, loop: asyncio.AbstractEventLoop) -> Ack:
        """In a context of its own. An awaitable that the function returns is awaited on the loop."""
        current_job.set(self.job)
        self._began = time.perf_counter_ns()
        try:
            with _tracing.running(self._grants):
                payload = self._payload()
                value = (
                    self._call_wrapper(payload) if self.task._wraps_async else self._call(payload)
                )
                if value is not None and inspect.isawaitable(value):
                    value = self._await_on(loop, value)
                ack = self._success(value)
        except BaseException as error:
            ack = self._failure(error)
        return self._complete(ack)

    async def run_async(self) -> Ack:
        current_job.set(self.job)
        self._began = time.perf_counter_ns()
        files, grant = self.task._takes_files, self._grants[0]
        reads = files or grant.checkpoint_blobs or grant.job.HasField("blob")
        try:
            self.job._task = asyncio.current_task()
            with _tracing.running(self._grants):
                payload = await asyncio.to_thread(self._payload) if reads else self._payload()
                ack = self._success(None if payload is _NO_CALL else await self._call(payload))
        except BaseException as error:
            ack = self._failure(error)
        self.job._task = None
        if self.job._made_steps or self.job._threads:
            await self._settle()
        steps = self.job._made_steps
        if files or self._large or (steps and (steps.is_waiting or steps.refused(self.error))):
            return await asyncio.to_thread(self._complete, ack)
        return self._complete(ack)

    def _call_wrapper(self, payload: Any) -> Any:
        """A decorator of an async function may run a loop of its own, or want to start a task on
        the running one. Only calling it tells, and in the second case the function has not begun.
        """
        try:
            value = self._call(payload)
        except RuntimeError as error:
            if not _NO_LOOP.search(message_of(error)):
                raise
        else:
            if not isinstance(value, asyncio.Task) or value.get_loop().is_running():
                return value
            value.cancel()  # asyncio has made up a loop for it, which nobody runs.

        async def call_on_loop() -> Any:
            return await self._call(payload)

        return call_on_loop()

    def _await_on(self, loop: asyncio.AbstractEventLoop, awaitable: Awaitable[Any]) -> Any:
        async def run() -> tuple[Any, BaseException | None]:
            try:
                self.job._task = asyncio.current_task()
                if self.job._is_stopping:
                    self.stop()
                return await awaitable, None
            except BaseException as error:  # A future would change some kinds.
                return None, error
            finally:
                self.job._task = None
                await self._settle()

        value, error = asyncio.run_coroutine_threadsafe(run(), loop).result()
        if error is not None:
            raise error
        return value

    async def _settle(self) -> None:
        job = self.job
        while True:
            # The handler may have left a cancel of its own task behind.
            with contextlib.suppress(asyncio.CancelledError):
                if job._made_steps:
                    await job._made_steps.settle()
                while threads := [each for each in job._threads if not each.done()]:
                    await asyncio.gather(*map(asyncio.wrap_future, threads), return_exceptions=True)
                return

    def _call(self, payload: Any) -> Any:
        return None if payload is _NO_CALL else self.task._signature.call(payload, self.job)

    def _payload(self) -> Any:
        task = self.task
        self.job.raise_if_stopping()
        has_needs = task._has_needs or self._true_sizes is not None
        if not (task._is_batch or has_needs or task._takes_files):
            self._load_checkpoint()
            return self._decode(self._grants[0].job)
        if task._takes_files:
            self._file = FileRun(self.job, self._roots)
            if self._file.is_unchanged:
                return _NO_CALL
        self._load_checkpoint()
        payloads = []
        for position, grant in enumerate(self._grants):
            try:
                payload = self._file.file if self._file else self._decode(grant.job)
                if has_needs and (ack := self._hand_back(grant.job, payload)):
                    self._unrun[position] = ack
                else:
                    payloads.append(payload)
            except Reject as error:
                self._unrun[position] = self._ack_for(error)
        if not payloads:
            return _NO_CALL
        return payloads if task._is_batch else payloads[0]

    def _load_checkpoint(self) -> None:
        job = self.job
        if job._checkpoint:
            job._parts = [(x, job._host.download(job, x)[:]) for x in job._grant.checkpoint_blobs]

    def _decode(self, spec: job_pb2.JobSpec) -> Any:
        codec, signature = self.task._payload, self.task._signature
        if not signature.payload:
            return None
        if signature.has_default and not self.task._is_batch and not codec.has_payload(spec):
            return NO_PAYLOAD
        job, is_large = self.job, spec.HasField("blob")
        large = job._host.download(job, spec.blob, codec.is_file) if is_large else b""
        try:
            return codec.decode_payload(spec, large)
        except ValueError as error:
            raise Reject(f"payload: {error}") from None

    def _hand_back(self, spec: job_pb2.JobSpec, payload: Any) -> Ack | None:
        """If the job lacks claims or resources that its task gives it, or has one too small."""
        if self._misfit and (spec.claims_added or not self._true_sizes):
            raise Reject(f"resources: {self._misfit}")
        if spec.claims_added:
            return Ack(ending=Ending.HANDED_BACK) if self._true_sizes else None
        task, held, option = self.task, self.job._resources, "pools"
        try:
            claims = _claims.missing(task._claims(payload), spec.pools) if task._pools else []
            option = "resources"
            wanted = task._resources_for(payload)
        except Exception as error:
            raise Reject(f"{option}: the function failed\n{traceback_of(error)}") from error
        lacks = any(held.get(name, 0) < size for name, size in map(parse, wanted))
        if self._true_sizes:
            sizes = dict(map(parse, wanted))
            sizes |= {name: max(x, sizes.get(name, 0)) for name, x in self._true_sizes.items()}
            lacks, wanted = True, [f"{name}={size}" for name, size in sizes.items()]
        if not (claims or lacks):
            return None
        return Ack(ending=Ending.HANDED_BACK, claims=claims, resources=wanted if lacks else ())

    def _success(self, value: Any) -> Ack:
        if self.job._made_steps:
            self.job._made_steps.check()
        if self._file and self._file.is_unchanged:
            return Ack(ending=_SUCCEEDED, result=UNCHANGED)
        if not self.task._is_batch:
            return self._unrun[0] if self._unrun else self._result(value)
        wanted = len(self._grants) - len(self._unrun)
        values = list(value) if wanted else []
        if len(values) != wanted:
            raise ValueError(
                f"a batch of {wanted} payloads needs as many results, not {len(values)}"
            )
        return self._of_batch(
            [
                self._ack_for(each) if isinstance(each, Exception) else self._result(each)
                for each in values
            ]
        )

    def _of_batch(self, acks: list[Ack]) -> Ack:
        for position, ack in self._unrun.items():
            acks.insert(position, ack)
        return Ack(ending=_SUCCEEDED, batch=acks) if len(acks) > 1 else acks[0]

    def _result(self, value: Any) -> Ack:
        try:
            task = self.task
            data = task._result_of_none if value is None else task._result.to_bytes(value)
        except (TypeError, ValueError) as error:
            why = "" if task._result.hint is bytes else "can't be sent as JSON: "
            return self._ack_for(Reject(f"result: {why}{message_of(error)}"))
        if data and (len(data) > MAX_INLINE_BYTES or self._inline_bytes > _INLINE_BYTES_IN_BATCH):
            self._large.append(data)
            return Ack(ending=_SUCCEEDED, result_blob=job_pb2.Blob(id=str(len(self._large) - 1)))
        self._inline_bytes += len(data)
        return Ack(ending=_SUCCEEDED, result=data[:])

    def _upload_result(self, ack: Ack) -> None:
        if ack.HasField("result_blob"):
            try:
                data = self._large[int(ack.result_blob.id)]
                ack.result_blob.CopyFrom(self.job._upload("the result", data))
            except Exception as error:
                ack.CopyFrom(self._ack_for(error))

    def _failure(self, error: BaseException) -> Ack:
        """The jobs of a batch that the function was not given have no part in it.

        But an error may tell of any payload, so a batch of several tenants fails as a whole.
        """
        ack = self._ack_for(error)
        if not self._unrun or self.job._is_mixed:
            return ack
        return self._of_batch([ack] * (len(self._grants) - len(self._unrun)))

    def _ack_for(self, error: BaseException) -> Ack:
        ack, kind = Ack(ending=Ending.FAILED), type(error)
        steps = self.job._made_steps
        if self.job._is_stopping or (steps and steps.is_waiting and _is_from_stop(error)):
            return ack
        self.error = error
        if issubclass(kind, Reject):
            ack.ending, ack.error = Ending.REJECTED, message_of(error)
        elif issubclass(kind, Overloaded):
            ack.ending, ack.error = Ending.OVERLOADED, message_of(error)
            _add_overload(ack, error)
        elif issubclass(kind, MissingFile):
            ack.error = message_of(error)
            ack.retry_after.seconds = 5 << (min(self.job.attempt, 4) - 1)
        else:
            # Another attempt would be handed the same outcome. `weir retry` runs the child again.
            ack.no_retry = bool(steps and (error is steps.lasting_error or steps.refused(error)))
            ack.error = traceback_of(error)
        return ack

    def _complete(self, ack: Ack) -> Ack:
        job = self.job
        job._has_ended = True
        try:
            if job._made_output:
                job._made_output.close(self.error is not None or job._is_stopping)
            if job._made_steps and (wait := job._made_steps.wait(self.error is not None)):
                ack = Ack(ending=Ending.WAITING, wait=wait)
            elif self._large:
                for each in ack.batch or [ack]:
                    self._upload_result(each)
            elif job._made_steps:
                job._made_steps.save_refused(self.error)
            if self._file:
                self._file.finish(ack)
        except BaseException as error:
            ack = self._ack_for(error)
        self._large.clear()
        ack.token = self.token
        ack.work_micros = self.micros = (time.perf_counter_ns() - self._began) // 1000 + 1
        if job._used:
            ack.used.extend(job._used)
        return ack


def _is_from_stop(error: BaseException) -> bool:
    """A TaskGroup or a decorator may wrap the Stopped that a wait raises."""
    if isinstance(group := getattr(error, "exceptions", None), tuple):
        return all(map(_is_from_stop, group))
    return any(isinstance(each, Stopped) for each in (error, error.__context__))


def _add_overload(ack: Ack, error: Any) -> None:
    """What makes no sense, such as a header with a date, is left out."""
    with contextlib.suppress(Exception):
        ack.pool = error.pool
    with contextlib.suppress(Exception):
        pause = error.retry_after  # Text may be a Retry-After header.
        pause = seconds(int(pause) if isinstance(pause, str) and pause.isdigit() else pause)
        ack.retry_after.FromMilliseconds(round(1000 * pause))
