"""Notes the threads, tasks, futures and processes that each job starts, in the runner.

Python has no hook for most of these, so it wraps the standard library's own ways to start them.
"""

import asyncio
import concurrent.futures
import functools
import multiprocessing.pool
import multiprocessing.process
import os
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Container
from contextvars import ContextVar
from typing import Any

from .._cache import current_load
from .._job import current_job
from .leftovers import SHARED
from .processes import look_up

_Stray = Any  # A thread, a future, an asyncio task, or the result of a multiprocessing.Pool.

# A pool's threads and processes serve all jobs. Only the future is the submitter's.
_in_pool: ContextVar[bool] = ContextVar("weir_in_pool", default=False)


class Strays:
    def __init__(self, running: Container[int], on_spawn: Callable[[int, int], None]) -> None:
        self._running, self._on_spawn = running, on_spawn
        self._lock = threading.Lock()
        self._started: dict[int, weakref.WeakSet[_Stray]] = {}
        self._cancelled: weakref.WeakSet[_Stray] = weakref.WeakSet()
        # For threads that have no job in their context.
        self._works_for: weakref.WeakKeyDictionary[threading.Thread, int | None]
        self._works_for = weakref.WeakKeyDictionary()

    def install(self, loop: asyncio.AbstractEventLoop) -> None:
        def wrap(kind: Any, name: str, wrapper: Callable[..., Any]) -> None:
            original = getattr(kind, name)
            call = functools.partial(wrapper, original)
            setattr(kind, name, functools.wraps(original)(lambda *a, **kw: call(*a, **kw)))

        wrap(threading.Thread, "start", self._start_thread)
        wrap(subprocess.Popen, "__init__", self._start_process)
        wrap(multiprocessing.process.BaseProcess, "start", self._start_process)
        wrap(concurrent.futures.ThreadPoolExecutor, "submit", self._submit_to_threads)
        wrap(concurrent.futures.ProcessPoolExecutor, "submit", self._submit)
        wrap(multiprocessing.pool.ApplyResult, "__init__", self._apply_in_pool)
        wrap(asyncio.BaseEventLoop, "create_task", self._start_task)
        if not isinstance(loop, asyncio.BaseEventLoop):  # Such as uvloop's.
            wrap(type(loop), "create_task", self._start_task)
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._disable)

    def end(self, token: int) -> bool:
        """Cancels what can be cancelled, and returns whether all of the job's have ended."""
        with self._lock:
            strays = list(self._started.get(token, ()))
        left = list(filter(_goes_on, strays))
        for each in left:
            if isinstance(each, concurrent.futures.Future):
                each.cancel()
            elif isinstance(each, asyncio.Future) and each not in self._cancelled:
                self._cancelled.add(each)  # A second cancel would cut its cleanup short.
                each.get_loop().call_soon_threadsafe(each.cancel)
        with self._lock:  # One may have started another as it ended.
            return not left and set(strays) >= set(self._started.get(token, ()))

    def forget(self, token: int) -> None:
        self._started.pop(token, None)

    def _disable(self) -> None:
        self._running, self._on_spawn = (), lambda *_: None

    def _owner(self) -> int | None:
        job = current_job.get(None)
        token = job.fence if job else self._works_for.get(threading.current_thread())
        return token if token in self._running else None

    def _add(self, token: int | None, stray: _Stray) -> None:
        if token:
            with self._lock:
                self._started.setdefault(token, weakref.WeakSet()).add(stray)

    def _start_thread(self, start: Any, thread: threading.Thread) -> None:
        if token := None if _in_pool.get() else self._owner():
            self._works_for[thread] = token
        start(thread)
        self._add(token, thread)

    def _start_process(self, start: Any, process: Any, /, *args: Any, **kwargs: Any) -> None:
        start(process, *args, **kwargs)
        load = current_load.get(None)
        if load and (started := look_up(process.pid)):
            load.processes.append(started)
        if (token := SHARED if load or _in_pool.get() else self._owner()) is not None:
            self._on_spawn(process.pid, token)
        if isinstance(process, multiprocessing.process.BaseProcess):
            for pid in filter(None, _servers_of_multiprocessing()):
                self._on_spawn(pid, SHARED)

    def _start_task(self, create: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._add(self._owner(), task := create(*args, **kwargs))
        return task

    def _apply_in_pool(self, make: Any, result: Any, /, *args: Any, **kwargs: Any) -> None:
        make(result, *args, **kwargs)
        self._add(self._owner(), result)

    def _submit(self, submit: Any, /, *args: Any, **kwargs: Any) -> Any:
        outer = _in_pool.set(True)
        try:
            future = submit(*args, **kwargs)
        finally:
            _in_pool.reset(outer)
        self._add(self._owner(), future)
        return future

    def _submit_to_threads(
        self, submit: Any, pool: Any, function: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        token = self._owner()

        def run() -> Any:
            self._works_for[threading.current_thread()] = token
            _in_pool.set(False)  # Where threads inherit their starter's context.
            return function(*args, **kwargs)

        # A subclass may send the function elsewhere, as InterpreterPoolExecutor does.
        if type(pool).__module__ == "concurrent.futures.interpreter":
            return self._submit(submit, pool, function, *args, **kwargs)
        return self._submit(submit, pool, run)


def _goes_on(stray: _Stray) -> bool:
    if isinstance(stray, threading.Thread):
        return stray.is_alive()
    if isinstance(stray, multiprocessing.pool.ApplyResult):
        state = getattr(getattr(stray, "_pool", None), "_state", None)
        return not stray.ready() and state != "TERMINATE"
    if isinstance(stray, asyncio.Future) and not stray.get_loop().is_running():
        return False
    return not stray.done()


def _servers_of_multiprocessing() -> list[int | None]:
    tracker = getattr(
        sys.modules.get("multiprocessing.resource_tracker"), "_resource_tracker", None
    )
    server = getattr(sys.modules.get("multiprocessing.forkserver"), "_forkserver", None)
    return [getattr(tracker, "_pid", None), getattr(server, "_forkserver_pid", None)]
