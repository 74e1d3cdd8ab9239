"""The runner's thread that loads and unloads sized resources, for the jobs that wait for them."""

import asyncio
import gc
import logging
import threading
import time
import traceback
import weakref
from collections.abc import Callable
from typing import Any

from .._attempt import Attempt, Ending
from .._cache import RELEASE_SECONDS, Cache, Entry, StillReferenced
from .._failure import message_of, traceback_of
from ..v1.workers_pb2 import Ack, Loaded
from .logs import log
from .processes import look_up


class Loader:
    """One load at a time, as loaders of models are seldom safe side by side.

    Each attempt that it is given comes back once, through `start` or `end`.
    """

    def __init__(
        self,
        cache: Cache,
        capacity: int,
        loop: asyncio.AbstractEventLoop,
        tell: Callable[..., None],
        start: Callable[[list[Attempt]], None],
        end: Callable[[Attempt, Ack], None],
    ) -> None:
        self._cache, self._lock, self._capacity, self._loop = cache, cache.lock, capacity, loop
        self._tell, self._start, self._end = tell, start, end
        self._waiting: list[Attempt] = []
        self._working_for: Attempt | None = None  # Its permits cover the load or the unload.
        self._is_broken = self._is_closing = False
        self._suspects: set[str] = set()  # Resources that have had their warning, or may soon.
        self._thread = threading.Thread(target=self._run, name="weir-loader", daemon=True)
        self._thread.start()

    def hold(self, attempt: Attempt) -> bool:
        """Keeps its resources until `release`, if they are all loaded."""
        with self._lock:
            attempt.holds_resources = self._cache.hold(attempt.job._resources)
        return attempt.holds_resources

    def release(self, attempt: Attempt) -> None:
        attempt.forget()
        with self._lock:
            self._cache.release(attempt.job._resources)
            if self._waiting:
                self._lock.notify()

    def add(self, attempt: Attempt) -> None:
        with self._lock:
            self._waiting.append(attempt)
            self._lock.notify()

    def on_stop(self, attempt: Attempt) -> None:
        """A load can't be cut short: even an async one may have a thread at work."""
        with self._lock:
            if attempt is self._working_for or attempt not in self._waiting:
                return
            self._waiting.remove(attempt)
            self._lock.notify()
        self._end(attempt, Ack(ending=Ending.HANDED_BACK))

    def give_up(self) -> None:
        """An unload hangs, so the room that jobs wait for will not come."""
        with self._lock:
            self._is_broken = True
            waiting, self._waiting = self._waiting, []
        for attempt in waiting:
            self._end(attempt, Ack(ending=Ending.HANDED_BACK))

    def close(self) -> None:
        """Returns once it has unloaded all that no job uses."""
        with self._lock:
            self._is_closing = True
            self._lock.notify()
        self._thread.join()

    def _run(self) -> None:
        while not self._is_closing:
            with self._lock:
                self._working_for = None
                ended = [x for x in self._waiting if x.job._is_stopping or self._is_broken]
                ready = [x for x in self._waiting if x not in ended and self.hold(x)]
                self._remove([*ended, *ready])
                if not (ended or ready or self._waiting or self._is_closing):
                    self._lock.wait()
                elif not (ended or ready) and self._waiting:
                    self._working_for = self._waiting[0]
            if ready:
                self._start(ready)
            for attempt in ended:
                self._end(attempt, Ack(ending=Ending.HANDED_BACK))
            if self._working_for:
                self._take_a_step(self._working_for)
        for entry in self._cache.take_idle():
            self._unload(entry, is_last=True)

    def _take_a_step(self, attempt: Attempt) -> None:
        """Unloads one resource, or loads one, or waits for a running job to end."""
        cache, granted = self._cache, attempt.job._resources
        try:
            sizes = {name: cache.size_of(name, size) for name, size in granted.items()}
        except BaseException as error:
            return self._refuse(attempt, {}, f"the size function failed\n{traceback_of(error)}")
        true_sizes, total = sizes if sizes != granted else {}, sum(sizes.values())
        if self._capacity and total > self._capacity:
            misfit = f"their sizes come to {total}, over --capacity {self._capacity}"
            return self._refuse(attempt, true_sizes, misfit)
        if true_sizes and attempt.may_ask_for_more:
            return self._refuse(attempt, true_sizes, "")
        name = next(name for name in granted if name not in cache.entries)
        with self._lock:
            victim = None
            if not cache.has_room(sizes, self._capacity):
                soon = {name for each in self._waiting for name in each.job._resources}
                if not (victim := cache.take_victim(sizes, soon)):
                    self._working_for = None
                    if not (attempt.job._is_stopping or self._is_closing):
                        self._lock.wait()
                    return
        if victim:
            return self._unload(victim)
        self._load(Entry(name, sizes[name], list(granted)[: list(granted).index(name)]))

    def _refuse(self, attempt: Attempt, true_sizes: dict[str, int], misfit: str) -> None:
        """It is the job's fault. A failed load would keep other jobs from the resource."""
        with self._lock:
            if attempt not in self._waiting:
                return
            self._waiting.remove(attempt)
        attempt.refuse(true_sizes, misfit)
        self._start([attempt])

    def _load(self, entry: Entry) -> None:
        self._tell("loading", entry.name)
        began, failure = time.monotonic(), ""
        try:
            self._cache.load(entry, self._loop)
        except BaseException as error:
            failure = traceback_of(error)
            traceback.clear_frames(error.__traceback__)  # They have what it had loaded so far.
        if failure:
            gc.collect()
            self._tell("loading", "")
            self._fail(entry.name, failure)
            return self._unload(entry)
        load = Loaded.Load(resource=entry.name)
        load.took.FromMicroseconds(round(1e6 * (took := time.monotonic() - began)))
        log(logging.INFO if took >= 1 else logging.DEBUG, f"loaded {entry.name} in {took:.3g}s")
        self._report(load)

    def _unload(self, entry: Entry, is_last: bool = False) -> None:
        self._report()
        self._tell("unloading", entry.name)
        try:
            survivor = self._cache.unload(entry)
        except BaseException as error:
            why = message_of(error) if isinstance(error, StillReferenced) else traceback_of(error)
            log(logging.WARNING, f"could not unload {entry.name}: {why}")
            self._is_broken = True
            return self._tell("broken", entry.name)
        if survivor and (name := entry.name.partition(":")[0]) not in self._suspects:
            self._suspects.add(name)
            timer = threading.Timer(RELEASE_SECONDS, self._warn_if_kept, (name, survivor))
            timer.daemon = True
            timer.start()
        # A server keeps its GPU until it has exited.
        while not is_last and any(
            (now := look_up(each.pid)) and now.started == each.started for each in entry.processes
        ):
            time.sleep(0.01)
        self._tell("unloading", "")

    def _warn_if_kept(self, name: str, survivor: weakref.ref[Any]) -> None:
        gc.collect()
        if survivor() is None:
            return self._suspects.discard(name)
        log(
            logging.WARNING,
            f"the resource {name} was unloaded, but something still refers to the value that it "
            "yielded, such as a global or a cache. Unless that is meant, its memory has leaked",
        )

    def _report(self, *loads: Loaded.Load) -> None:
        with self._lock:
            loaded = Loaded(resources=self._cache.texts(), loads=loads)
        self._tell("loaded", loaded.SerializeToString())

    def _fail(self, name: str, error: str) -> None:
        log(logging.WARNING, f"could not load {name}: {error}")
        with self._lock:
            failed = [each for each in self._waiting if name in each.job._resources]
            self._remove(failed)
        for attempt in failed:
            self._end(attempt, Ack(ending=Ending.FAILED, load_failed=name, error=error))

    def _remove(self, attempts: list[Attempt]) -> None:
        gone = set(attempts)
        self._waiting = [each for each in self._waiting if each not in gone]
