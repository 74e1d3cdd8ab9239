"""A runner and its guardian, as the supervisor sees them."""

import contextlib
import functools
import json
import os
import secrets
import subprocess
import sys
import uuid
from collections.abc import Callable
from typing import Any

from . import pipe
from .begun import Begun, new_file
from .leftovers import Leftovers
from .processes import kill_family
from .worker import Worker


class Child:
    def __init__(self, worker: Worker) -> None:
        self.instance = uuid.uuid4().hex
        self._mark = 2**30 + secrets.randbits(30)
        begun = new_file(worker.slots)
        self._runner = subprocess.Popen(
            [sys.executable, "-u", "-m", "weir._worker.runner"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[begun] if begun >= 0 else [],
            start_new_session=True,
        )
        self._guardian = subprocess.Popen(
            [sys.executable, "-BESs", os.path.join(os.path.dirname(__file__), "guardian.py")],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._runner.stdin and self._runner.stdout
        self.begun = Begun(begun, self.instance, worker.slots)
        self.leftovers = Leftovers(self._runner.pid, self._mark)
        self.messages = pipe.read(self._runner.stdout)
        self.has_more = functools.partial(pipe.has_more, self._runner.stdout)
        self._writer = pipe.Writer(self._runner.stdin)
        self.tell = self._writer.send
        self.guard(pid=self._runner.pid, mark=self._mark)
        names = "app", "slots", "capacity", "roots", "log_level", "hides_key"
        settings = {"instance": self.instance, "mark": self._mark, "begun": begun}
        self.tell("start", settings | {name: getattr(worker, name) for name in names})

    def guard(self, **facts: Any) -> None:
        assert self._guardian.stdin
        with contextlib.suppress(OSError):
            self._guardian.stdin.write(json.dumps(facts).encode() + b"\n")
            self._guardian.stdin.flush()

    def has_died(self) -> bool:
        return self._runner.poll() is not None

    def trouble(self) -> str:
        if (code := self._runner.poll()) is not None:
            return f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        return "" if self._guardian.poll() is None else "lost its guardian"

    def let_exit(self, patience: float) -> None:
        """It exits as a program does, so that it can flush what it has."""
        self._writer.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._runner.wait(patience)

    def kill(self, meanwhile: Callable[[], None]) -> None:
        """Returns once it has ended, with all that it has started."""
        kill_family(self._runner.pid, self._mark, meanwhile)
        self._runner.wait()
        self._guardian.kill()
        self._guardian.wait()
        self._writer.close()
