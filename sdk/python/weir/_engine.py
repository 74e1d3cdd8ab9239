"""Gives a Session its clock and its streams."""

import contextlib
import logging
import math
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from typing import Protocol

from ._connection import Connection, Endpoint, pause
from ._errors import NoRoom, Unavailable, WeirError
from ._inbox import Inbox
from ._process import spawn
from ._session import Session
from ._transport import Rpc
from .v1.job_pb2 import Attempt, Chunk
from .v1.workers_pb2 import (
    Ack,
    Hello,
    HoldRequest,
    HoldResponse,
    Lease,
    LeaveRequest,
    LeaveResponse,
    PermitSpec,
    Report,
    WorkResponse,
)

log = logging.getLogger("weir")

TICK = 0.05
_CONNECT_SECONDS = 10
_QUIET_SECONDS = 1
_PARTING_SECONDS = 2


class Listener(Protocol):
    """It is called with the engine's lock held, and must not block."""

    def on_lease(self, kill_at: float) -> None:
        """All work must have ended by then, on the monotonic clock."""

    def on_grants(self, tokens: list[int], response: bytes) -> None:
        """For a worker, `response` is the whole WorkResponse."""

    def on_stop(self, token: int) -> None: ...

    def on_stream(self, first: Lease) -> None:
        """Takes a stream's first lease."""

    def on_stored(self, token: int, count: int) -> None:
        """Answers `flush`."""


