"""Real processes, for the tests that are written in Python."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Every wait fails after this many seconds, so that a hang reads as a failure.
PATIENCE = 90


def run(*command, timeout=PATIENCE, **options):
    """Returns the stdout of a command that must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


def eventually(what, probe):
    """For conditions that nothing announces. Returns the first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.2)
    return value


def commands_in(page, heading):
    """The commands in the sh blocks of one section of the docs."""
    section = (ROOT / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return "".join(re.findall(r"```sh\n(.*?)```", section, re.S)).replace("\\\n", "").splitlines()


class Process:
    """A child in a process group of its own, with its stdout and stderr together in `output`."""

    def __init__(self, *command, **options):
        self.child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            **options,
        )
        self.output = ""
        self.closed = False
        self.changed = threading.Condition()
        threading.Thread(target=self.collect, daemon=True).start()

    def collect(self):
        with self.child.stdout as lines:
            while not self.closed:
                line = lines.readline()
                with self.changed:
                    self.output += line
                    self.closed = not line
                    self.changed.notify_all()

    def expect(self, pattern, times=1):
        """Waits until the output has that many matches, and returns the last of them."""
        with self.changed:
            self.changed.wait_for(
                lambda: self.closed or len(re.findall(pattern, self.output)) >= times, PATIENCE
            )
            found = re.findall(pattern, self.output)
        assert len(found) >= times, f"{self.child.args} never said {pattern!r}:\n{self.output}"
        return found[times - 1]

    def kill(self):
        if self.child.poll() is None:
            os.killpg(self.child.pid, signal.SIGKILL)
            self.child.wait()


def main():
    """Runs the calling file's tests, and ends with their counts."""
    result = unittest.main(exit=False, verbosity=2).result
    failed = len(result.failures) + len(result.errors)
    print(f"{max(0, result.testsRun - failed)} passed, {failed} failed")
    sys.exit(not result.wasSuccessful())
