"""The sized resources that a process has loaded, and which of them must go to make room."""

from __future__ import annotations

import contextlib
import gc
import subprocess
import threading
import time
import weakref
from collections import OrderedDict
from collections.abc import Collection, Iterator
from contextvars import Context, ContextVar
from dataclasses import dataclass, field
from typing import Any

from ._job import current_job
from ._loading import Loading, Loop
from ._sized import KeyedResource, SizedResource

_MAX_LOADED = 1000
RELEASE_SECONDS = 1


@dataclass(eq=False)
class Entry:
    name: str
    size: int
    may_use: Collection[str] | None  # What its function may call, if that is checked.
    loading: Loading | None = None  # None for one that has no function here.
    jobs: int = 0  # Those that are using it.
    uses: set[str] = field(default_factory=set)  # What its function has called.
    processes: list[Any] = field(default_factory=list)  # What its function has started.

    def __post_init__(self) -> None:
        # For its function. It is no job's, as what that starts outlives the job that asked for it.
        self.context = Context()
        self.context.run(current_load.set, self)


current_load: ContextVar[Entry] = ContextVar("weir_load")


class StillReferenced(Exception):
    pass


class Cache:
    """`lock` guards it, but is not held for `load` or `unload`. Those are called one at a time."""

    def __init__(self) -> None:
        self.declared: dict[str, SizedResource[Any] | KeyedResource[Any]] = {}
        self.entries: OrderedDict[str, Entry] = OrderedDict()  # Least lately used first.
        self.lock = threading.Condition()
        self.in_worker = False
        self._loading_here = threading.RLock()  # Outside a worker, any thread may load.

    def value_of(self, name: str) -> Any:
        entry = self.entries.get(name)
        if job := current_job.get(None):
            if name not in job._resources:
                raise RuntimeError(
                    f"the task {job.type} uses the resource {name}, so list that in its `resources`"
                )
        elif user := current_load.get(None):
            if user.may_use is not None and name not in user.may_use:
                raise RuntimeError(
                    f"the resource {user.name} uses {name}, so list that before it in `resources`"
                )
            user.uses.add(name)
        if not entry and not self.in_worker:  # A task is being called as a plain function.
            with self._loading_here:
                if not (entry := self.entries.get(name)):
                    self.load(entry := Entry(name, self.size_of(name, 1), None), None)
        if not (entry and (loading := entry.loading)):
            raise RuntimeError(f"the resource {name} is loaded only for tasks that list it")
        return loading.value

    def size_of(self, name: str, granted: int) -> int:
        """A job that was submitted by name may give it too little."""
        found = self._find(name)
        return max(granted, found[0]._size_of(name.partition(":")[2])) if found else granted

    def hold(self, names: Collection[str]) -> bool:
        """Keeps them for a job, if they are all loaded."""
        entries = self.entries
        for name in names:
            if name not in entries:
                return False
        for name in names:
            entries[name].jobs += 1
        return True

    def release(self, names: dict[str, int]) -> None:
        for name in reversed(names):
            self.entries.move_to_end(name)
            self.entries[name].jobs -= 1

    def has_room(self, sizes: dict[str, int], capacity: int) -> bool:
        """For those of a job that are not yet loaded."""
        new = [size for name, size in sizes.items() if name not in self.entries]
        if not capacity:
            return self.entries.keys() <= sizes.keys()
        used = sum(each.size for each in self.entries.values())
        return used + sum(new) <= capacity and len(self.entries) + len(new) <= _MAX_LOADED

    def take_victim(self, keep: Collection[str], soon: Collection[str] = ()) -> Entry | None:
        """Takes the next to unload, if there is one. What other jobs need `soon` goes last."""
        used = {name for each in self.entries.values() for name in list(each.uses)}
        idle = [x for x in self.entries.values() if not x.jobs and x.name not in used]
        free = [each for each in idle if each.name not in keep]
        # One of `keep` may be larger than the job says, or rest on what the job doesn't list.
        if not free and not any(each.jobs for each in self.entries.values()):
            free = idle
        victim = min(free, key=lambda each: each.name in soon, default=None)
        return self.entries.pop(victim.name) if victim else None

    def texts(self) -> list[str]:
        return [f"{each.name}={each.size}" for each in self.entries.values()]

    def load(self, entry: Entry, loop: Loop) -> None:
        if found := self._find(entry.name):
            entry.loading = entry.context.run(Loading, found[0]._load, found[1], loop)
        with self.lock:
            self.entries[entry.name] = entry

    def unload(self, entry: Entry) -> weakref.ref[Any] | None:
        """Raises unless its memory is known to be free. A model is often in a cycle of references.

        A yielded value may be a client that is meant to live on, so one that does is only returned.
        """
        if not (loading := entry.loading):
            return None
        entry.loading, watched = None, self._watch(loading)
        loading.value = None
        if loading.has_unload:
            gc.collect()  # So that its own code, such as `empty_cache()`, finds the rest let go.
        entry.context.run(loading.unload)
        gc.collect()
        if loading.has_unload:
            return watched if watched and watched() is not None else None
        give_up_at = time.monotonic() + RELEASE_SECONDS
        while self.in_worker and watched and watched() is not None:
            if time.monotonic() > give_up_at:
                raise StillReferenced(
                    f"something still refers to the value of {entry.name}, such as a global"
                )
            time.sleep(0.02)
            gc.collect()
        return None

    def take_idle(self, keep: Collection[str] = ()) -> Iterator[Entry]:
        """Each must be unloaded before the next is taken."""
        while True:
            with self.lock:
                if self.entries.keys() <= set(keep) or not (entry := self.take_victim(keep)):
                    return
            yield entry

    @contextlib.contextmanager
    def holding_here(self, sizes: dict[str, int], loop: Loop) -> Iterator[None]:
        """Loads them in this thread, as a worker with no capacity would."""
        with self._loading_here:
            if sizes.keys() - self.entries.keys():
                for entry in self.take_idle(sizes):
                    self.unload(entry)
            for position, name in enumerate(names := list(sizes)):
                if name not in self.entries:
                    self.load(Entry(name, sizes[name], names[:position]), loop)
            with self.lock:
                self.hold(sizes)
        try:
            yield
        finally:
            with self.lock:
                self.release(sizes)

    def _find(self, name: str) -> tuple[Any, tuple[str, ...]] | None:
        """Its resource, and the arguments of that one's function."""
        plain, _, key = name.partition(":")
        resource = self.declared.get(plain)
        if resource is None or isinstance(resource, KeyedResource) != bool(key):
            return None
        return resource, (key,) if key else ()

    def _watch(self, loading: Loading) -> weakref.ref[Any] | None:
        """None for a value that another resource has too, or whose memory is another process's."""
        if loading.has_unload and isinstance(loading.value, subprocess.Popen):
            return None
        others = (each.loading for each in list(self.entries.values()))
        if any(each and each.value is loading.value for each in others):
            return None
        try:
            return weakref.ref(loading.value)
        except TypeError:
            return None
