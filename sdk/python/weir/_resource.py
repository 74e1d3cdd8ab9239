"""What a worker's process loads once, at its start."""

import contextlib
import contextvars
import functools
import gc
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

from ._loading import Loading, Loop

R = TypeVar("R")


class Resource(Generic[R]):
    """Call it for its value."""

    def __init__(self, load: Callable[[], Any]) -> None:
        functools.update_wrapper(self, load, updated=())
        self._load = load
        self._lock = threading.Lock()
        self._shared: list[Loading] = []
        self._of_thread = threading.local()

    def __call__(self) -> R:
        value: R = (self._shared[0] if self._shared else self._get(None)).value
        return value

    def _get(self, loop: Loop) -> Loading:
        """Call it outside the loop, which is for an async one."""
        if own := self._own():
            return own[0]
        with self._lock:
            if self._shared:
                return self._shared[0]
            # In no job's context, as what it starts outlives the job that first asks for it.
            make = functools.partial(Loading, self._load, (), loop)
            loading = make() if loop else contextvars.Context().run(make)
            is_own = not loading.is_async and _is_bound_to_thread(loading.value)
            (own if is_own else self._shared).append(loading)
            return loading

    def _unload(self) -> None:
        """One with no code for that keeps its value, for the program's handlers at exit."""
        for loaded in self._own(), self._shared:
            if loaded and loaded[0].has_unload:
                loaded.pop().unload()

    def _own(self) -> list[Loading]:
        own: list[Loading] = vars(self._of_thread).setdefault("value", [])
        return own


def _is_bound_to_thread(value: object) -> bool:
    """Whether it is, or directly holds, something that refuses all threads but its maker's."""
    held = gc.get_referents(value)[:100]
    attributes = (each.values() for each in held if type(each) is dict and len(each) <= 100)
    return any(map(_refuses_others, [value, *held, *(x for each in attributes for x in each)]))


def _refuses_others(value: Any) -> bool:
    sqlite3, kind = sys.modules.get("sqlite3"), type(value)
    if sqlite3 and issubclass(kind, sqlite3.Cursor):
        return _refuses_others(value.connection)
    if sqlite3 and issubclass(kind, sqlite3.Connection):
        with contextlib.suppress(sqlite3.Error), ThreadPoolExecutor(1) as other:
            value.cursor()  # One that is closed refuses all threads.
            return other.submit(value.cursor).exception() is not None
    return str(kind.__module__).startswith("playwright.sync_api")
