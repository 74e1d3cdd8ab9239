"""What the blocking client and the async one share."""

import contextlib
import hashlib
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, Literal, cast

from . import _signals, _tracing
from ._blobs import Blobs
from ._codec import Codec
from ._connection import Connection, Endpoint
from ._errors import Invalid, JobFailed, SomeRefused, WeirError, error_for
from ._info import state_name
from ._job import current_job
from ._open_file import Data
from ._process import when_dropped
from ._spec import Call, R, R_co, result_of
from ._submitter import MAX_JOBS, Submitter
from ._waiter import Waiter, Wish
from .v1.job_pb2 import Blob, Job, JobSpec
from .v1.jobs_pb2 import (
    Answer,
    GetRequest,
    GetResponse,
    SendSignalRequest,
    SendSignalResponse,
    SubmitRequest,
    SubmitResponse,
)

# The positions of a request's jobs among the calls, and what became of it.
Response = tuple[range, SubmitResponse | Exception]
Outcome = Literal["created", "duplicate", "replaced", "unchanged", "cached", "cooldown"]

_REQUEST_BYTES = 16 << 20
_REQUEST_ID_BYTES = 128
_MAX_WITHIN = 32
_OUTCOMES = {number: cast(Outcome, name.lower()) for name, number in Answer.Outcome.items()}
_warned: set[str] = set()


class Link:
    """A connection with its two streams, and one for large values. It is closed when nothing refers to it."""

    def __init__(self, endpoint: Endpoint, patience: float) -> None:
        self.connection = Connection(endpoint, patience)
        self.submitter = Submitter(self.connection)
        self.waiter = Waiter(self.connection)
        self.blobs = Blobs(endpoint, patience)
        when_dropped(self, self.connection.close)
        when_dropped(self, self.blobs.connection.close)

    def close(self) -> None:
        self.connection.close()
        self.blobs.connection.close()

    def uploaded(self, calls: Sequence[Call[R]]) -> list[Call[R]]:
        """The calls, with their large payloads stored. It blocks."""

        def upload(data: Data) -> Blob:
            try:
                return self.blobs.upload(data)
            except Invalid as error:
                raise Invalid(f"the payload can't be stored: {error}") from None

        return [replace(x, spec=x._uploaded(upload)) if x._large else x for x in calls]

    def get(self, id: int) -> Job:
        request = GetRequest(id=id, reads_blobs=True)
        return self.connection.call("Jobs/Get", request, GetResponse).job

    def send_signal(self, request: SendSignalRequest) -> int:
        return self.connection.call("Jobs/SendSignal", request, SendSignalResponse).job_id

    def result_in(self, job: Job, returns: Codec) -> Data:
        """It blocks if that is large."""
        if not job.HasField("result_blob"):
            return job.result
        return self.blobs.download(job.id, job.result_blob, returns.is_file)

    def cached_result(self, handle: "Submitted[Any]") -> Data:
        """It blocks unless that came with the answer."""
        if handle._cached is not None:
            return handle._cached
        return self.result_in(self.get(handle.id), handle._returns)

    def send(
        self, calls: Sequence[Call[Any]], request_id: str, reply: Callable[[Response], None]
    ) -> int:
        """Never blocks. Returns the number of requests, each of which gets a reply."""

        def reply_to(part: range, response: SubmitResponse | Exception) -> None:
            reply((part, response))

        _check_request_id(request_id)
        trace, within = _tracing.traceparent(), _enclosing_tokens()
        parts = list(_parts(calls))
        for number, part in enumerate(parts):
            own = calls[part.start : part.stop]
            request = SubmitRequest(
                jobs=[call.spec for call in own],
                request_id=_id_of_part(request_id, number),
                within=within,
            )
            for spec in request.jobs if trace else ():
                spec.traceparent = spec.traceparent or trace
            declares = {call._declare for call in own if call._declare}
            self.submitter.submit(request, declares, partial(reply_to, part))
        return len(parts)


def signal_of(name: str, value: Any, request_id: str, **job: Any) -> SendSignalRequest:
    _check_request_id(request_id)
    return _signals.request_of(name, value, request_id, **job)


def _check_request_id(request_id: object) -> None:
    if not isinstance(request_id, str):
        raise TypeError(f"request_id: must be a str, not {type(request_id).__name__}")
    try:
        size = len(request_id.encode())
    except UnicodeError:
        raise Invalid("request_id: has a lone surrogate, so it is not valid Unicode") from None
    if size > _REQUEST_ID_BYTES:
        raise Invalid(f"request_id: {size} bytes is over the limit of {_REQUEST_ID_BYTES}")


