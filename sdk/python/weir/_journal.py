"""What a job has done so far, kept in its checkpoint, so that its handler can run from the top."""

import json
from collections import Counter
from typing import Any

from ._errors import Reject

_MAX_BYTES = (1 << 20) - 100  # A file's job adds the file's hash.


class Journal:
    """Steps go by their names, and waits by what they are for.

    Their order counts only while they come one after another, as that of others differs in a replay.
    """

    def __init__(self, checkpoint: bytes, last_waits_number: int) -> None:
        try:
            self._stored = json.loads(checkpoint or b'{"entries": {}}')
            self._entries: dict[str, dict[str, Any]] = self._stored["entries"]
        except (ValueError, KeyError, TypeError):
            raise Reject("its checkpoint was saved by another kind of worker") from None
        if "last_wait" in self._stored:
            self._entries[self._stored["last_wait"]]["wait"] = last_waits_number
        self._unasked = {key: entry["what"] for key, entry in self._entries.items()}
        self._asked: Counter[str] = Counter()
        self._new = ""

    def take(self, what: str, digest: str | None, overlaps: bool) -> tuple[str, Any]:
        """Returns its key, and what is stored under that or None. A step has no digest."""
        self._asked[name := what + (digest or "")] += 1
        if digest is None and self._asked[name] > 1:
            raise Reject(f"{what} comes twice; give each step of a job a name of its own")
        key = f"{name}#{self._asked[name]}"
        if overlaps:
            self._stored["overlaps"] = True
        if self._unasked.pop(key, None) is None:
            self._new = self._new or what
            if "overlaps" not in self._stored:
                self.check()
        return key, self._entries.get(key)

    def check(self) -> None:
        """Fails if this run has done something new in place of what an earlier one did."""
        if self._new and (earlier := next(iter(self._unasked.values()), None)):
            raise Reject(
                f"the handler asks for {'other jobs' if earlier == self._new else self._new} where "
                f"an earlier run of this job had {earlier}. Either the code has changed, or it "
                "depends on something that differs from run to run, which belongs in job.step()"
            )

    def put(self, key: str, what: str, value: str | None = None) -> bytes:
        """With no value it is a wait. Returns the checkpoint."""
        self._entries[key] = {"what": what, "value": value}
        if value is None:
            self._stored["last_wait"] = key
        checkpoint = json.dumps(self._stored, separators=(",", ":"), ensure_ascii=False).encode()
        if len(checkpoint) > _MAX_BYTES:
            raise Reject(
                f"with {what}, the job's steps have returned {len(checkpoint)} bytes, over the "
                f"limit of {_MAX_BYTES}; store large values elsewhere, and return their names"
            )
        return checkpoint
