from collections.abc import Iterator

import pytest

from .testing import Coordinator


@pytest.fixture
def weir_coordinator() -> Iterator[Coordinator]:
    """A real coordinator for one test. Its `start_worker("tasks:app")` adds a worker."""
    with Coordinator() as coordinator:
        yield coordinator
