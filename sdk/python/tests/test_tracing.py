import json

import pytest
from weir import _tracing
from weir.testing import Coordinator
from weir.v1.workers_pb2 import Grant


def test_spans_are_linked_through_children(notes):
    pytest.importorskip("opentelemetry.sdk.trace")
    import traced

    with Coordinator() as coordinator:
        coordinator.start_worker("traced:app")
        assert traced.tasks.wide.submit(1).result(60) == 1000
    spans = list(map(json.loads, notes("spans")))
    names = {id: name for name, id, *_ in spans}
    assert {(name, names.get(parent)) for name, _, parent, _ in spans} == {
        ("submit wide", None),
        ("queue wide", "submit wide"),
        ("run wide", "submit wide"),
        ("queue echo", "run wide"),
        ("run echo", "run wide"),
    }
    assert all(is_ok for *_, is_ok in spans)


def test_a_batch_of_several_tenants_runs_in_none_of_their_traces():
    trace = pytest.importorskip("opentelemetry.trace")
    traceparent = f"00-{1:032x}-{1:016x}-01"
    for tenants, is_in_first in ("aa", True), ("ab", False):
        grants = [Grant(job={"tenant": each, "traceparent": traceparent}) for each in tenants]
        with _tracing.running(grants):
            assert (trace.get_current_span().get_span_context().trace_id == 1) == is_in_first