class Engine:
    """One instance, on one stream after another. Its owner calls `tick` every TICK."""

    def __init__(
        self,
        endpoint: Endpoint,
        hello: Hello,
        listener: Listener,
        permit: PermitSpec | None = None,
        on_connect: Callable[[Connection], None] = lambda _: None,
    ) -> None:
        hello.instance = hello.instance or uuid.uuid4().hex
        hello.name = hello.name or f"{socket.gethostname()[:100]}:{os.getpid()}"
        self.lock = threading.Condition()  # Guards the session.
        self.session = Session(hello)
        self.error: WeirError | None = None  # It has given up.
        self.outage: WeirError | None = None  # Why its last stream ended.
        self.connected = False
        self._endpoint, self._listener = endpoint, listener
        self._permit, self._on_connect = permit, on_connect
        self._connection: Connection | None = None
        self._stream: Rpc | None = None
        self._connect_by = math.inf
        self._ends: Inbox[WeirError | None] = Inbox()  # Of the stream. None asks for another.
        self._closed = False

    def start(self) -> None:
        spawn(self._run)

    def tick(self) -> None:
        with self.lock:
            now = time.monotonic()
            self.session.advance(now)
            self._carry_out(now)
            connection = self._connection
            # On a slow link, a lease may wait behind other messages.
            is_silent = now >= (
                max(self.session.silent_at, self._stream.moved_at + _QUIET_SECONDS)
                if self._stream
                else self._connect_by
            )
        if connection and is_silent and not connection.closed:
            connection.close()

    def finish(self, acks: Iterable[Ack], reports: Iterable[Report] = ()) -> list[Attempt.Ending]:
        """Takes reports, and the acks of work that has really ended. Returns their endings."""
        with self.lock:
            now, session = time.monotonic(), self.session
            for report in reports:
                if report.token in session.running:
                    session.report(report.token, report.log, now)
            endings = [session.finish(ack, now) for ack in acks if ack.token in session.running]
            self._carry_out(now)
            return endings

    def emit(self, token: int, chunk: Chunk, more_follows: bool) -> None:
        """If more follows at once, the chunk goes out with that, or at the next tick."""
        with self.lock:
            if token in self.session.running:
                self.session.output.add(token, chunk)
            if not more_follows:
                self._carry_out(time.monotonic())

    def flush(self, token: int, count: int) -> None:
        with self.lock:
            if token in self.session.running:
                self.session.output.flush(token, count)
            self._carry_out(time.monotonic())

    def stop_all(self, reason: Attempt.Ending) -> None:
        with self.lock:
            self.session.stop_all(reason)
            self._carry_out(time.monotonic())

    def drain(self) -> None:
        with self.lock:
            self.session.draining = True
            self._carry_out(time.monotonic())

    def resume(self) -> None:
        """Takes grants again, after a drain."""
        with self.lock:
            self.session.draining = False
            if self._stream:
                self._stream.cancel()
                self._stream = None
                self._ends.put(None)

    def close(self, has_time: Callable[[], bool] = lambda: False) -> None:
        """Its work has ended. It waits a little for its last acks to be confirmed, or while it has time."""
        session, give_up_at = self.session, time.monotonic() + _PARTING_SECONDS
        while (
            session.unconfirmed and not self.error and (time.monotonic() < give_up_at or has_time())
        ):
            self.tick()
            with self.lock:
                self.lock.wait_for(lambda: not session.unconfirmed, TICK)
        with self.lock:
            self._closed = True
            connection = self._connection
        if connection and self.connected:
            request = LeaveRequest(instance=session.hello.instance, crashed=session.unconfirmed > 0)
            with contextlib.suppress(WeirError):
                connection.once("Workers/Leave", request, LeaveResponse, _PARTING_SECONDS)
        if connection:
            connection.close()

    def _run(self) -> None:
        failures, pid = 0, os.getpid()
        while not self._closed and os.getpid() == pid:  # Greenlets survive a fork.
            try:
                self._converse()
            except WeirError as error:
                with self.lock:
                    was_connected, self.connected = self.connected, False
                    connection, self._connection, self._stream = self._connection, None, None
                    went_silent = connection is not None and connection.closed
                    self.outage = Unavailable("the coordinator is silent") if went_silent else error
                    if not isinstance(self.outage, Unavailable | NoRoom):
                        self.error = error
                if connection:
                    connection.close()
                if self.error or self._closed:
                    return
                failures = 0 if was_connected else failures + 1
                if failures <= 1 and not self._permit:
                    log.warning("reconnecting: %s", self.outage)
                pause(failures)

    def _converse(self) -> None:
        # A new connection looks the name up again, and never reuses a dead socket.
        connection = Connection(self._endpoint, patience=0)
        with self.lock:
            self._connection, self._connect_by = connection, time.monotonic() + _CONNECT_SECONDS
        self._on_connect(connection)
        while True:
            self._open(connection)
            if error := self._ends.get():
                raise error

    def _open(self, connection: Connection) -> None:
        with self.lock:
            if self._closed:
                raise Unavailable("it has closed")
            method = "Permits/Hold" if self._permit else "Workers/Work"
            self._stream, self._connect_by = connection.start(method, self._hear), math.inf
            hello = self.session.open(now := time.monotonic())
            asks = None if self.session.running or self.session.draining else self._permit
            message = HoldRequest(work=hello, permit=asks) if self._permit else hello
            self._stream.send(message.SerializeToString())
            self._carry_out(now)

    def _hear(self, stream: Rpc, item: bytes | WeirError) -> None:
        with self.lock:
            if stream is not self._stream:
                return
            if isinstance(item, WeirError):
                self._stream = None
                self._ends.put(item)
            elif self._permit:
                self._receive(HoldResponse.FromString(item).work, item)
            else:
                self._receive(WorkResponse.FromString(item), item)

    def _receive(self, response: WorkResponse, data: bytes) -> None:
        now, session = time.monotonic(), self.session
        tokens = session.receive(response, now)
        if response.HasField("lease") and response.lease.HasField("length"):
            if not self.connected and not self._permit:
                log.info("connected to the coordinator at %s", self._endpoint.address)
            self.connected = True
            self._listener.on_lease(session.kill_at)
        elif response.HasField("lease"):
            self._listener.on_stream(response.lease)
        if tokens:
            self._listener.on_grants(tokens, data)
        if session.draining and not session.unconfirmed:
            self.lock.notify_all()
        self._carry_out(now)

    def _carry_out(self, now: float) -> None:
        if orders := self.session.take_orders():
            if orders.lapsed:
                log.warning("stopping all work, because the lease could not be renewed")
            for token in orders.stop:
                self._listener.on_stop(token)
        for token, count in self.session.output.take_flushed():
            self._listener.on_stored(token, count)
        while self._stream and (request := self.session.take_request(now)):
            message = HoldRequest(work=request) if self._permit else request
            self._stream.send(message.SerializeToString())
