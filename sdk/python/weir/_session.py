"""A worker's or a holder's side of the protocol in workers.proto."""

import math
from dataclasses import dataclass, field

from ._sendable import append_log, make_sendable
from ._unstored import Unstored
from .v1.job_pb2 import Attempt, JobLog
from .v1.workers_pb2 import Ack, Hello, Lease, Loaded, WorkRequest, WorkResponse

_REQUEST_BYTES = 2 << 20
_SMALL_BYTES = 32
_REPORT_EVERY = 0.2


@dataclass(slots=True)
class Running:
    job_id: int
    granted_at: float
    timeout: float
    stopped: "Attempt.Ending | None" = None
    is_loading: bool = False  # Its timeout has not started.


@dataclass
class Orders:
    """What the owner must do after a call."""

    stop: list[int] = field(default_factory=list)
    lapsed: bool = False  # The stops are because no renewal came in time.


class Session:
    """What it holds, its lease, and what to send. tests/sessions has its behaviour.

    It has no thread or clock of its own. Times are in seconds, and `open`, `receive` and `finish`
    first act on any deadline that has passed.
    """

    def __init__(self, hello: Hello) -> None:
        hello.names_jobs = True
        self.hello = hello
        self.running: dict[int, Running] = {}
        self.output = Unstored()
        self.draining = False  # Clearing it takes a new stream.
        self.lapsed = True
        self._orders: Orders | None = None
        self._next_timeout = math.inf  # No work times out sooner.
        self._unreported: dict[int, JobLog] = {}
        self._report_at = math.inf
        # Acks and their jobs' ids, by token and in the order of sending.
        self._sent: dict[int, tuple[Ack, int]] = {}
        self._unsent: dict[int, tuple[Ack, int]] = {}
        self._lease_start = self._lease_length = 0.0
        self._stop_at = math.inf
        # For the current stream.
        self._said_draining = self._loaded_changed = False
        self._lease_number = 0
        self._heartbeat_at = math.inf
        self._asked_at = math.inf  # When it last sent something that is still unanswered.

    def open(self, now: float) -> WorkRequest:
        """Starts a stream, and returns its first message. Older ones must not be read any more."""
        self.advance(now)
        self.hello.stream_number += 1
        self._sent, self._unsent = {}, self._sent | self._unsent
        self.output.rewind()
        held = {token: self.running[token].job_id for token in sorted(self.running)}
        held |= {token: job_id for token, (_, job_id) in self._unsent.items()}
        request = WorkRequest(hello=self.hello, draining=self.draining)
        request.hello.held.extend(held)
        request.hello.held_jobs.extend(held.values())
        self._said_draining = self.draining
        self._mark_loaded_as_sent()
        self._lease_number, self._heartbeat_at, self._asked_at = 0, math.inf, now
        return request

    def receive(self, response: WorkResponse, now: float) -> list[int]:
        """Returns the tokens that the owner must start, before it takes the orders."""
        self.advance(now)
        if response.HasField("lease"):
            self._renew(response.lease, now)
        for token in response.confirmed:
            self._sent.pop(token, None)
            self.output.forget(token)
        for token in response.stored:
            self.output.on_stored(token, response.stored[token])
        start = []
        for grant in response.grants:
            token = grant.token
            if self.lapsed or self.draining:
                self._unsent[token] = Ack(token=token, ending=Attempt.HANDED_BACK), grant.job_id
                continue
            # The coordinator sends a Stop too, but perhaps over a broken stream.
            length = grant.timeout
            timeout = length.seconds + length.nanos / 1e9 or math.inf
            self.running[token] = Running(grant.job_id, now, timeout)
            if now + timeout < self._next_timeout:
                self._next_timeout = now + timeout
            start.append(token)
        # With work to lose it renews twice as often, to outlast a longer outage.
        if self.running and self._heartbeat_at < math.inf:
            sooner = max(now, self._lease_start + self._lease_length / 8)
            self._heartbeat_at = min(self._heartbeat_at, sooner)
        for stop in response.stops:
            self._stop(stop.token, stop.reason)
        return start

    def take_request(self, now: float) -> WorkRequest | None:
        """The next message for the stream, if there is one."""
        output = self.output
        has_news = self._loaded_changed or self.draining != self._said_draining
        has_acks = self._unsent and not self._unsent.keys() <= output.unsent.keys()
        if not (has_news or has_acks or output.has_request) and now < self.send_at:
            return None
        self._said_draining = self.draining
        request = WorkRequest(draining=self.draining)
        if output.has_request:
            output.fill(request)
        acks, size = [], 0
        for token in list(self._unsent):
            if token in output.unsent:  # Its ack goes after its output.
                continue
            ack, _ = self._sent[token] = self._unsent.pop(token)
            acks.append(ack)
            # These may have a field for every few bytes, and a request may have only so many.
            if (own := ack.ByteSize()) > _SMALL_BYTES and (ack.HasField("wait") or ack.batch):
                own *= 32
            size += own
            if size >= _REQUEST_BYTES:
                break
        request.acks.extend(acks)
        size = 0
        for token in sorted(self._unreported) if self._report_at <= now else ():
            size += request.reports.add(token=token, log=self._unreported.pop(token)).ByteSize()
            if size >= _REQUEST_BYTES:
                break
        if not self._unreported:
            self._report_at = math.inf
        if self._loaded_changed:
            request.loaded.CopyFrom(self.hello.loaded)
            request.loaded.SetInParent()
            self._mark_loaded_as_sent()
        if self._heartbeat_at <= now:
            request.heartbeat.heard = self._lease_number
            request.heartbeat.sent_at = round(now * 1e6)
            self._heartbeat_at, self._asked_at = math.inf, now
        return request

    def report(self, token: int, more: JobLog, now: float) -> None:
        """Adds to a running grant's log, which goes out with others in a moment, or with its ack."""
        append_log(self._unreported.setdefault(token, JobLog()), more)
        self._report_at = min(self._report_at, now + _REPORT_EVERY)

    def report_loaded(self, loaded: Loaded) -> None:
        """All that it now holds, and any loads that are new."""
        self.hello.loaded.ClearField("resources")
        self.hello.loaded.MergeFrom(loaded)
        self._loaded_changed = True

    def hold_timeout(self, token: int) -> None:
        """The grant waits for its resources. The coordinator times that."""
        self.running[token].is_loading = True

    def start_timeout(self, token: int, now: float) -> None:
        work = self.running[token]
        work.is_loading, work.granted_at = False, now
        self._next_timeout = min(self._next_timeout, now + work.timeout)

    def finish(self, ack: Ack, now: float) -> Attempt.Ending:
        """The work of a started grant has ended. Returns the ending that will be reported."""
        if self._next_timeout <= now or self._stop_at <= now:
            self.advance(now)
        work = self.running.pop(token := ack.token)
        # Work that was told to stop may claim success without having done its job.
        if work.stopped:
            ack = _interrupted(ack, work.stopped, work.timeout)
        if token in self._unreported:
            ack.log.CopyFrom(self._unreported.pop(token))
        make_sendable(ack)
        self._unsent[token] = ack, work.job_id
        return ack.ending

    def stop_all(self, reason: Attempt.Ending) -> None:
        for token in sorted(self.running):
            self._stop(token, reason)

    def advance(self, now: float) -> None:
        if self._next_timeout <= now:
            self._next_timeout = math.inf
            for token, work in sorted(self.running.items()):
                if work.is_loading:
                    continue
                if (timeout_at := work.granted_at + work.timeout) <= now:
                    self._stop(token, Attempt.TIMED_OUT)
                else:
                    self._next_timeout = min(self._next_timeout, timeout_at)
        if self._stop_at <= now:
            self.lapsed, self._stop_at = True, math.inf
            if self.running:
                self._orders = self._orders or Orders()
                self._orders.lapsed = True
            self.stop_all(Attempt.LOST)

    def take_orders(self) -> Orders | None:
        orders, self._orders = self._orders, None
        return orders

    @property
    def unconfirmed(self) -> int:
        return len(self._sent) + len(self._unsent)

    @property
    def next_deadline(self) -> float:
        """When `advance` may next have something to do."""
        return min(self._next_timeout, self._stop_at)

    @property
    def send_at(self) -> float:
        """When there will next be a request, if nothing else happens."""
        return min(self._heartbeat_at, self._report_at)

    @property
    def silent_at(self) -> float:
        """When to give up on the stream: soon enough to try another or two within the lease."""
        least = 5 if self.lapsed or not self._lease_number else 1  # A Hello waits for the disk.
        return min(self._asked_at, self._heartbeat_at) + max(min(self._lease_length / 4, 10), least)

    @property
    def kill_at(self) -> float:
        """By when any work that is still running must be killed."""
        return self._lease_start + self._lease_length * 9 / 10

    def _mark_loaded_as_sent(self) -> None:
        self._loaded_changed = False
        if self.hello.loaded.loads:
            self.hello.loaded.ClearField("loads")

    def _renew(self, lease: Lease, now: float) -> None:
        self._lease_number, self._asked_at, self._heartbeat_at = lease.number, math.inf, now
        if lease.HasField("length"):
            start, length = lease.sent_at / 1e6, lease.length.ToMicroseconds() / 1e6
            self._lease_start, self._lease_length, self.lapsed = start, length, False
            # Counted from when the heartbeat was sent, so this comes before the coordinator's expiry.
            self._stop_at = start + length * 8 / 10
            self._heartbeat_at = start + length / 4
            self.advance(now)

    def _stop(self, token: int, reason: Attempt.Ending) -> None:
        if (work := self.running.get(token)) and not work.stopped:
            work.stopped = reason
            self._orders = self._orders or Orders()
            self._orders.stop.append(token)


def _interrupted(claimed: Ack, reason: Attempt.Ending, timeout: float) -> Ack:
    ack = Ack(token=claimed.token, ending=reason, interrupted=True, used=claimed.used)
    ack.no_retry, ack.run_alone = claimed.no_retry, claimed.run_alone
    if reason == Attempt.TIMED_OUT:
        ack.error = f"timed out after {_format_duration(timeout)}"
    elif reason == Attempt.LOST:
        ack.error = "the worker could not renew its lease"
    return ack


def _format_duration(seconds: float) -> str:
    if seconds == math.inf:
        return "forever"
    for unit, name, part, part_name in (
        (86400, "d", 3600, "h"),
        (3600, "h", 60, "m"),
        (60, "m", 1, "s"),
    ):
        if seconds >= unit:
            parts = int(seconds % unit // part)
            return f"{int(seconds // unit)}{name}" + (f"{parts}{part_name}" if parts else "")
    return f"{seconds:.3g}s" if seconds >= 0.9995 else f"{seconds * 1000:.3g}ms"
