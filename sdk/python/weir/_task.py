from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ._async_client import AsyncHandle
from ._client import Handle
from ._codec import Codec, codec_for
from ._files import File
from ._job import Job
from ._options import JobOptions
from ._spec import Call, spec_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._app import App

P = TypeVar("P")
R = TypeVar("R")

_NO_PAYLOAD: Any = None


class Task(Generic[P, R]):
    """A function that workers run. `@app.task` makes one. Calling it just calls the function."""

    def __init__(
        self,
        app: App,
        name: str,
        function: Callable[..., Any],
        is_batch: bool,
        pools: Callable[[P], Sequence[str]] | None,
    ) -> None:
        functools.update_wrapper(self, function)
        self.app, self.name, self.function = app, name, function
        self._is_batch, self._pools = is_batch, pools
        self._is_async = inspect.iscoroutinefunction(function)
        self._job_name: str | None = None
        self._payload_name: str | None = None
        for parameter in inspect.signature(function).parameters.values():
            unmarked = parameter.annotation is parameter.empty and parameter.name == "job"
            if unmarked or parameter.annotation in (Job, "Job", "weir.Job"):
                self._job_name = parameter.name
            elif self._payload_name is None and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                self._payload_name = parameter.name
            elif parameter.default is parameter.empty:
                raise TypeError(
                    f"task {name}: can't pass {parameter.name!r}. A task takes one payload, such as a "
                    "dataclass, and optionally `job: weir.Job`"
                )
        if is_batch and self._payload_name is None:
            raise TypeError(f"task {name}: a batch task takes a list")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<task {self.name}>"

    def call(self, payload: P = _NO_PAYLOAD, **options: Unpack[JobOptions]) -> Call[R]:
        """A job for `job.gather` or `client.submit_many`. This submits nothing."""
        spec = spec_of(
            self.name, self._payload.encode(payload) if self._payload_name else b"", options
        )
        if self._pools:
            spec.pools.extend(self._pools(payload))
        return Call(spec, self._result, self.app._declare_if_new)

    def submit(self, payload: P = _NO_PAYLOAD, **options: Unpack[JobOptions]) -> Handle[R]:
        """Submits a job, and returns once it is on disk.

        caption.submit("cat.png", priority=5).result(timeout=60)
        """
        return self.app.client.submit(self.call(payload, **options))

    def submit_many(self, payloads: Iterable[P], **options: Unpack[JobOptions]) -> list[Handle[R]]:
        """Submits a job for each payload, at little more than the cost of one."""
        return self.app.client.submit_many(self.call(each, **options) for each in payloads)

    async def asubmit(
        self, payload: P = _NO_PAYLOAD, **options: Unpack[JobOptions]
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

    # Hints are read when they are first needed, as they may name what is defined further down.

    @functools.cached_property
    def _payload(self) -> Codec:
        return codec_for(Any if self._takes_files else self._hint(self._payload_name))

    @functools.cached_property
    def _result(self) -> Codec:
        return codec_for(self._hint("return"))

    @functools.cached_property
    def _takes_files(self) -> bool:
        return self._hint(self._payload_name) is File

    def _hint(self, name: str | None) -> Any:
        hint = typing.get_type_hints(self.function, include_extras=True).get(name or "", Any)
        if not self._is_batch:
            return hint
        item = (typing.get_args(hint) or (Any,))[0]
        choices = typing.get_args(item)
        values = [
            each for each in choices if not (isinstance(each, type) and issubclass(each, Exception))
        ]
        return item if len(values) == len(choices) else functools.reduce(lambda a, b: a | b, values)
