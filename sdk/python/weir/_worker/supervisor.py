"""Keeps the lease for a runner. No code of the app's runs in this process."""

import heapq
import logging
import math
import sys
import threading
import time
from collections.abc import Iterable
from typing import Any

from .._app import declare
from .._connection import Connection, Endpoint
from .._engine import TICK, Engine
from .._features import require_resources
from ..v1.admin_pb2 import DeclareRequest
from ..v1.job_pb2 import Attempt, Chunk
from ..v1.workers_pb2 import Ack, Hello, Lease, Loaded, Report, WorkRequest
from .child import Child
from .leftovers import SHARED
from .loads import Loads
from .stops import Stops
from .worker import Worker

log = logging.getLogger("weir")

# A grant must begin within a tenth of its timeout, but within these bounds.
_LEAST_PATIENCE, _MOST_PATIENCE = 0.05, 1


def keep_one_running(worker: Worker) -> None:
    has_served = False
    while worker.drain_until is None:
        served = _Supervisor(worker).run()
        has_served |= served
        if worker.drain_until is None and not has_served:
            worker.fail(f"{worker.app} did not start")
        elif worker.drain_until is None and not served:
            time.sleep(1)


class _Supervisor:
    """To the coordinator, each runner is a worker of its own. The engine's lock guards the state."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._child = Child(worker)
        self._stops = Stops(self._child.leftovers, worker.grace)
        self._loads = Loads(worker.grace)
        self._engine: Engine | None = None
        self._kill_at = math.inf
        self._to_begin: list[
            tuple[float, list[int]]
        ] = []  # A heap of tokens, by their last moment.
        self._pinged_at = math.inf  # Until it answers.
        self._is_paused = False
        self._may_be_broken = False
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def run(self) -> bool:
        """Returns once the runner has ended, and says whether it got as far as taking jobs."""
        while not (reason := self._tick()):
            time.sleep(TICK)
        if engine := self._engine:
            engine.drain()
        if engine and not engine.session.running and not self._worker.kill_now:
            with engine.lock:
                self.on_lease(math.inf)
            self._child.let_exit(self._worker.grace)
        is_anyones_fault = self._child.has_died() or not self._reader.is_alive() or self._hangs()
        self._child.kill(engine.tick if engine else lambda: None)
        self._reader.join(1)
        if engine := self._engine:
            self._part(engine, reason, is_anyones_fault)
        return engine is not None

    # As the engine's Listener.

    def on_lease(self, kill_at: float) -> None:
        self._kill_at = kill_at
        self._child.guard(kill_at=kill_at)

    def on_grants(self, tokens: list[int], response: bytes) -> None:
        assert self._engine
        running = self._engine.session.running
        patience = min(running[token].timeout for token in tokens) / 10
        begin_by = time.monotonic() + min(max(patience, _LEAST_PATIENCE), _MOST_PATIENCE)
        heapq.heappush(self._to_begin, (begin_by, tokens))
        self._child.tell("grants", begin_by, response)

    def on_stop(self, token: int) -> None:
        if self._engine and (work := self._engine.session.running.get(token)):
            self._stops.add(token, work.granted_at)
            self._child.tell("stop", token)

    def on_stream(self, first: Lease) -> None:
        self._child.tell("stream", first.SerializeToString())

    def on_stored(self, token: int, count: int) -> None:
        self._child.tell("stored", token, count)

    def _read(self) -> None:
        for kind, *values in self._child.messages:
            with (self._engine or self._serve(values[0])).lock:
                self._take(kind, values)

    def _serve(self, ready: dict[str, Any]) -> Engine:
        worker, child, types = self._worker, self._child, ready["types"]
        self._declaration = DeclareRequest.FromString(ready["declaration"])
        self._needs_newer: str = ready["needs_newer"]
        hello = Hello(
            instance=child.instance,
            name=worker.name,
            slots=worker.slots,
            types=types,
            waiting_types=types,
            batch_types=ready["batch_types"],
            revisions=ready["revisions"],
            reads_blobs=True,
            capacity=worker.capacity,
            loaded=Loaded(resources=ready["loaded"]),
        )
        child.leftovers.look(unknown_as=SHARED)
        child.guard(endpoint=ready["endpoint"], instance=child.instance, path=sys.path)
        log.info("serving %s with %d slots", ", ".join(types), worker.slots)
        self._engine = Engine(Endpoint(**ready["endpoint"]), hello, self, on_connect=self._declare)
        worker.engines.add(self._engine)
        self._engine.start()
        return self._engine

    def _declare(self, connection: Connection) -> None:
        if self._needs_newer:
            require_resources(connection, self._needs_newer)
        # Later, a newer release of the app may have declared. But the coordinator may be a new one.
        self._declaration.only_if_new = self._worker.declared
        declare(connection, self._declaration)
        self._worker.declared = True

    def _take(self, kind: str, values: list[Any]) -> None:
        assert self._engine
        if kind == "chunk":
            chunk = Chunk(kind=values[1], data=values[2])
            self._engine.emit(values[0], chunk, self._child.has_more())
        elif kind == "flush":
            self._engine.flush(*values)
        elif kind == "work":
            request = WorkRequest.FromString(values[0])
            acks: Iterable[Ack] = request.acks
            if self._stops:
                acks = [ack for ack in acks if not self._stops.hold(ack)]
            self._finish(acks, request.reports)
        elif kind == "spawned":
            self._child.leftovers.add(*values)
        elif kind == "returned":
            self._stops.on_return(values[0])
            self._stops.has_cleaned_up = True
        elif kind == "pong":
            self._pinged_at = math.inf
        elif kind != "ready":
            self._take_of_resources(kind, values)

    def _take_of_resources(self, kind: str, values: list[Any]) -> None:
        assert self._engine
        session, loads = self._engine.session, self._loads
        if kind == "waiting" and values[0] in session.running:
            session.hold_timeout(values[0])
            loads.on_wait(*values)
        elif kind == "started":
            for token in session.running.keys() & values[0]:
                session.start_timeout(token, time.monotonic())
                loads.on_start(token)
        elif kind == "loading":
            loads.loading = values[0]
        elif kind == "loaded":
            loads.loading = ""
            session.report_loaded(Loaded.FromString(values[0]))
            self._finish(())
        elif kind == "unloading":
            loads.on_unload(values[0])
        elif kind == "broken":
            loads.on_broken(values[0])
            self._engine.drain()

    def _finish(self, acks: Iterable[Ack], reports: Iterable[Report] = ()) -> None:
        assert self._engine
        endings = self._engine.finish(acks, reports)
        self._worker.attempts.update(endings)
        # What a stopped job had started, such as a browser in a global, may have served others.
        self._may_be_broken |= self._stops.has_cleaned_up and Attempt.FAILED in endings

    def _tick(self) -> str:
        """Returns why the runner must end, if it must."""
        worker, engine = self._worker, self._engine
        if engine:
            engine.tick()
        if not self._reader.is_alive():
            self._child.let_exit(1)  # Its pipe closes just before its exit shows.
            return self._child.trouble() or "is no longer heard"
        if trouble := self._child.trouble():
            return trouble
        if not engine:
            return "" if worker.drain_until is None else "is shutting down"
        if engine.error and not worker.failed:
            worker.fail(engine.error)
        with engine.lock:
            running = engine.session.running
            self._hand_back_late(engine)
            self._finish(self._stops.advance())
            self._child.leftovers.spawners.intersection_update(running)
            self._loads.keep_only(running)
            if worker.drain_until is not None:
                engine.drain()
                if worker.kill_now or not running:
                    return "is shutting down"
                if time.monotonic() >= worker.drain_until:
                    engine.stop_all(Attempt.HANDED_BACK)
            elif trouble := self._loads.trouble():
                engine.drain()
                self._child.tell("give up")
                if not self._begun().intersection(running):
                    return f"is replaced, because {trouble}"
            elif self._may_be_broken and not running:
                return "is replaced, because a job has failed since another's leftovers were ended"
            elif self._is_paused and self._pinged_at == math.inf:
                self._is_paused = False
                engine.resume()
            if self._stops:
                self._ping()
            if not running and engine.session.lapsed and self._kill_at < math.inf:
                self.on_lease(math.inf)  # It has nothing to kill.
            if overdue := self._overdue(engine):
                is_load = any(map(self._loads.waits_for_load, overdue))
                what = f"the load of {self._loads.loading}" if is_load else "a job"
                return f"is killed, because {what} has not stopped within {worker.grace:g}s"
        return ""

    def _overdue(self, engine: Engine) -> list[int]:
        overdue, drain_until = self._stops.overdue(), self._worker.drain_until
        if drain_until is not None and time.monotonic() >= drain_until:
            return overdue
        return [x for x in overdue if not self._loads.may_go_on(x, engine.session.running)]

    def _hand_back_late(self, engine: Engine) -> None:
        """A runner that is too busy to begin a grant gets no more until it answers."""
        now = time.monotonic()
        due: list[int] = []
        while self._to_begin and self._to_begin[0][0] < now:
            due += engine.session.running.keys() & heapq.heappop(self._to_begin)[1]
        if late := due and sorted(set(due) - self._begun(waiting_too=True)):
            log.debug("the handlers' process is too busy to begin %d jobs", len(late))
            self._is_paused = True
            self._ping()
            engine.drain()
            acks = (Ack(token=token, ending=Attempt.HANDED_BACK) for token in late)
            self._finish([ack for ack in acks if not self._stops.hold(ack)])

    def _begun(self, waiting_too: bool = False) -> set[int]:
        return self._child.begun.tokens(waiting_too) | self._stops.held()

    def _ping(self) -> None:
        if self._pinged_at == math.inf:
            self._pinged_at = time.monotonic()
            self._child.tell("ping")

    def _hangs(self) -> bool:
        """Whether a job has timed out in a runner that doesn't answer. Any job may be the cause."""
        if not self._engine or time.monotonic() - self._pinged_at < self._worker.grace / 2:
            return False
        with self._engine.lock:
            running = self._engine.session.running
            return any(running[x].stopped == Attempt.TIMED_OUT for x in self._stops.overdue())

    def _part(self, engine: Engine, reason: str, is_anyones_fault: bool) -> None:
        worker, error = self._worker, f"the handlers' process {reason}"
        if engine.session.running or worker.drain_until is None:
            log.warning("%s", error)
        with engine.lock:
            engine.drain()
            running = list(engine.session.running)
            begun = self._begun().intersection(running)
            suspects = begun if is_anyones_fault else set(self._overdue(engine))
            # A load that was going on is one more suspect.
            loading = self._loads.loading if is_anyones_fault else ""
            unrun = [Ack(token=x, ending=Attempt.HANDED_BACK) for x in running if x not in begun]
            for ack in unrun:
                if loading and self._loads.waits_for_load(ack.token):
                    ack.ending, ack.error = Attempt.LOST, f"{error} while it loaded {loading}"
                    ack.load_failed, ack.run_alone = loading, bool(begun)
            self._finish(unrun)
            if not is_anyones_fault:
                engine.stop_all(Attempt.HANDED_BACK)
            acks = [
                self._stops.ack_of(token) or Ack(token=token, ending=Attempt.LOST, error=error)
                for token in sorted(begun)
            ]
            for ack in acks:
                ack.run_alone = len(begun) + bool(loading) > 1 and ack.token in suspects
            self._finish(acks)
        worker.engines.discard(engine)
        # While it goes on, there is time to hand in results after an outage.
        engine.close(lambda: worker.drain_until is None)
