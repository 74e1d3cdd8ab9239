"""A worker's or a holder's side of the protocol. The numbers are those of the rules in workers.proto."""

import contextlib
import logging
import math
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from ._connection import Connection, Endpoint, Stream, pause
from ._errors import NoRoom, Unavailable, WeirError
from .v1.job_pb2 import Attempt
from .v1.workers_pb2 import (
    Ack,
    Heartbeat,
    Hello,
    HoldRequest,
    HoldResponse,
    Lease,
    LeaveRequest,
    LeaveResponse,
    PermitSpec,
    Stop,
    WorkRequest,
    WorkResponse,
)

log = logging.getLogger("weir")

TICK = 0.05
_PARTING_SECONDS = 2


class Listener(Protocol):
    """It is called with the session's lock held, and must not block."""

    def on_lease(self, kill_at: float) -> None:
        """All work must have ended by then, on the monotonic clock."""

    def on_work(self, response: WorkResponse) -> None:
        """Start its grants, and then end the work of its stops."""


class Session:
    """One instance, on one stream after another. Its owner calls `tick` every TICK."""

    def __init__(
        self,
        endpoint: Endpoint,
        hello: Hello,
        listener: Listener,
        permit: PermitSpec | None = None,
        on_connect: Callable[[Connection], None] = lambda _: None,
    ) -> None:
        hello.instance = hello.instance or uuid.uuid4().hex  # 1
        hello.name = hello.name or f"{socket.gethostname()[:100]}:{os.getpid()}"
        hello.names_jobs = True
        self.hello = hello
        self.changed = threading.Condition()
        self.running: set[int] = set()
        self.stopping: dict[int, tuple[Attempt.Ending, float]] = {}  # Why, and since when.
        self.error: WeirError | None = None  # It has given up.
        self.outage: WeirError | None = None  # Why its last stream ended.
        self.connected = False
        self.draining = False
        self._endpoint, self._listener, self._permit, self._on_connect = (
            endpoint,
            listener,
            permit,
            on_connect,
        )
        self._unconfirmed: dict[int, Ack] = {}
        self._job_of: dict[int, int] = {}  # By token, until that is confirmed.
        self._connection: Connection | None = None
        self._stream: Stream[Any] | None = None
        self._closed = False
        self._lease = Lease()
        self._length = 0.0
        self._stop_at = -math.inf
        self._heartbeat_at = self._silent_at = math.inf

    def start(self) -> None:
        threading.Thread(target=self._run, name="weir-session", daemon=True).start()

    def tick(self) -> None:
        with self.changed:
            now = time.monotonic()
            self._check_lease(now)
            if now >= self._heartbeat_at:
                self._heartbeat(now)
            if now < self._silent_at or not (connection := self._connection):
                return
            self._silent_at = math.inf
        connection.close()  # 6

    def has_lease(self) -> bool:
        return time.monotonic() < self._stop_at

    def finish(self, request: WorkRequest) -> list[Ack]:
        """Passes on reports, and the acks of work that has really ended (4). Returns those acks."""
        with self.changed:
            self._check_lease(time.monotonic())
            acks = [ack for ack in request.acks if ack.token in self.running]
            for ack in acks:
                self.running.remove(ack.token)
                # Work that was told to stop may claim success without having done its job.
                if stop := self.stopping.pop(ack.token, None):
                    error = (
                        "the worker could not renew its lease" if stop[0] == Attempt.LOST else ""
                    )
                    ack.CopyFrom(
                        Ack(
                            token=ack.token,
                            ending=stop[0],
                            error=error,
                            interrupted=True,
                            used=ack.used,
                            log=ack.log,
                        )
                    )
                self._unconfirmed[ack.token] = ack
            self._send(request)
            return acks

    def stop_all(self, reason: Attempt.Ending) -> None:
        with self.changed:
            self._stop((token, reason) for token in self.running)

    def drain(self) -> None:
        with self.changed:
            if not self.draining:
                self.draining = True
                self._send(WorkRequest(draining=True))

    def close(self, has_time: Callable[[], bool] = lambda: False) -> None:
        """Its work has ended. It waits a little for its last acks to be confirmed, or while it has time."""
        give_up_at = time.monotonic() + _PARTING_SECONDS
        while (
            self._unconfirmed and not self.error and (time.monotonic() < give_up_at or has_time())
        ):
            self.tick()
            with self.changed:
                self.changed.wait_for(lambda: not self._unconfirmed, TICK)
        with self.changed:
            self._closed = True
            connection = self._connection
        if connection and self.connected:
            request = LeaveRequest(instance=self.hello.instance, crashed=bool(self._unconfirmed))
            with contextlib.suppress(WeirError):
                connection.once("Workers/Leave", request, LeaveResponse, _PARTING_SECONDS)
        if connection:
            connection.close()

    def _run(self) -> None:
        failures = 0
        while not self._closed:
            try:
                self._converse()
            except WeirError as error:
                with self.changed:
                    was_connected, self.connected = self.connected, False
                    connection, self._connection, self._stream = self._connection, None, None
                    self._heartbeat_at = self._silent_at = math.inf
                    went_silent = connection is not None and connection.closed
                    self.outage = Unavailable("the coordinator is silent") if went_silent else error
                    if not isinstance(self.outage, Unavailable | NoRoom):
                        self.error = error
                    self.changed.notify_all()
                if connection:
                    connection.close()
                if self.error or self._closed:
                    return
                failures = 0 if was_connected else failures + 1
                if failures <= 1 and not self._permit:
                    log.warning("reconnecting: %s", self.outage)
                pause(failures)

    def _converse(self) -> None:
        # A new channel looks the name up again, and never reuses a dead socket.
        connection = Connection(self._endpoint, patience=0)
        with self.changed:
            self._connection = connection
            self._silent_at = time.monotonic() + 10
        self._on_connect(connection)
        stream: Stream[Any] = (
            Stream(connection, "Permits/Hold", HoldResponse)
            if self._permit
            else Stream(connection, "Workers/Work", WorkResponse, merge=True)
        )
        with self.changed:
            if self._closed:
                raise Unavailable("it has closed")
            self._stream = stream
            self._open(stream)
        while True:
            response = stream.receive()
            with self.changed:
                self._receive(response.work if self._permit else response)

    def _open(self, stream: Stream[Any]) -> None:
        self.hello.stream_number += 1
        self.hello.held[:] = [*self.running, *self._unconfirmed]
        self.hello.held_jobs[:] = [self._job_of[token] for token in self.hello.held]
        request = WorkRequest(hello=self.hello, draining=self.draining)
        if self._permit:
            asks = not self.running and not self.draining
            stream.send(HoldRequest(work=request, permit=self._permit if asks else None))
        else:
            stream.send(request)
        for ack in self._unconfirmed.values():
            self._send(WorkRequest(acks=[ack]))

    def _send(self, request: WorkRequest) -> None:
        if self._stream:
            self._stream.send(HoldRequest(work=request) if self._permit else request)

    def _receive(self, response: WorkResponse) -> None:
        now = time.monotonic()
        self._check_lease(now)
        if response.HasField("lease"):
            self._renew(response.lease, now)
        for token in response.confirmed:
            if self._unconfirmed.pop(token, None) is not None:
                del self._job_of[token]
        self._job_of.update((grant.token, grant.job_id) for grant in response.grants)
        if response.confirmed and not self._unconfirmed:
            self.changed.notify_all()
        stops = [(stop.token, stop.reason) for stop in response.stops]
        if response.grants and (now >= self._stop_at or self.draining):  # 3
            acks = [Ack(token=grant.token, ending=Attempt.HANDED_BACK) for grant in response.grants]
            self._unconfirmed.update((ack.token, ack) for ack in acks)
            self._send(WorkRequest(acks=acks))
            if self._permit and not self.draining:
                raise Unavailable("the permit came too late")  # A new stream asks again.
        elif response.grants:
            self.running.update(grant.token for grant in response.grants)
            self._listener.on_work(response)
        self._stop(stops)  # 5

    def _renew(self, lease: Lease, now: float) -> None:
        self._lease = lease
        if not lease.HasField("length"):
            return self._heartbeat(now)  # 2
        if not self.connected and not self._permit:
            log.info("connected to the coordinator at %s", self._endpoint.address)
        self.connected = True
        start, self._length = lease.sent_at / 1e6, lease.length.ToNanoseconds() / 1e9
        self._stop_at = start + 0.8 * self._length  # 3
        self._heartbeat_at, self._silent_at = start + self._length / 8, math.inf
        self._listener.on_lease(start + 0.9 * self._length)
        self._check_lease(now)

    def _heartbeat(self, now: float) -> None:
        self._heartbeat_at = math.inf
        # A stream's first answer waits for the disk, so it gets longer.
        self._silent_at = now + max(min(self._length / 4, 10), 1 if self.connected else 5)
        self._send(
            WorkRequest(heartbeat=Heartbeat(heard=self._lease.number, sent_at=int(now * 1e6)))
        )

    def _check_lease(self, now: float) -> None:
        if now >= self._stop_at and len(self.stopping) < len(self.running):
            log.warning("stopping all work, because the lease could not be renewed")
            self._stop((token, Attempt.LOST) for token in self.running)

    def _stop(self, orders: Iterable[tuple[int, Attempt.Ending]]) -> None:
        stops = []
        for token, reason in orders:
            if token in self.running and token not in self.stopping:
                self.stopping[token] = reason, time.monotonic()
                stops.append(Stop(token=token, reason=reason))
        if stops:
            self._listener.on_work(WorkResponse(stops=stops))
