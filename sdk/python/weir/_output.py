"""What one run of a handler emits, less what earlier runs have emitted and the job has kept."""

from __future__ import annotations

import asyncio
import base64
import struct
import threading
import zlib
from collections import Counter
from collections.abc import Callable
from typing import Any

from ._base_job import BaseJob
from ._checkpoint import Entry
from ._chunks import size_of
from ._errors import Reject, Stopped
from .v1.job_pb2 import Chunk, Emitted

_MAX_BYTES = 64 << 20
_MAX_CHECKSUMS = 4096


class Output:
    """The coordinator keeps the output up to the job's last *mark*, which is a wait or a saved step.

    So outside steps, nothing is sent until the run has come to that mark. But a deploy may have moved
    the mark, and concurrent code may pass it at any time. Then chunks are known by their checksums.

    The journal's fact `output` has:
      mark: its key.
      sums: the checksums of the first chunks that were sent outside steps.
      moved: a run has set a mark before it came to the last one.
      owed: saved steps whose chunks came after the mark. Their entries have those, to send again.
      cut: for steps that will run again, how many of their chunks came before the mark.
    """

    def __init__(self, job: BaseJob) -> None:
        self.kept = 0  # How many of this run's chunks are before the mark.
        self._job = job
        self.lock = threading.RLock()
        self._count, self._bytes = 0, job._grant.output_bytes
        self._facts: dict[str, Any] = {}
        self._mark = ""  # Until the run comes to it.
        self._sums: list[int] = []
        self._unmatched: Counter[int] = Counter()
        self._held: list[Chunk] = []  # They are new only if the mark never comes.
        self._varies = False  # The handler has emitted something other than it did before.
        self._has_moved = False
        self._owed: set[str] = set()  # Those that this run has not sent.
        self._cut: dict[str, int] = {}
        self._unsaved: dict[str, list[Chunk]] = {}  # Of the steps that are running, or have failed.
        self._is_suspended = self._is_closed = False

    def resume(self, facts: dict[str, Any], last_wait: str) -> None:
        """`facts` are the journal's."""
        with self.lock:
            self._facts, own = facts, facts.get("output", {})
            self._mark, self._has_moved = own.get("mark", last_wait), own.get("moved", False)
            self._owed, self._cut = set(own.get("owed", ())), dict(own.get("cut", {}))
            data = base64.b64decode(own.get("sums", ""))
            self._unmatched = Counter(sums := struct.unpack(f">{len(data) // 4}I", data))
            self._sums += sums

    def emit(self, chunk: Chunk, step: str) -> None:
        """`step` is the key of the one that it comes from, if any."""
        with self.lock:
            if self._is_closed or (self._is_suspended and not step):
                raise Stopped
            if step:
                if len(self._unsaved.get(step, ())) >= self._cut.get(step, 0):
                    self._release()
                    self._send(chunk)
                self._unsaved.setdefault(step, []).append(chunk)
            elif not self._is_replayed(chunk):
                self._send_outside_steps(chunk)

    def come_to(self, key: str) -> None:
        with self.lock:
            if key == self._mark:
                self._mark, self._varies, self._held = "", bool(self._held), []

    def skip_step(self, key: str, entry: Entry) -> None:
        with self.lock:
            if key in self._owed:
                self._release()
                for chunk in Emitted.FromString(base64.b64decode(entry["chunks"])).chunks:
                    self._send(chunk)
                self._owed.remove(key)

    def save_step(self, key: str, entry: Entry, write: Callable[[], None]) -> None:
        """Has `write` store the journal so that a retry neither loses nor repeats the step's chunks.

        It blocks. Only one call of it or of `save_wait` may run at a time.
        """
        with self.lock:
            count, chunks = self._count, self._unsaved.pop(key, [])[self._cut.pop(key, 0) :]
            self._owed.discard(key)
            own = self._facts.get("output")
            if sets_mark := count > self.kept and not self._unsaved:
                own = self._marked(key)
            elif chunks:
                entry["chunks"] = base64.b64encode(
                    Emitted(chunks=chunks).SerializeToString()
                ).decode()
                own = own or {}
                own = own | {"owed": [*own.get("owed", ()), key]}
        if sets_mark:
            self._job._host.flush(self._job, count)
        before = self._facts.get("output", {})
        try:
            if own:
                self._facts["output"] = own
            write()
        except BaseException:
            self._facts["output"] = before
            raise
        if sets_mark:
            self.kept = count

    def suspend(self) -> None:
        """The run is ending with a wait. What it would emit from now on is for a later run."""
        self._is_suspended = True

    def save_wait(self, key: str) -> None:
        """Call it after `close`."""
        if self._count or "output" in self._facts:
            for step, chunks in self._unsaved.items():
                self._cut[step] = max(len(chunks), self._cut.get(step, 0))
            self._facts["output"] = self._marked(key)

    @property
    def has_unsaved_steps(self) -> bool:
        return bool(self._unsaved)

    def close(self, has_failed: bool) -> None:
        with self.lock:
            self._is_closed = True
            if not has_failed:
                self._release()

    def _is_replayed(self, chunk: Chunk) -> bool:
        if not (self._mark or self._unmatched):
            return False
        overlaps = "overlaps" in self._facts
        is_beside = overlaps and not self._is_in_handlers_task()
        if self._mark or is_beside or ((overlaps or self._has_moved) and not self._varies):
            if self._unmatched[checksum := _checksum(chunk)]:
                self._unmatched[checksum] -= 1
                return True
        if self._mark and not (is_beside and len(self._sums) < _MAX_CHECKSUMS):
            self._held.append(chunk)
            return True
        return False

    def _is_in_handlers_task(self) -> bool:
        return self._job._is_on_its_loop() and asyncio.current_task() is self._job._task

    def _release(self) -> None:
        held, self._held = self._held, []
        for chunk in held:
            self._send_outside_steps(chunk)

    def _send_outside_steps(self, chunk: Chunk) -> None:
        self._send(chunk)
        if len(self._sums) < _MAX_CHECKSUMS:
            self._sums.append(_checksum(chunk))

    def _send(self, chunk: Chunk) -> None:
        if (size := self._bytes + size_of(chunk)) > _MAX_BYTES:
            raise Reject(
                f"job.emit(): the job's output would be over its limit of {_MAX_BYTES} bytes"
            )
        self._job._host.emit(self._job, chunk)
        self._count, self._bytes = self._count + 1, size

    def _marked(self, key: str) -> dict[str, Any]:
        self._has_moved |= bool(self._mark)
        own = {
            "mark": key,
            "sums": base64.b64encode(struct.pack(f">{len(self._sums)}I", *self._sums)).decode(),
            "moved": self._has_moved,
            "owed": sorted(self._owed),
            "cut": dict(self._cut),
        }
        return {name: value for name, value in own.items() if value}


def _checksum(chunk: Chunk) -> int:
    return zlib.crc32(chunk.data, chunk.kind)
