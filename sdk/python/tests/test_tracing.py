import json

import pytest
from weir.testing import Coordinator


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
