"""The process that imports the app and runs its handlers. It is started afresh, never forked."""

import asyncio
import contextvars
import dataclasses
import faulthandler
import functools
import gc
import importlib
import logging
import math
import os
import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from .._app import App
from .._attempt import Attempt
from .._failure import traceback_of
from .._key import hide_key
from .._loading import await_on
from .._loop import new_loop, run_in_thread, run_until
from .._source import digest_of_source
from ..v1 import job_pb2
from ..v1.workers_pb2 import Ack, Lease, WorkRequest, WorkResponse
from . import pipe
from .begun import Begun
from .host import WorkerHost
from .loader import Loader
from .logs import log
from .processes import outlast_signals, take_mark
from .strays import Strays
from .worker import LOG_FORMAT

_LOOK_EVERY = 0.05
_QUICK_MICROS = 1000
_LOAD_TIMEOUT = 600

_Queued = tuple[Attempt, float]  # With the time to begin it by.


class Runner:
    """The main thread makes the plain resources, so it runs plain jobs that come one at a time.

    In an app with only async tasks, it runs the loop.
    """

    def __init__(
        self, app: App, settings: dict[str, Any], begun: Begun, writer: pipe.Writer
    ) -> None:
        self._app, self._roots, self._begun, self._tell = app, settings["roots"], begun, writer.send
        source = digest_of_source(task._signature.module() for task in app.tasks.values())
        self._host = WorkerHost(app.client._endpoint(), settings["instance"], source, self._tell)
        self._loop = new_loop(settings["slots"])
        self._loop_is_main = all(task._is_async for task in app.tasks.values())
        self._attempts: dict[int, Attempt] = {}
        self._tasks: dict[Attempt, asyncio.Task[None]] = {}  # The loop keeps only weak references.
        self._for_main: queue.SimpleQueue[_Queued | None] = queue.SimpleQueue()
        self._for_threads: queue.SimpleQueue[_Queued | None] = queue.SimpleQueue()
        self._main_is_free = True
        self._threads = 0
        self._placing = threading.Lock()
        self._loader = Loader(
            app._cache,
            settings["capacity"],
            self._loop,
            self._tell,
            self._on_loaded,
            self._on_unrun,
        )
        self._strays = Strays(self._attempts, functools.partial(self._tell, "spawned"))
        self._lingering: dict[int, tuple[Ack, int]] = {}  # Acks that wait for strays, with cells.
        self._quick: set[str] = set()  # The tasks whose last attempt was quick.
        self._finished: deque[tuple[Ack, int | None]] = deque()
        self._flush_is_due = False
        self._sending = threading.Lock()
        self._is_fork = False
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=lambda: setattr(self, "_is_fork", True))

    def load(self) -> None:
        for task in self._app.tasks.values():
            _ = task._payload, task._result  # A hint that can't be used stops the worker here.
        if not self._loop_is_main:
            run_in_thread(self._loop)
        for resource in self._app._resources:
            if self._loop_is_main:
                asyncio.set_event_loop(self._loop)  # For a library that looks its loop up early.
            resource._get(self._loop)
        if self._app._cache.declared:
            gc.collect()
            gc.freeze()  # Each unload collects garbage, which need not look at all this again.

    def run(self, messages: Iterator[pipe.Message]) -> None:
        """Until the pipe is closed."""
        logging.getLogger().addHandler(self._host.reports)
        self._strays.install(self._loop)
        _start_thread("report", self._look_after)
        _start_thread("read", self._read, messages)
        if self._loop_is_main:
            run_until(self._loop, lambda: not self._for_main.empty())
        else:
            self._work(self._for_main)
        for resource in reversed(self._app._resources):
            try:
                resource._unload()
            except Exception as error:
                log(logging.WARNING, f"could not unload a resource: {traceback_of(error)}")
        await_on(self._loop, _wind_down())

    def _read(self, messages: Iterator[pipe.Message]) -> None:
        try:
            for kind, *values in messages:
                if kind == "grants":
                    self._dispatch(values[0], WorkResponse.FromString(values[1]))
                elif kind == "stream":
                    self._host.on_stream(Lease.FromString(values[0]))
                elif kind == "stored":
                    self._host.on_stored(*values)
                elif kind == "ping":
                    self._loop.call_soon_threadsafe(self._tell, "pong")
                elif kind == "give up":
                    self._loader.give_up()
                elif stopped := self._attempts.get(values[0]):
                    stopped.job._stop()
                    self._loop.call_soon_threadsafe(stopped.stop)
                    self._loader.on_stop(stopped)
            self._loader.close()
        finally:
            if self._loop_is_main:
                self._loop.call_soon_threadsafe(self._leave_loop)
            else:
                self._for_main.put(None)

    def _leave_loop(self) -> None:
        self._for_main.put(None)
        self._loop.stop()

    def _dispatch(self, begin_by: float, response: WorkResponse) -> None:
        ready = []
        for grant in response.grants:
            task = self._app.tasks[grant.job.type or grant.batch[0].job.type]
            attempt = Attempt(task, grant, self._host, self._roots)
            self._attempts[attempt.token] = attempt
            if not attempt.job._resources or self._loader.hold(attempt):
                ready.append(attempt)
            elif self._begun.wait(attempt.token, begin_by):
                limit = self._app._settings.types[task.name].load_timeout.ToMilliseconds() / 1000
                self._tell(
                    "waiting", grant.token, list(attempt.job._resources), limit or _LOAD_TIMEOUT
                )
                self._loader.add(attempt)
            else:
                self._on_unrun(attempt, Ack(ending=job_pb2.Attempt.HANDED_BACK))
        self._place(ready, begin_by)

    def _on_loaded(self, attempts: list[Attempt]) -> None:
        self._tell("started", [each.token for each in attempts])
        self._place(attempts, math.inf)

    def _on_unrun(self, attempt: Attempt, ack: Ack) -> None:
        ack.token = attempt.token
        self._finished.append((ack, self._begun.stop_waiting(ack.token)))
        self._flush()

    def _place(self, attempts: list[Attempt], begin_by: float) -> None:
        awaited = []
        with self._placing:
            for attempt in attempts:
                if attempt.task._is_async:
                    awaited.append(attempt)
                elif self._main_is_free and len(attempts) == 1:  # For several, it is slower.
                    self._main_is_free = False
                    self._for_main.put((attempt, begin_by))
                else:
                    self._for_threads.put((attempt, begin_by))
                    if self._threads < len(self._attempts):
                        self._threads += 1
                        _start_thread("handler", self._work, self._for_threads)
        if awaited:
            self._loop.call_soon_threadsafe(self._start, awaited, begin_by)

    def _work(self, source: "queue.SimpleQueue[_Queued | None]") -> None:
        for attempt, begin_by in iter(source.get, None):
            cell = self._begin(attempt, begin_by)
            ack = None if cell is None else contextvars.Context().run(attempt.run, self._loop)
            if source is self._for_main:
                self._main_is_free = True
            self._finish(attempt, ack, cell)
            if self._for_threads.empty() and self._for_main.empty():  # Or the next to end does it.
                self._flush()

    def _start(self, attempts: list[Attempt], begin_by: float) -> None:
        async def run(attempt: Attempt) -> None:
            cell = self._begin(attempt, begin_by)
            self._finish(attempt, None if cell is None else await attempt.run_async(), cell)
            del self._tasks[attempt]
            if not self._flush_is_due:
                self._flush_is_due = True
                self._loop.call_soon(flush)

        def flush() -> None:
            self._flush_is_due = False
            self._flush()

        for attempt in attempts:
            self._tasks[attempt] = asyncio.Task(run(attempt), loop=self._loop)

    def _begin(self, attempt: Attempt, begin_by: float) -> int | None:
        # Acks go together, but don't wait behind a handler that may block or crash.
        if attempt.task.name not in self._quick:
            self._flush()
        return self._begun.begin(attempt.token, begin_by)

    def _finish(self, attempt: Attempt, ack: Ack | None, cell: int | None) -> None:
        if self._is_fork:  # The handler has forked, and its child has come back here.
            code = getattr(attempt.error, "code", attempt.error) or 0
            os._exit(code if isinstance(code, int) else 1)
        if ack is None or cell is None:
            ack = Ack(token=attempt.token, ending=job_pb2.Attempt.HANDED_BACK)
            return self._finished.append((ack, None))
        if attempt.micros < _QUICK_MICROS:
            self._quick.add(attempt.task.name)
        else:
            self._quick.discard(attempt.task.name)
        if attempt.error is not None and ack.error:
            contextvars.Context().run(_log_failure, attempt, ack)
        if attempt.job._is_stopping and not self._strays.end(ack.token):
            self._tell("returned", ack.token)
            self._lingering[ack.token] = ack, cell
        else:
            self._finished.append((ack, cell))

    def _flush(self) -> None:
        """Sends the acks, after all logs."""
        if not self._finished:
            return
        with self._sending:
            acks = []
            for _ in range(len(self._finished)):
                ack, cell = self._finished.popleft()
                acks.append(ack)
                if (attempt := self._attempts.pop(token := ack.token)).holds_resources:
                    self._loader.release(attempt)
                self._strays.forget(token)
                if cell is not None:
                    self._begun.end(cell)
            self._send(acks)

    def _send(self, acks: list[Ack]) -> None:
        reports = self._host.reports.take_all()
        if acks or reports:
            self._tell("work", WorkRequest(reports=reports, acks=acks).SerializeToString())

    def _look_after(self) -> None:
        while True:
            time.sleep(_LOOK_EVERY)
            for token in filter(self._strays.end, list(self._lingering)):
                self._finished.append(self._lingering.pop(token))
            self._flush()
            with self._sending:
                self._send([])


