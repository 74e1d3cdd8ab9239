"""For the tests of an app.

`run` needs no coordinator. `Coordinator` starts a real one, and pytest has that as the fixture
`weir_coordinator`.
"""

from __future__ import annotations

import asyncio
import atexit
import concurrent.futures
import contextlib
import functools
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar
from unittest import mock

from ._app import App, Task
from ._client import Client, close_all
from ._files import File
from ._local import Local
from ._loop import new_loop, run_in_thread
from ._options import JobOptions
from ._signature import NO_PAYLOAD
from ._spec import Call, result_of, spec_of
from .v1 import job_pb2
from .v1.ingest_pb2 import IngestPayload

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

__all__ = ["Coordinator", "run"]

P = TypeVar("P")
R = TypeVar("R")


def run(
    task: Task[P, R],
    payload: P = NO_PAYLOAD,
    *,
    apps: Iterable[App] = (),
    signals: Mapping[str, list[Any]] | None = None,
    output: list[Any] | None = None,
    **options: Unpack[JobOptions],
) -> R:
    """Runs one attempt of a task here, and returns its result or raises its exception.

        assert weir.testing.run(index, Doc(path="a.md")) == 3

    Values pass through JSON, and the handler runs again after each wait, as they would on a worker.
    Children run one by one or in their batches, and sleeps are skipped. `apps` has any other apps
    that they belong to. Resources are loaded as by a worker with no `--capacity`, and outlast the run.

    `signals` has the values for each name's waits, as in `{"approved": [True]}`. A further wait times
    out at once. What the job emits is appended to `output`.
    """
    if isinstance(payload, File):
        event = IngestPayload.Event.Name(
            IngestPayload.DELETE if payload.deleted else IngestPayload.UPSERT
        )
        root = str(payload.path.absolute()).removesuffix(payload.name)
        text = json.dumps({"root": root, "path": payload.name, "event": event})
        call = Call[R](spec_of(task.name, text, options)[0], task._result)
    else:
        call = task.call(payload, **options)
    every = [task.app, *apps]
    tasks = {name: each for app in every for name, each in app.tasks.items()}
    for name, values in (signals or {}).items():
        if not isinstance(values, list):
            raise TypeError(f"signals: {name}: takes a list, such as [{values!r}]")
    local = Local(tasks, _loop(), signals or {}, [] if output is None else output)

    def main() -> tuple[job_pb2.Outcome, BaseException | None]:
        for app in every:
            _unload_at_exit(app)
            for resource in app._resources:
                resource._get(_loop())
        return local.run([call._uploaded(local.store)])[0]

    # Plain code runs in the caller's thread, unless that is an async test's.
    outcome, error = _outside_loops().submit(main).result() if _is_in_task() else main()
    if error is not None:
        raise error
    data = local.blobs[outcome.result_blob.id] if outcome.result_blob.id else outcome.result
    result: R = result_of(task._result, outcome.job_id, data)
    return result


def _is_in_task() -> bool:
    try:
        return asyncio.current_task() is not None
    except RuntimeError:
        return False


# Resources outlive a run, so the loop and the thread that they were made on do too.


@functools.cache
def _unload_at_exit(app: App) -> None:
    @atexit.register
    def unload() -> None:
        for entry in app._cache.take_idle():
            app._cache.unload(entry)
        for resource in reversed(app._resources):
            resource._unload()


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    run_in_thread(loop := new_loop(1))
    return loop


@functools.cache
def _outside_loops() -> concurrent.futures.Executor:
    return concurrent.futures.ThreadPoolExecutor(1)


class Coordinator:
    """A real coordinator on a free port, with a temporary folder, for a `with` block.

        with weir.testing.Coordinator() as coordinator:
            coordinator.start_worker("tasks:app")
            assert tasks.add.submit([1, 2]).result() == 3

    It runs the program that WEIR_BINARY names, or else that of the package weir-bin, or else `weir`.
    Inside the block WEIR_ADDRESS points to it.
    `config` is the text of a config file.
    """

    address: str
    client: Client

    def __init__(self, config: str = "") -> None:
        self._config = config
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        binary = shutil.which(os.environ.get("WEIR_BINARY") or _installed_binary())
        if not binary:
            raise FileNotFoundError(
                "there is no `weir` in PATH; install weir-bin, or set WEIR_BINARY"
            )
        with contextlib.ExitStack() as self._cleanup:
            folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()))
            (folder / "weir.yaml").write_text(self._config, "utf-8")
            self._cleanup.enter_context(mock.patch.dict(os.environ))
            for name in "API_KEY", "API_KEYS", "TLS_CA", "TLS_CERT", "TLS_KEY":
                os.environ.pop(f"WEIR_{name}", None)
            flags = ["--data", str(folder / "data"), "--config", str(folder / "weir.yaml")]
            ports = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
            self.address = self._start(
                [binary, "coordinator", *flags, *ports], r"is ready address=(\S+)"
            )
            os.environ["WEIR_ADDRESS"] = self.address
            self.client = Client()
            close_all()
            self._cleanup.callback(close_all)
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start_worker(self, app: str, *flags: str) -> None:
        """Runs `weir-worker` until the block ends, and returns once it has connected."""
        self._start(
            [sys.executable, "-m", "weir", app, "--drain", "0s", *flags],
            r"(connected) to the coordinator",
        )

    def _start(self, command: list[str], ready: str) -> str:
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        process = subprocess.Popen(
            command, env=environment, stderr=subprocess.PIPE, encoding="utf-8", errors="replace"
        )
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.terminate)
        lines = process.stderr
        assert lines
        said = ""
        for line in lines:
            said += line
            if found := re.search(ready, line):
                threading.Thread(target=_pass_on, args=(lines,), daemon=True).start()
                return found[1]
        lines.close()
        raise RuntimeError(f"{' '.join(command)} did not start:\n{said}")


def _installed_binary() -> str:
    package = importlib.util.find_spec("weir_bin")
    return str(importlib.import_module("weir_bin").PATH) if package else "weir"


def _pass_on(lines: IO[str]) -> None:
    with lines:
        for line in lines:
            sys.stderr.write(line)
