"""A runner's loads and unloads, as the supervisor sees them."""

import math
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from .._session import Running
from ..v1.job_pb2 import Attempt

_GRACES_TO_UNLOAD = 6


@dataclass
class _Waiter:
    resources: Collection[str]
    until: float  # The end of its task's load_timeout.


class Loads:
    def __init__(self, grace: float) -> None:
        self.loading = ""
        self._unload_limit = _GRACES_TO_UNLOAD * grace
        self._unloading, self._unload_by = "", math.inf
        self._broken = ""
        self._waiters: dict[int, _Waiter] = {}

    def on_wait(self, token: int, resources: Collection[str], load_timeout: float) -> None:
        self._waiters[token] = _Waiter(resources, time.monotonic() + load_timeout)

    def on_start(self, token: int) -> None:
        self._waiters.pop(token, None)

    def on_unload(self, name: str) -> None:
        """With no name, that unload is done."""
        self._unloading = name
        self._unload_by = time.monotonic() + self._unload_limit if name else math.inf

    def on_broken(self, name: str) -> None:
        self._broken = f"it could not unload {name}"

    def keep_only(self, running: Collection[int]) -> None:
        self._waiters = {x: each for x, each in self._waiters.items() if x in running}

    def trouble(self) -> str:
        """Why only the end of the runner will free its memory, if that is so."""
        if not self._broken and time.monotonic() > self._unload_by:
            self._broken = (
                f"unloading {self._unloading}, and the processes that it had started, "
                f"did not end within {self._unload_limit:g}s"
            )
        return self._broken

    def waits_for_load(self, token: int) -> bool:
        """Whether the job needs what is being loaded."""
        return token in self._waiters and self.loading in self._waiters[token].resources

    def may_go_on(self, token: int, running: Mapping[int, Running]) -> bool:
        """A cancel doesn't make a load a hung one. Ending it would take all other jobs along."""
        waiter = self._waiters.get(token)
        is_cancelled = token in running and running[token].stopped == Attempt.CANCELLED
        return is_cancelled and waiter is not None and time.monotonic() < waiter.until
