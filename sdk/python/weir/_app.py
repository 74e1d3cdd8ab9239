from __future__ import annotations

import contextlib
import functools
import inspect
import logging
import re
import typing
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar, overload

from . import _claims
from ._async_client import AsyncClient, AsyncHandle
from ._cache import Cache
from ._client import Handle, Path
from ._codec import Codec, codec_for
from ._connection import Connection
from ._errors import Invalid, NotAllowed
from ._features import require_resources, require_sequences
from ._files import File
from ._functions import count_required, is_async, name_of, wraps_async
from ._job import Job
from ._options import Batch, Duration, JobOptions, PoolOptions, ScheduleOptions, TaskOptions, fill
from ._pool_keys import claims_from
from ._resource import Resource
from ._signature import NO_PAYLOAD, Signature
from ._sized import KeyedResource, Listed, Size, SizedResource, texts_of
from ._spec import Call, for_schedule, spec_of
from .v1.admin_pb2 import DeclareRequest, DeclareResponse
from .v1.config_pb2 import PoolConfig, ScheduleConfig, TypeConfig

if TYPE_CHECKING:
    from typing_extensions import Unpack

P = TypeVar("P")
R = TypeVar("R")

Pools = Sequence[str] | Callable[[Any], Sequence[str]]
Resources = Sequence[Listed] | Callable[[Any], Sequence[Listed]]
SequenceName = str | Callable[[Any], str | None]

log = logging.getLogger("weir")