def _start_thread(name: str, function: Callable[..., None], *args: Any) -> None:
    threading.Thread(target=function, args=args, name=f"weir-{name}", daemon=True).start()


def _log_failure(attempt: Attempt, ack: Ack) -> None:
    ending = job_pb2.Attempt.Ending.Name(ack.ending).lower()
    log(logging.WARNING, f"job {attempt.job.id} ({attempt.task.name}) {ending}: {ack.error}")


async def _wind_down() -> None:
    """As asyncio.run does."""
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    await asyncio.get_running_loop().shutdown_asyncgens()


def _import(target: str) -> App:
    module, _, name = target.removeprefix("./").partition(":")
    sys.path.insert(0, os.getcwd())
    try:
        app = getattr(
            importlib.import_module(module.removesuffix(".py").replace("/", ".")),
            name or "app",
            None,
        )
    except ModuleNotFoundError as error:
        if not module.startswith(error.name or "?"):
            raise
        sys.exit(f"weir-worker: there is no module {module!r} in {os.getcwd()}, or installed")
    if not isinstance(app, App):
        sys.exit(f"weir-worker: {module} has no weir.App named {name or 'app'!r}")
    if not app.tasks:
        sys.exit(f"weir-worker: {target} has no tasks")
    return app


def main() -> None:
    outlast_signals()
    # The pipes move out of the way of whatever the app reads, prints or starts.
    messages = pipe.read(os.fdopen(os.dup(0), "rb"))
    writer = pipe.Writer(os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable()
    _, settings = next(messages)
    take_mark(settings["mark"])
    begun = Begun(settings["begun"], settings["instance"], settings["slots"])
    app = _import(settings["app"])
    logging.basicConfig(level=settings["log_level"], format=LOG_FORMAT)
    app._cache.in_worker = True
    runner = Runner(app, settings, begun, writer)
    ready = {
        "endpoint": dataclasses.asdict(app.client._endpoint()),
        "types": list(app.tasks),
        "batch_types": [name for name, task in app.tasks.items() if task._is_batch],
        "needs_newer": app._needs_newer_coordinator(),
        "revisions": {name: task.revision for name, task in app.tasks.items() if task.revision},
    }
    if settings["hides_key"]:
        hide_key()
    runner.load()
    ready["loaded"] = app._cache.texts()  # What importing the app has loaded.
    writer.send("ready", ready | {"declaration": app._declaration().SerializeToString()})
    runner.run(messages)


if __name__ == "__main__":
    main()
