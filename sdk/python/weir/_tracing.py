"""OpenTelemetry spans, if its API is installed."""

import contextlib
import importlib.util
import time
from collections.abc import Iterator, Sequence
from typing import Any

from .v1.workers_pb2 import Grant

ENABLED = bool(
    importlib.util.find_spec("opentelemetry") and importlib.util.find_spec("opentelemetry.trace")
)
if ENABLED:
    from opentelemetry import trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    _tracer = trace.get_tracer("weir")
    _w3c = TraceContextTextMapPropagator()

_NO_SPAN = contextlib.nullcontext()


def traceparent() -> str:
    """Of the current span, or empty."""
    carrier: dict[str, str] = {}
    if ENABLED:
        _w3c.inject(carrier)
    return carrier.get("traceparent", "")


def _attributes(type: str, count: int) -> dict[str, Any]:
    return {
        "messaging.system": "weir",
        "messaging.destination.name": type,
        "messaging.batch.message_count": count,
    }


def submitting(type: str, count: int) -> contextlib.AbstractContextManager[Any]:
    if not ENABLED:
        return _NO_SPAN
    return _tracer.start_as_current_span(
        f"submit {type}", kind=trace.SpanKind.PRODUCER, attributes=_attributes(type, count)
    )


def running(grants: Sequence[Grant]) -> contextlib.AbstractContextManager[Any]:
    """A batch runs in its first job's trace, with links to the others.

    One of several tenants has a trace of its own, as its span records its error.
    """
    return _running(grants) if ENABLED else _NO_SPAN


@contextlib.contextmanager
def _running(grants: Sequence[Grant]) -> Iterator[None]:
    type, now = grants[0].job.type, time.time_ns()
    parents = [_w3c.extract({"traceparent": grant.job.traceparent}) for grant in grants]
    for grant, parent in zip(grants, parents, strict=True):
        began = now - 1000 * grant.waited_micros
        _tracer.start_span(f"queue {type}", parent, start_time=began).end(now)
    if len({grant.job.tenant for grant in grants}) > 1:
        parents.insert(0, _w3c.extract({}))
    others = (trace.get_current_span(parent).get_span_context() for parent in parents[1:])
    attributes: dict[str, Any] = {
        "messaging.message.id": str(grants[0].job_id),
        "weir.attempt": grants[0].attempt,
    }
    with _tracer.start_as_current_span(
        f"run {type}",
        parents[0],
        trace.SpanKind.CONSUMER,
        _attributes(type, len(grants)) | attributes,
        [trace.Link(other) for other in others if other.is_valid],
    ):
        yield
