"""What one run of a handler emits, less what earlier runs have emitted and the job has kept."""

from __future__ import annotations

import base64
import threading
from collections.abc import Callable, Iterable
from typing import Any

from ._base_job import BaseJob
from ._checkpoint import Entry
from ._chunks import size_of
from ._errors import Reject, Stopped
from .v1.job_pb2 import Chunk, Emitted

_MAX_BYTES = 64 << 20


class Output:
    """The coordinator keeps the output up to the job's last wait or saved step, which is its *mark*.

    A run *replays* until it has passed the mark, and meanwhile sends nothing from outside steps. If it
    ends or comes to a new wait first, a deploy may have removed the mark, so it sends the chunks
    beyond the number that were kept. The TypeScript SDK has the same rule.

    The journal's fact `output` has:
      marks: their keys. Code that runs side by side may have one in each branch.
      outside: how many of the chunks that are kept came from outside steps.
      owed: saved steps whose chunks came after the mark. Their entries have those, to send again.
      cut: for steps that will run again, how many of their chunks came before the mark.
    """

    def __init__(self, job: BaseJob) -> None:
        self.kept = 0  # How many of this run's chunks are before the mark.
        self.marks: set[str] = set()
        self.is_replaying = False
        self.outside = 0  # How many chunks this run has emitted outside steps, sent or not.
        self.lock = threading.RLock()
        self._job = job
        self._count, self._bytes = 0, job._grant.output_bytes
        self._facts: dict[str, Any] = {}
        self._unpassed: set[str] = set()  # The stored steps and waits that this run is not past.
        self._kept_outside = 0
        self._held: list[Chunk] = []  # They are new only if the mark never comes.
        self._owed: set[str] = set()  # Those that this run has not sent.
        self._cut: dict[str, int] = {}
        self._unsaved: dict[str, list[Chunk]] = {}  # Of the steps that are running, or have failed.
        self._is_suspended = self._is_closed = False
        self._needs_marks = True

    @property
    def is_used(self) -> bool:
        return self._count > 0 or "output" in self._facts

    def resume(self, facts: dict[str, Any], keys: Iterable[str], last_wait: str) -> None:
        """The arguments are the journal's."""
        with self.lock:
            self._facts, self._unpassed, own = facts, set(keys), facts.get("output", {})
            self.marks, self._kept_outside = set(own.get("marks", ())), own.get("outside", 0)
            # A job stores no marks until it emits. With branches, the last wait may not be the only one.
            if not own and last_wait and "overlaps" not in facts:
                self.marks = {last_wait}
            self.is_replaying = bool(self.marks)
            self._owed, self._cut = set(own.get("owed", ())), dict(own.get("cut", {}))

    def emit(self, chunk: Chunk, step: str) -> None:
        """`step` is the key of the one that it comes from, if any."""
        with self.lock:
            if self._is_closed or (self._is_suspended and not step):
                raise Stopped
            if step:
                if len(self._unsaved.get(step, ())) >= self._cut.get(step, 0):
                    self._send(chunk)
                self._unsaved.setdefault(step, []).append(chunk)
                return
            if not self.is_replaying:
                self._send(chunk)
            elif self.outside >= self._kept_outside:
                self._held.append(chunk)
            self.outside += 1

    def go_past(self, key: str) -> None:
        with self.lock:
            self._unpassed.discard(key)
            if key in self.marks:
                self.is_replaying, self._held = False, []

    def skip_step(self, key: str, entry: Entry) -> None:
        with self.lock:
            if key in self._owed:
                for chunk in Emitted.FromString(base64.b64decode(entry["chunks"])).chunks:
                    self._send(chunk)
                self._owed.remove(key)

    def save_step(
        self, key: str, entry: Entry, outside: int | None, write: Callable[[], None]
    ) -> None:
        """Has `write` store the journal so that a retry neither loses nor repeats the step's chunks.

        `outside` is as it was when the step began, or None if the handler has ended since. It blocks.
        Only one call of it or of `save_wait` may run at a time.
        """
        with self.lock:
            count, chunks = self._count, self._unsaved.pop(key, [])[self._cut.pop(key, 0) :]
            self._owed.discard(key)
            self._unpassed.add(key)
            own = dict(before := self._facts.get("output", {}))
            # A retry must start again any code beside it that has failed, or is still emitting.
            if keeps := self.is_used and not self._unsaved and outside == self.outside:
                own = self._marked()
            elif self.is_used:
                if self.marks and not self.is_replaying:
                    self.marks.add(key)
                own["marks"] = sorted(self.marks)
                if chunks:
                    data = Emitted(chunks=chunks).SerializeToString()
                    entry["chunks"] = base64.b64encode(data).decode()
                    own["owed"] = [*own.get("owed", ()), key]
        if keeps and count > self.kept:
            self._job._host.flush(self._job, count)
        try:
            if own:
                self._facts["output"] = own
            write()
        except BaseException:
            self._facts["output"] = before
            raise
        if keeps:
            self.kept = count

    def suspend(self, is_new_wait: bool) -> None:
        """The run is ending with a wait. What it would emit from now on is for a later run."""
        with self.lock:
            if is_new_wait:
                self._give_up_mark()
            self._is_suspended = True
            # Nothing has let the other branches emit, so the next run has nothing to replay.
            self._needs_marks = self.is_used or "overlaps" not in self._facts

    def save_wait(self, key: str) -> None:
        """Call it after `close`."""
        if self.is_used:
            for step, chunks in self._unsaved.items():
                self._cut[step] = max(len(chunks), self._cut.get(step, 0))
            self._unpassed.add(key)
            self._facts["output"] = self._marked()

    def close(self, has_failed: bool) -> None:
        with self.lock:
            self._is_closed = True
            if not (has_failed or self._is_suspended):
                self._give_up_mark()

    def _give_up_mark(self) -> None:
        if self.is_replaying and self.outside >= self._kept_outside:
            self.is_replaying = False
            for chunk in self._held:
                self._send(chunk)

    def _send(self, chunk: Chunk) -> None:
        if (size := self._bytes + size_of(chunk)) > _MAX_BYTES:
            raise Reject(
                f"job.emit(): the job's output would be over its limit of {_MAX_BYTES} bytes"
            )
        self._job._host.emit(self._job, chunk)
        self._count, self._bytes = self._count + 1, size

    def _marked(self) -> dict[str, Any]:
        if not self.is_replaying:
            self.marks, self._kept_outside = set(self._unpassed), self.outside
        return {
            "marks": sorted(self.marks) if self._needs_marks else [],
            "outside": self._kept_outside,
            "owed": sorted(self._owed),
            "cut": dict(self._cut),
        }