def _id_of_part(request_id: str, number: int) -> str:
    if not (request_id and number):
        return request_id
    return hashlib.sha256(f"{request_id}+{number}".encode()).hexdigest()


def _enclosing_tokens() -> list[int]:
    """Of the grants that this code runs within, outermost first: a command's, and then a task's."""
    texts = [*os.environ.get("WEIR_WITHIN", "").split(","), os.environ.get("WEIR_FENCE", "")]
    tokens = [int(text) for text in texts if text.strip().isdecimal() and len(text) < 20]
    if job := current_job.get(None):
        tokens.append(job.fence)
    return list(dict.fromkeys(tokens))[-_MAX_WITHIN:]


def _parts(calls: Sequence[Call[Any]]) -> Iterator[range]:
    first = size = 0
    for position, call in enumerate(calls):
        # A request may have only so many fields, and each id in `after` is one.
        own = call.spec.ByteSize() + 200 * len(call.spec.after)
        if position - first == MAX_JOBS or (position > first and size + own > _REQUEST_BYTES):
            yield range(first, position)
            first, size = position, 0
        size += own
    yield range(first, len(calls))


@dataclass(repr=False, eq=False)
class Submitted(Generic[R_co]):
    """The part of a handle that needs no call."""

    id: int
    outcome: Outcome | None
    """What became of the submission. With any but "created", `id` is an earlier job's."""
    _returns: Codec
    _cached: bytes | None = None
    _call_again: Call[Any] | None = None  # What to submit again if a cached result doesn't fit.

    def __repr__(self) -> str:
        return f"<job {self.id}{f', {self.outcome}' if self.outcome else ''}>"


def submitted(calls: Sequence[Call[Any]], responses: list[Response], make: Any) -> list[Any]:
    """`make` takes the fields of Submitted."""
    answers: list[Any] = []
    refused = False
    for part, response in sorted(responses, key=lambda each: each[0].start):
        if isinstance(response, Exception):
            if len(responses) == 1:
                raise response
            answers += [response] * len(part)
            refused = True
            continue
        for answer in response.answers:
            if answer.outcome == Answer.REFUSED:
                answers.append(error_for(answer.code, answer.error))
                refused = True
                continue
            cached = answer.result if answer.HasField("result") else None
            call = calls[len(answers)]
            again = call if answer.outcome == Answer.CACHED else None
            answers.append(make(answer.id, _OUTCOMES[answer.outcome], call._returns, cached, again))
    if refused:
        raise SomeRefused(answers)
    return answers


def waiting(
    link: Link, handles: Sequence[Submitted[Any]], wish: Wish
) -> contextlib.AbstractContextManager[None]:
    if (job := current_job.get(None)) and job.type not in _warned:
        _warned.add(job.type)
        logging.getLogger("weir").warning(
            "task %s waits for a result in its slot, which can leave none for that job; use job.gather()",
            job.type,
        )
    ids = [each.id for each in handles]
    for id in ids:  # A bad one would end the stream that all waits share.
        if not isinstance(id, int) or not 0 <= id < 1 << 64:
            raise TypeError(f"{id!r} is not a job's id")
    return link.waiter.waiting(ids, wish)


def values_at_hand(handles: Iterable[Submitted[Any]]) -> dict[Submitted[Any], Any]:
    """The cached results that came with their answers, and that fit their types."""
    values = {}
    for handle in handles:
        if handle._cached is not None:
            with contextlib.suppress(ValueError):
                values[handle] = handle._returns.decode(handle._cached)
    return values


def as_fresh(call: Call[R]) -> Call[R]:
    spec = JobSpec()
    spec.CopyFrom(call.spec)
    spec.fresh = True
    return replace(call, spec=spec)


def value_of(link: Link, handle: Submitted[Any], job: Job | WeirError) -> Any:
    """It blocks if the result is large."""
    if isinstance(job, WeirError):
        raise job
    if job.state == Job.SUCCEEDED:
        return result_of(handle._returns, job.id, link.result_in(job, handle._returns))
    failed = job.state == Job.FAILED and job.errors
    raise JobFailed(job.id, state_name(job.state), job.errors[-1].error if failed else "")


def too_late(handle: Submitted[Any]) -> TimeoutError:
    return TimeoutError(
        f"job {handle.id} has not finished, and goes on; `weir explain {handle.id}` says why"
    )
