"""Calls a resource's function, which may be plain, async, a generator or an async generator."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from ._functions import is_generator, name_of

Loop = asyncio.AbstractEventLoop | None
_END = object()


class Loading:
    """A loaded value, and what is left of its function. Use it outside the loop."""

    def __init__(self, function: Callable[..., Any], args: tuple[str, ...], loop: Loop) -> None:
        self._name = name_of(function)
        self._resume: Callable[[], Any] | None = None
        value = function(*args)
        yields = is_generator(function)
        self.is_async = inspect.iscoroutine(value) or (yields and inspect.isasyncgen(value))
        if self.is_async and loop is None:
            getattr(value, "close", lambda: None)()
            raise RuntimeError(f"the resource {self._name} is async, so only a worker loads it")
        if loop and inspect.iscoroutine(value):
            value = await_on(loop, value)
        elif loop and self.is_async:
            steps = _InOneTask(value)
            self._resume = lambda: await_on(loop, steps.next())
        elif yields and inspect.isgenerator(generator := value):
            self._resume = lambda: next(generator, _END)
        self.value: Any = self._resume() if self._resume else value
        if self.value is _END:
            raise RuntimeError(f"the resource {self._name} ended before its `yield`")

    @property
    def has_unload(self) -> bool:
        return self._resume is not None

    def unload(self) -> None:
        """Runs the code after `yield`, by when nothing here refers to the value."""
        self.value = None
        if self._resume and self._resume() is not _END:
            raise RuntimeError(f"the resource {self._name} yields more than once")


class _Outcome:
    """It is taken once. A future would keep it, and with it a model, for as long as the loop likes."""

    def __init__(self) -> None:
        self._values: list[Any] = []
        self._errors: list[BaseException] = []

    async def fill(self, awaitable: Awaitable[Any]) -> bool:
        """Returns whether there may be more to come."""
        try:
            self._values.append(await awaitable)
            return self._values[0] is not _END
        except BaseException as error:
            self._errors.append(error)
            return False

    def take(self) -> Any:
        if self._errors:
            raise self._errors.pop()
        return self._values.pop()


class _InOneTask:
    """Runs both halves of an async generator, as a task group must end in the task that began it."""

    def __init__(self, generator: AsyncIterator[Any]) -> None:
        self._generator, self._outcome = generator, _Outcome()
        self._task: asyncio.Task[None] | None = None
        self._yielded, self._resumed = asyncio.Event(), asyncio.Event()

    async def next(self) -> Any:
        if self._task:
            self._resumed.set()
            await self._task
        else:
            self._task = asyncio.create_task(self._run())
            await self._yielded.wait()
        return self._outcome.take()

    async def _run(self) -> None:
        goes_on = await self._outcome.fill(anext(self._generator, _END))
        self._yielded.set()
        if goes_on:
            await self._resumed.wait()
            await self._outcome.fill(anext(self._generator, _END))


def await_on(loop: asyncio.AbstractEventLoop, awaitable: Awaitable[Any]) -> Any:
    """Blocks, and runs the loop here unless another thread does."""
    outcome = _Outcome()
    if loop.is_running():
        asyncio.run_coroutine_threadsafe(outcome.fill(awaitable), loop).result()
    else:
        loop.run_until_complete(outcome.fill(awaitable))
    return outcome.take()
