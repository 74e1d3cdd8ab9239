from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from typing import Any, Literal, ParamSpec, TypeVar, overload

from . import _signals
from ._base_job import BaseJob
from ._chunks import chunk_of
from ._codec import codec_for
from ._errors import JobFailed, Reject, Stopped
from ._options import Duration, seconds
from ._output import Output
from ._spec import Call
from ._steps import Steps

P = ParamSpec("P")
R = TypeVar("R")

current_job: ContextVar[Job] = ContextVar("weir_job")


class Job(BaseJob):
    """The job that a handler is running. A handler gets it through a parameter `job: weir.Job`.

    For a batch, the ids and keys are those of its first job.
    """

    _made_steps: Steps | None = None
    _made_output: Output | None = None
    _has_ended = False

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
        A function that is not async runs in a thread. Each step of a job needs a name of its own.
        """
        return self._steps().step(name, function, args, kwargs)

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
        within = None if timeout is None else seconds(timeout)
        return self._steps().gather(list(calls), within, return_exceptions)

    def sleep(self, duration: Duration) -> Awaitable[None]:
        """Waits, for days if need be, with no slot and no permit. The handler then runs from the top."""
        return self._steps().sleep(seconds(duration))

    @overload
    def wait_for_signal(
        self, name: str, returns: type[R], *, timeout: Duration | None = None
    ) -> Awaitable[R]: ...
    @overload
    def wait_for_signal(
        self, name: str, returns: Any = ..., *, timeout: Duration | None = None
    ) -> Awaitable[Any]: ...
    def wait_for_signal(
        self, name: str, returns: Any = Any, *, timeout: Duration | None = None
    ) -> Awaitable[Any]:
        """Waits as `sleep` does for the next signal of this name, and returns its value.

            review = await job.wait_for_signal("reviewed", Review, timeout="3d")

        It raises SignalTimeout, or InvalidSignal if the value doesn't fit `returns`. With no type,
        a value that is not JSON comes as bytes. With `bytes`, any value comes as it was sent.
        """
        _signals.check_name(name, Reject)
        self._host.require("signals")
        within = None if timeout is None else seconds(timeout)
        return self._steps().signal(name, codec_for(returns), within)

    def callback_url(self, name: str) -> str:
        """A new URL that takes one POST with no API key, and sends its body to this job as a signal.

        Make it in the step that hands it out. It works until the job ends.
        """
        _signals.check_name(name, Reject)
        if self._is_batch:
            raise Reject("a batch task can't have a callback URL")
        self._host.require("callback URLs")
        if not self._host.public_url:
            raise Reject(
                "a callback URL needs a coordinator that serves HTTP; see its --public-url"
            )
        return _signals.callback_url(self._host.public_url, self._grant.callback_key, name)

    def emit(self, chunk: Any) -> None:
        """Adds text, bytes or a JSON value to the job's output, for `handle.stream()`.

        It never blocks, and any thread may call it. A run that is catching up after a wait or a
        retry does not repeat what the job has already emitted.
        """
        if self._is_stopping or self._has_ended:
            raise Stopped
        if self._is_batch:
            raise Reject("a batch task can't emit")
        self._host.require("job.emit()")
        steps = self._steps() if self._checkpoint else self._made_steps
        step = steps.current(current_job.get(None) is self) if steps else ""
        self._output().emit(chunk_of(chunk), step)

    def _steps(self) -> Steps:
        if not self._made_steps:
            with (output := self._output()).lock:
                self._made_steps = self._made_steps or Steps(self, output)
        return self._made_steps

    def _output(self) -> Output:
        """Threads may race to make it."""
        return self._made_output or vars(self).setdefault("_made_output", Output(self))