class Task(Generic[P, R]):
    """A function that workers run. `@app.task` makes one. Calling it just calls the function."""

    def __init__(
        self,
        app: App,
        name: str,
        function: Callable[..., Any],
        is_batch: bool,
        pools: Callable[[P], Sequence[str]] | None,
        resources: list[str] | Callable[[P], Sequence[Listed]],
        revision: str,
        sequence: SequenceName,
        skip_failed: bool,
    ) -> None:
        functools.update_wrapper(self, function, updated=["__dict__"] * inspect.isroutine(function))
        self.app, self.name, self.function, self.revision = app, name, function, revision
        self._is_batch, self._pools, self._resources = is_batch, pools, resources
        self._sequence, self._skip_failed = sequence, skip_failed
        self._has_needs = bool(pools or resources)
        self._is_async, self._wraps_async = is_async(function), wraps_async(function)
        self._signature = Signature(name, function)
        if is_batch and not self._signature.payload:
            raise TypeError(f"task {name}: a batch task takes a list")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<task {self.name}>"

    def call(self, payload: P = NO_PAYLOAD, **options: Unpack[JobOptions]) -> Call[R]:
        """A job for `job.gather` or `client.submit_many`. This submits nothing."""
        given = None if payload is NO_PAYLOAD and not self._signature.has_default else payload
        is_sent = self._signature.payload and given is not NO_PAYLOAD
        data = self._payload.encode(given) if is_sent else None
        if data == b"" and self._signature.has_default:  # Or it would have the key of no payload.
            data = self._payload.to_text(b"" if self._payload.is_file else given)
        spec, large = spec_of(self.name, data, options)
        spec.pools.extend(self._claims(given))
        declare = self.app._declare_with_resources if spec.resources else self.app._declare_if_new
        if self._sequence and options.get("sequence") is None:
            fill(spec, {"sequence": self._sequence_for(given)})
        if spec.sequence:
            declare = self.app._declare_with_sequences
            spec.skip_failed = options.get("skip_failed", self._skip_failed)
        if callable(self._resources) and (computed := self._resources_for(given)):
            spec.resources_from_payload = not spec.resources
            spec.resources[:] = [*computed, *spec.resources]
        if self.revision:
            spec.revision = self.revision
        if large and spec.blob.json and (config := self.app._settings.types[self.name]).pool_keys:
            spec.pools.extend(list(claims_from(large[:], config, spec.pools)))
        return Call(spec, self._result, declare, large)

    def submit(self, payload: P = NO_PAYLOAD, **options: Unpack[JobOptions]) -> Handle[R]:
        """Submits a job, and returns once it is on disk.

        caption.submit("cat.png", priority=5).result(timeout=60)
        """
        return self.app.client.submit(self.call(payload, **options))

    def submit_many(self, payloads: Iterable[P], **options: Unpack[JobOptions]) -> list[Handle[R]]:
        """Submits a job for each payload, at little more than the cost of one."""
        return self.app.client.submit_many(self.call(each, **options) for each in payloads)

    async def asubmit(
        self, payload: P = NO_PAYLOAD, **options: Unpack[JobOptions]
    ) -> AsyncHandle[R]:
        """`submit`, for async code."""
        return await self.app.async_client.submit(self.call(payload, **options))

    async def asubmit_many(
        self, payloads: Iterable[P], **options: Unpack[JobOptions]
    ) -> list[AsyncHandle[R]]:
        """`submit_many`, for async code."""
        return await self.app.async_client.submit_many(
            self.call(each, **options) for each in payloads
        )

    def handle(self, id: int) -> Handle[R]:
        """The job of this task that has this id."""
        return Handle(self.app.client, id, None, self._result)

    def send_signal(
        self, name: str, value: Any = None, *, key: str, tenant: str = "", request_id: str = ""
    ) -> int:
        """Signals this task's unfinished job that has the key, and returns that job's id."""
        return self.app.client.send_signal(
            name, value, type=self.name, key=key, tenant=tenant, request_id=request_id
        )

    async def asend_signal(
        self, name: str, value: Any = None, *, key: str, tenant: str = "", request_id: str = ""
    ) -> int:
        """`send_signal`, for async code."""
        return await self.app.async_client.send_signal(
            name, value, type=self.name, key=key, tenant=tenant, request_id=request_id
        )

    def _sequence_for(self, payload: Any) -> str | None:
        if not callable(self._sequence):
            return self._sequence
        name = self._sequence(self._or_default(payload))
        if not isinstance(name, str | None):
            raise TypeError(f"sequence: the function must return a str, not {type(name).__name__}")
        return name

    def _claims(self, payload: Any) -> list[str]:
        return _claims.compute(self._pools, self._or_default(payload)) if self._pools else []

    def _resources_for(self, payload: Any) -> list[str]:
        if not callable(self._resources):
            return self._resources
        return texts_of(self._resources(self._or_default(payload)), self.app._cache)

    def _or_default(self, payload: Any) -> Any:
        return self._signature.default() if payload is NO_PAYLOAD else payload

    # Hints are read when they are first needed, as they may name what is defined further down.

    @functools.cached_property
    def _payload(self) -> Codec:
        return codec_for(Any if self._takes_files else self._item(self._signature.payload_hint()))

    @functools.cached_property
    def _result(self) -> Codec:
        return codec_for(self._item(self._signature.result_hint()))

    @functools.cached_property
    def _result_of_none(self) -> bytes:
        """The most common result is checked against the hint only once."""
        return self._result.to_bytes(None)[:]

    @functools.cached_property
    def _takes_files(self) -> bool:
        return self._item(self._signature.payload_hint()) is File

    def _item(self, hint: Any) -> Any:
        if not self._is_batch:
            return hint
        # Not so for a matrix, whose arguments are its shape and dtype.
        is_of_items = typing.get_origin(hint) in (
            list,
            tuple,
            Sequence,
            Iterable,
            Iterator,
            Generator,
        )
        item = next(iter(typing.get_args(hint)), Any) if is_of_items else Any
        choices = typing.get_args(item)
        values = [
            each for each in choices if not (isinstance(each, type) and issubclass(each, Exception))
        ]
        return item if len(values) == len(choices) else functools.reduce(lambda a, b: a | b, values)


