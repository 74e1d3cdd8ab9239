"""What a job has done so far, kept in its checkpoint, so that its handler can run again from the top."""

import json
from typing import Any

from ._errors import Reject

_MAX_BYTES = (1 << 20) - 100  # A file's job adds the file's hash.


class Journal:
    """Steps and waits, by their position in the handler. `outcomes_of` is the last wait's number."""

    def __init__(self, checkpoint: bytes, outcomes_of: int) -> None:
        try:
            stored = json.loads(checkpoint) if checkpoint else {"entries": {}, "last_wait": None}
            self._entries: dict[str, dict[str, Any]] = stored["entries"]
            self._last_wait: str | None = stored["last_wait"]
        except (ValueError, KeyError, TypeError):
            raise Reject("its checkpoint was saved by another kind of worker") from None
        if self._last_wait is not None:
            self._entries[self._last_wait]["wait"] = outcomes_of
        self._next = 0

    def take(self, what: str, digest: str = "") -> tuple[str, dict[str, Any] | None]:
        """The next position, and what is stored there."""
        position = str(self._next)
        self._next += 1
        entry = self._entries.get(position)
        if entry and (entry["what"], entry["digest"]) != (what, digest):
            now = "other jobs" if entry["what"] == what else what
            raise Reject(
                f"the handler asks for {now} where an earlier run of this job had {entry['what']}. "
                "Either the code has changed, or it depends on something that differs from run to "
                "run, which belongs in job.step()"
            )
        return position, entry

    def put(self, position: str, what: str, digest: str = "", value: str | None = None) -> bytes:
        """With no value it is a wait. Returns the checkpoint."""
        self._entries[position] = {"what": what, "digest": digest, "value": value}
        if value is None:
            self._last_wait = position
        stored = {"entries": self._entries, "last_wait": self._last_wait}
        checkpoint = json.dumps(stored, separators=(",", ":"), ensure_ascii=False).encode()
        if len(checkpoint) > _MAX_BYTES:
            raise Reject(
                f"with {what}, the job's steps have returned {len(checkpoint)} bytes, over the limit of "
                f"{_MAX_BYTES}; store large values elsewhere, and return their names"
            )
        return checkpoint
