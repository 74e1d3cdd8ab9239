"""What the blocking client and the async one share."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Generic, Literal, cast

from . import _tracing
from ._codec import Codec
from ._connection import Connection, Endpoint
from ._errors import JobFailed, SomeRefused, error_for
from ._info import state_name
from ._job import current_job
from ._spec import Call, R_co, result_of
from ._submitter import MAX_JOBS, Submitter
from ._waiter import Waiter
from .v1.job_pb2 import APPS, PIPELINES, TEAMS, Job
from .v1.jobs_pb2 import Answer, SubmitRequest, SubmitResponse

Outcome = Literal["created", "duplicate", "replaced", "unchanged", "cached", "cooldown"]

_REQUEST_BYTES = 16 << 20
_OUTCOMES = {number: cast(Outcome, name.lower()) for name, number in Answer.Outcome.items()}
_warned: set[str] = set()


class Link:
    """A connection with its two streams. It is made when it is first used in each process."""

    def __init__(self, endpoint: Endpoint, patience: float) -> None:
        self.connection = Connection(endpoint, patience)
        self.submitter = Submitter(self.connection)
        self.waiter = Waiter(self.connection)
        self.pid = os.getpid()
        self._declared: set[Any] = set()
        self._declaring = threading.Lock()

    def close(self) -> None:
        self.connection.close()
        self.submitter.wake()

    def is_ready_for(self, calls: Sequence[Call[Any]]) -> bool:
        """Whether `prepare` would return at once."""
        return self.connection.knows(APPS) and all(
            call._declare is None or call._declare in self._declared for call in calls
        )

    def prepare(self, calls: Sequence[Call[Any]], request_id: str) -> None:
        """Declares the calls' tasks, and checks that the coordinator can take them."""
        if self.is_ready_for(calls):
            return
        with self._declaring:
            for declare in {call._declare for call in calls} - self._declared:
                if declare:
                    declare(self.connection)
                    self._declared.add(declare)
        if self.connection.has(APPS):
            return
        if request_id:
            self.connection.require(APPS, "request ids")
        for spec in (call.spec for call in calls):
            if (
                spec.after
                or spec.even_if_failed
                or spec.HasField("at")
                or spec.HasField("deadline")
            ):
                self.connection.require(PIPELINES, "`after`, `at` and `deadline`")
            if spec.traceparent:
                self.connection.require(TEAMS, "traces")

    def send(
        self, calls: Sequence[Call[Any]], request_id: str
    ) -> list[tuple[int, "Future[SubmitResponse]"]]:
        """Returns each request's number of jobs, and its response."""
        trace = _tracing.traceparent() if _tracing.ENABLED and self.connection.knows(TEAMS) else ""
        sent = []
        for number, part in enumerate(_parts(calls)):
            request = SubmitRequest(jobs=[call.spec for call in part])
            request.request_id = f"{request_id}+{number}" if request_id and number else request_id
            for spec in request.jobs if trace else ():
                spec.traceparent = spec.traceparent or trace
            sent.append((len(part), self.submitter.submit(request)))
        return sent


def _parts(calls: Sequence[Call[Any]]) -> Iterator[Sequence[Call[Any]]]:
    first = size = 0
    for position, call in enumerate(calls):
        if position - first == MAX_JOBS or size > _REQUEST_BYTES:
            yield calls[first:position]
            first, size = position, 0
        # A request may have only so many fields, and each id in `after` is one.
        size += call.spec.ByteSize() + 200 * len(call.spec.after)
    yield calls[first:]


@dataclass(repr=False, eq=False)
class Submitted(Generic[R_co]):
    """The part of a handle that needs no call."""

    id: int
    outcome: Outcome | None
    """What became of the submission. With any but "created", `id` is an earlier job's."""
    _returns: Codec
    _cached: bytes | None = None

    def __repr__(self) -> str:
        return f"<job {self.id}{f', {self.outcome}' if self.outcome else ''}>"


def submitted(
    calls: Sequence[Call[Any]], sent: Sequence[tuple[int, "Future[SubmitResponse]"]], make: Any
) -> list[Any]:
    """Waits for the responses. `make` takes the fields of Submitted."""
    if len(sent) == 1:
        sent[0][1].result()
    answers: list[Any] = []
    refused = False
    for count, response in sent:
        if error := response.exception():
            answers += [error] * count
            refused = True
            continue
        for answer in response.result().answers:
            if answer.outcome == Answer.REFUSED:
                answers.append(error_for(answer.code, answer.error))
                refused = True
                continue
            cached = answer.result if answer.HasField("result") else None
            answers.append(
                make(answer.id, _OUTCOMES[answer.outcome], calls[len(answers)]._returns, cached)
            )
    if refused:
        raise SomeRefused(answers)
    return answers


def endings(link: Link, handles: Sequence[Submitted[Any]]) -> list["Future[Job]"]:
    if (job := current_job.get(None)) and job.type not in _warned:
        _warned.add(job.type)
        logging.getLogger("weir").warning(
            "task %s waits for a result in its slot, which can leave none for that job; use job.gather()",
            job.type,
        )
    waits = iter(link.waiter.wait([each.id for each in handles if each._cached is None]))
    futures = []
    for handle in handles:
        futures.append(future := next(waits) if handle._cached is None else Future())
        if handle._cached is not None:
            future.set_result(Job(id=handle.id, state=Job.SUCCEEDED, result=handle._cached))
    return futures


def value_of(handle: Submitted[Any], job: Job) -> Any:
    if job.state == Job.SUCCEEDED:
        return result_of(handle._returns, job.id, job.result)
    failed = job.state == Job.FAILED and job.errors
    raise JobFailed(job.id, state_name(job.state), job.errors[-1].error if failed else "")


def too_late(handle: Submitted[Any]) -> TimeoutError:
    return TimeoutError(
        f"job {handle.id} has not finished, and goes on; `weir explain {handle.id}` says why"
    )