class _Decorator(Protocol):
    @overload
    def __call__(
        self, function: Callable[[], Awaitable[R]] | Callable[[Job], Awaitable[R]], /
    ) -> Task[None, R]: ...
    @overload
    def __call__(
        self, function: Callable[[P], Awaitable[R]] | Callable[[P, Job], Awaitable[R]], /
    ) -> Task[P, R]: ...
    @overload
    def __call__(self, function: Callable[[], R] | Callable[[Job], R], /) -> Task[None, R]: ...
    @overload
    def __call__(self, function: Callable[[P], R] | Callable[[P, Job], R], /) -> Task[P, R]: ...


_Results = Sequence[R | Exception]


class _BatchDecorator(Protocol):
    @overload
    def __call__(
        self,
        function: Callable[[list[P]], Awaitable[_Results[R]]]
        | Callable[[list[P], Job], Awaitable[_Results[R]]],
        /,
    ) -> Task[P, R]: ...
    @overload
    def __call__(
        self, function: Callable[[list[P]], _Results[R]] | Callable[[list[P], Job], _Results[R]], /
    ) -> Task[P, R]: ...


_Loads = Awaitable[R] | Iterator[R] | AsyncIterator[R]


class _SizedDecorator(Protocol):
    @overload
    def __call__(self, load: Callable[[], _Loads[R]], /) -> SizedResource[R]: ...
    @overload
    def __call__(self, load: Callable[[], R], /) -> SizedResource[R]: ...
    @overload
    def __call__(self, load: Callable[[str], _Loads[R]], /) -> KeyedResource[R]: ...
    @overload
    def __call__(self, load: Callable[[str], R], /) -> KeyedResource[R]: ...


