from __future__ import annotations

import asyncio
import contextlib
import logging
import math
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextvars import ContextVar
from typing import TYPE_CHECKING

from ._connection import Endpoint
from ._engine import TICK, Engine
from ._errors import PermitLost, Stopped
from ._job import current_job
from ._options import Duration, seconds
from ._process import spawn
from .v1.job_pb2 import Attempt
from .v1.workers_pb2 import Ack, Hello, Lease, PermitSpec

if TYPE_CHECKING:
    from typing_extensions import Self

# The permits that enclose this code. One that could only come after them is refused.
_held: ContextVar[tuple[int, ...]] = ContextVar("weir_permits", default=())
_WARN_AFTER = 2


class Permit:
    """Holds permits for one `with` or `async with` block. `weir.permit` makes one."""

    fence: int
    """Rises with every permit. A resource that refuses lower ones than it has seen is safe."""
    lost: threading.Event
    """Set if the permit is being taken back. End the work then."""

    def __init__(
        self,
        endpoint: Endpoint,
        pools: Sequence[str],
        priority: int,
        tenant: str,
        timeout: Duration | None,
        patience: float = 30,
    ) -> None:
        self.fence = 0
        self.lost = threading.Event()
        self._endpoint, self._patience = endpoint, patience
        self._spec = PermitSpec(pools=pools, priority=priority, tenant=tenant)
        self._timeout = math.inf if timeout is None else seconds(timeout)
        self._granted: Future[None] = Future()
        self._released: Future[None] = Future()
        self._leaving = threading.Event()
        self._asked = False

    def __enter__(self) -> Self:
        self._ask()
        try:
            self._granted.result()
        except BaseException:
            self._leaving.set()
            raise
        self._outer = _held.set((*_held.get(), self.fence))
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        lost = self._leave()
        self._released.result()
        self._raise_if(lost and kind is None)

    async def __aenter__(self) -> Self:
        self._ask()
        try:
            await asyncio.wrap_future(self._granted)
        except BaseException:
            self._leaving.set()
            raise
        self._outer = _held.set((*_held.get(), self.fence))
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        lost = self._leave()
        await asyncio.wrap_future(self._released)
        self._raise_if(lost and kind is None)

    def _ask(self) -> None:
        if self._asked:
            raise RuntimeError("a Permit is for one block; call weir.permit() again")
        self._asked, self._pid = True, os.getpid()
        self._job = current_job.get(None)
        self._spec.within.extend([*_held.get(), *([self._job.fence] if self._job else [])])
        self._engine = Engine(self._endpoint, Hello(), _Holder(self), self._spec)
        self._released.set_running_or_notify_cancel()
        spawn(self._keep)

    def _leave(self) -> bool:
        _held.reset(self._outer)
        if os.getpid() != self._pid:  # The permit stays with the process that took it.
            self._released = Future()
            self._released.set_result(None)
            return False
        self._engine.tick()
        lost = self.lost.is_set()
        self._leaving.set()
        return lost

    def _raise_if(self, lost: bool) -> None:
        if lost:
            raise PermitLost(
                f"the permit for {', '.join(self._spec.pools)} ended before its block did"
            )

    def _keep(self) -> None:
        engine, began = self._engine, time.monotonic()
        engine.start()
        reached = warned = False
        while not self._leaving.wait(TICK):
            if os.getpid() != self._pid:  # Greenlets survive a fork.
                return
            engine.tick()
            reached |= engine.connected
            if self._granted.done():
                continue
            waited = time.monotonic() - began
            error: BaseException | None = engine.error
            if not reached and not warned and waited > _WARN_AFTER and engine.outage:
                warned = True
                logging.getLogger("weir").warning("still trying: %s", engine.outage)
            if not reached and waited > self._patience:
                error = error or engine.outage
            if waited > self._timeout:
                error = TimeoutError(f"no permit for {', '.join(self._spec.pools)} came in time")
            if self._job and self._job._is_stopping:
                error = Stopped()
            if error:
                with contextlib.suppress(InvalidStateError):
                    self._granted.set_exception(error)
        engine.drain()
        engine.finish([Ack(token=self.fence, ending=Attempt.SUCCEEDED)])
        engine.close()
        self._released.set_result(None)


class _Holder:
    def __init__(self, permit: Permit) -> None:
        self._permit = permit

    def on_lease(self, kill_at: float) -> None:
        """Code that is not a job can't be killed."""

    def on_stream(self, first: Lease) -> None:
        """It runs no jobs."""

    def on_stored(self, token: int, count: int) -> None:
        """It emits nothing."""

    def on_stop(self, token: int) -> None:
        self._permit.lost.set()

    def on_grants(self, tokens: list[int], response: bytes) -> None:
        self._permit.fence = tokens[0]
        with contextlib.suppress(InvalidStateError):
            self._permit._granted.set_result(None)


def permit(
    *pools: str, priority: int = 0, tenant: str = "", timeout: Duration | None = None
) -> Permit:
    """Lets any code share a pool's limit with the jobs that use it.

        with weir.permit("gpu"):
            ...

    It waits its turn, or raises TimeoutError. It also works with `async with`, and needs the role
    work. If the permit is lost meanwhile, the block's end raises PermitLost.
    """
    job = current_job.get(None)
    return Permit(job._host.endpoint if job else Endpoint.of(), pools, priority, tenant, timeout)
