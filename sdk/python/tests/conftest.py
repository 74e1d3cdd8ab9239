import os
import subprocess
import time

import pytest
from weir.testing import Coordinator


@pytest.fixture(autouse=True, scope="module")
def notes(tmp_path_factory):
    os.environ["NOTES"] = str(folder := tmp_path_factory.mktemp("notes"))
    return lambda name: (folder / name).read_text().splitlines() if (folder / name).exists() else []


@pytest.fixture(scope="module")
def served(notes):
    with Coordinator() as coordinator:
        coordinator.start_worker("tasks:app", "--slots", "64")
        yield coordinator


@pytest.fixture
def weir_command():
    def run(*words):
        command = [os.environ.get("WEIR_BINARY", "weir"), *map(str, words)]
        return subprocess.run(
            command, check=True, capture_output=True, text=True, timeout=60
        ).stdout

    return run


@pytest.fixture
def eventually():
    def wait(probe):
        give_up_at = time.monotonic() + 60
        while not (value := probe()):
            assert time.monotonic() < give_up_at
            time.sleep(0.02)
        return value

    return wait