class App:
    """A set of tasks, with their pools, resources and schedules. `weir-worker MODULE:app` runs it.

    It takes the arguments of `Client`. Its settings are declared to the coordinator when a worker
    starts, and by the first submission if they are not there yet.
    """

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
        self.async_client = AsyncClient(
            address,
            api_key=api_key,
            tls_ca=tls_ca,
            tls_cert=tls_cert,
            tls_key=tls_key,
            patience=patience,
        )
        self.client = self.async_client._blocking
        self.tasks: dict[str, Task[Any, Any]] = {}
        self._resources: list[Resource[Any]] = []
        self._cache = Cache()
        self._settings = DeclareRequest()
        self._schedules: dict[str, tuple[Task[Any, Any] | Call[Any], ScheduleConfig]] = {}

    def pool(self, name: str, **options: Unpack[PoolOptions]) -> None:
        """Declares something scarce. Its limit holds across all workers.

        app.pool("gpu", limit=1)
        app.pool("tokens", rate="90000/1m", burst=8000)
        """
        _check_name("pool", name, self._settings.pools)
        config = fill(PoolConfig(), options, PoolOptions)
        if not config.limit and not config.rate:
            raise ValueError(f"pool {name}: needs a limit or a rate")
        self._settings.pools[name].CopyFrom(config)

    @overload
    def task(
        self, function: Callable[[], Awaitable[R]] | Callable[[Job], Awaitable[R]], /
    ) -> Task[None, R]: ...
    @overload
    def task(
        self, function: Callable[[P], Awaitable[R]] | Callable[[P, Job], Awaitable[R]], /
    ) -> Task[P, R]: ...
    @overload
    def task(self, function: Callable[[], R] | Callable[[Job], R], /) -> Task[None, R]: ...
    @overload
    def task(self, function: Callable[[P], R] | Callable[[P, Job], R], /) -> Task[P, R]: ...
    @overload
    def task(
        self,
        *,
        name: str = "",
        revision: str = "",
        pools: Pools = (),
        resources: Resources = (),
        sequence: SequenceName = "",
        skip_failed: bool = False,
        **options: Unpack[TaskOptions],
    ) -> _Decorator: ...
    @overload
    def task(
        self,
        *,
        batch: int | Batch,
        batch_wait: Duration = 0,
        name: str = "",
        revision: str = "",
        pools: Pools = (),
        resources: Resources = (),
        sequence: SequenceName = "",
        skip_failed: bool = False,
        **options: Unpack[TaskOptions],
    ) -> _BatchDecorator: ...
    def task(  # type: ignore[misc]  # mypy can't match Unpack beside further keywords.
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        name: str = "",
        revision: str = "",
        pools: Pools = (),
        resources: Resources = (),
        sequence: SequenceName = "",
        skip_failed: bool = False,
        batch: int | Batch | None = None,
        batch_wait: Duration | None = None,
        **options: Unpack[TaskOptions],
    ) -> Any:
        """Makes a function a task. It takes a payload, and optionally `job: weir.Job`.

            @app.task(pools=["gpu"], timeout="5m")
            def caption(path: str) -> str: ...

        The payload and the result travel as JSON, and are checked against the type hints.

        name: The job type. The default is the function's name.
        revision: Change it when the task's results change, as with a new model. The cache then
            answers only with the new ones, and no job goes on with a mix of both.
        pools: What each job needs, or a function from the payload to that. Workers call it too, so
            it holds however the job was submitted.
        resources: The sized resources that it uses, in the order in which to load them, or a
            function from the payload to those, as in `lambda ask: [base, lora.of(ask.customer)]`.
        sequence: A name, or a function from the payload to one. Jobs with the same name run one at
            a time, in order of submission. It applies to the jobs that are made from this task, so
            one that is submitted by its type's name must give its own.
        skip_failed: Its jobs are not held up by the failed ones before them in their sequence.
        batch: The function takes a list of up to this many payloads, and returns a list of results.
            An exception in that list fails just its job. A dict has further settings.
        batch_wait: How long a job may be held back for others to join its batch.
        """
        config = fill(TypeConfig(), options, TaskOptions)
        if not isinstance(revision, str):
            raise TypeError(f'revision: must be text, such as "{revision}"')
        if len(revision.encode()) > 128 or not revision.isprintable():
            raise ValueError("revision: must be printable text of up to 128 bytes")
        if not (isinstance(sequence, str) or callable(sequence)):
            raise TypeError("sequence: must be a str, or a function from the payload to one")
        if not callable(pools):
            fill(config, {"pools": pools})
        needs = resources if callable(resources) else texts_of(resources, self._cache)
        if not callable(needs):
            config.resources.extend(needs)
        if batch is not None:
            settings = batch if isinstance(batch, Mapping) else {"max": batch}
            if "max" not in settings:
                raise TypeError('batch: needs "max", the most jobs in one')
            fill(config, {"batch": {"wait": batch_wait, **settings}})
        elif batch_wait is not None:
            raise TypeError("batch_wait: goes with batch")

        def add(function: Callable[..., Any]) -> Task[Any, Any]:
            type = name or name_of(function)
            _check_name("task", type, self.tasks)
            claims = pools if callable(pools) else None
            self.tasks[type] = Task(
                self,
                type,
                function,
                batch is not None,
                claims,
                needs,
                revision,
                sequence,
                skip_failed,
            )
            self._settings.types[type].CopyFrom(config)
            return self.tasks[type]

        return add if function is None else add(function)

    @overload
    def resource(self, load: Callable[[], _Loads[R]]) -> Resource[R]: ...
    @overload
    def resource(self, load: Callable[[], R]) -> Resource[R]: ...
    @overload
    def resource(self, *, size: Size, name: str = "") -> _SizedDecorator: ...
    def resource(
        self, load: Callable[..., Any] | None = None, *, size: Size | None = None, name: str = ""
    ) -> Any:
        """Makes a function a resource: something slow to load, which tasks get by calling it.

            @app.resource(size=14)
            def model() -> Iterator[Model]:
                yield (loaded := load("bge-m3"))
                loaded.close()

        It may return its value or yield it, and then the code after `yield` unloads it. An async
        one runs on the loop of the async tasks.

        size: Its share of a worker's `--capacity`. It is loaded, in a thread for that, when a task
            that lists it in `resources` has a job, and is unloaded when its room is needed. The
            function may then take a key, such as a customer, and `size` be a function of that.
        name: What the coordinator calls one that has a size. The default is the function's name.

        With no size, each worker process loads it in its main thread before it takes jobs. An SQLite
        connection or an object of Playwright's sync API works only in the thread that made it, so
        each thread gets its own.
        """

        def add(load: Callable[..., Any]) -> Any:
            own, keys = name or name_of(load), count_required(load)
            if size is None and not keys:
                self._resources.append(Resource(load))
                return self._resources[-1]
            if size is None:
                raise TypeError(f"resource {own}: one that takes a key needs a size")
            if keys > 1:
                raise TypeError(f"resource {own}: takes one key or none")
            if callable(size) and not keys:
                raise TypeError(f"resource {own}: size: a function needs a key to be called with")
            _check_name("resource", own, self._cache.declared)
            kind = KeyedResource if keys else SizedResource
            return self._cache.declared.setdefault(own, kind(self._cache, own, load, size))

        return add if load is None else add(load)

    def schedule(
        self, job: Task[Any, Any] | Call[Any], *, name: str = "", **when: Unpack[ScheduleOptions]
    ) -> None:
        """Runs one of this app's tasks again and again. For a payload, give `task.call(payload)`.

            app.schedule(reindex, cron="30 2 * * *", zone="Europe/Rome")

        `name` defaults to the task's. The coordinator keeps the time, so no other process is needed.
        """
        type = job.name if isinstance(job, Task) else job.spec.type
        if type not in self.tasks:
            raise ValueError(f"{type} is not a task of this app")
        _check_name("schedule", name or type, self._schedules)
        if ("cron" in when) == ("every" in when):
            raise TypeError("a schedule needs either `cron` or `every`")
        self._schedules[name or type] = job, fill(ScheduleConfig(), when, ScheduleOptions)

    def _declaration(self) -> DeclareRequest:
        request = DeclareRequest()
        request.CopyFrom(self._settings)
        for name, (job, when) in self._schedules.items():
            request.schedules[name].CopyFrom(when)
            request.schedules[name].job.CopyFrom(
                for_schedule(job.call() if isinstance(job, Task) else job)
            )
        return request

    def _needs_newer_coordinator(self) -> str:
        """What it uses that came with the feature RESOURCES, if anything."""
        if any(task._resources for task in self.tasks.values()):
            return "`resources`"
        batches = (config.batch for config in self._settings.types.values())
        is_new = any(each.max_weight or each.across_tenants for each in batches)
        return "a batch's `max_weight` and `across_tenants`" if is_new else ""

    def _declare_with_resources(self, connection: Connection) -> None:
        require_resources(connection)
        self._declare_if_new(connection)

    def _declare_with_sequences(self, connection: Connection) -> None:
        require_sequences(connection)
        self._declare_if_new(connection)

    def _declare_if_new(self, connection: Connection) -> None:
        if what := self._needs_newer_coordinator():
            require_resources(connection, what)
        request = self._declaration()
        request.only_if_new = True
        # Then it is for the workers to declare, and they take no job until that is done.
        with contextlib.suppress(NotAllowed):
            declare(connection, request)


def declare(connection: Connection, request: DeclareRequest) -> None:
    try:
        overruled = connection.once("Admin/Declare", request, DeclareResponse).overruled
    except Invalid as error:
        hint = "; app.pool() declares one" if "no pool named" in str(error) else ""
        raise Invalid(f"{error}{hint}") from None
    if overruled and not request.only_if_new:
        log.warning(
            "the coordinator's config overrules %s; see `weir config show`", ", ".join(overruled)
        )


def _check_name(kind: str, name: str, taken: Any) -> None:
    if not re.fullmatch(r"[\w.-]{1,128}", name, re.ASCII):
        raise ValueError(f"{kind} {name!r}: a name is 1 to 128 letters, digits, '_', '-' or '.'")
    if name in taken:
        raise ValueError(f"this app already has a {kind} named {name!r}")
