"""What a job has done so far, so that its handler can run from the top, even after a deploy."""

from collections import Counter, deque

from ._checkpoint import Checkpoint, Entry
from ._errors import Reject
from .v1.job_pb2 import Position
from .v1.workers_pb2 import Grant

DIGEST_LENGTH = 9


class Journal:
    """Steps go by their names, and waits by what they are for.

    A wait's entry has its number, and as its value the digests of its children. Those up to the number
    `since` are *outdated*: other code made them, or they followed from something that has changed.
    """

    def __init__(self, checkpoint: Checkpoint, grant: Grant, source: str) -> None:
        self._checkpoint, self._facts, self._waits = checkpoint, checkpoint.facts, grant.waits
        # Older releases learned a wait's number only after it.
        if key := self._facts.pop("last_wait", None):
            checkpoint.entries[key]["wait"] = grant.outcomes.wait
        if self._facts.get("source") != source:
            self._facts["source"] = source
            self.outdate_waits()
        self._unasked = {key: each for key, each in checkpoint.entries.items() if "wait" in each}
        self._asked: Counter[str] = Counter()

    def take(self, what: str, digest: str | None, overlaps: bool) -> tuple[str, Entry | None]:
        """Returns its key, and what is stored under that. A step has no digest."""
        self._asked[name := what + (digest or "")] += 1
        if digest is None and self._asked[name] > 1:
            raise Reject(f"{what} comes twice; give each step of a job a name of its own")
        key = f"{name}#{self._asked[name]}"
        if overlaps:
            self._facts["overlaps"] = True
        self._unasked.pop(key, None)
        return key, self._checkpoint.entries.get(key)

    def check_new_wait(self, what: str) -> None:
        """Fails if the same code has made another in its place.

        That shows only while they come one after another, as the order of others differs in a replay.
        """
        for entry in () if "overlaps" in self._facts else self._unasked.values():
            if not self.is_outdated(entry):
                raise Reject(
                    f"the handler asks for {'other jobs' if entry['what'] == what else what} where "
                    f"an earlier run of the same code had {entry['what']}. It depends on something "
                    "that differs from run to run, which belongs in job.step()"
                )

    def last_wait(self) -> str:
        """Its key, if there has been one. Ask before the first `take`."""
        return max(self._unasked, key=lambda key: self._unasked[key]["wait"], default="")

    def outdate_waits(self) -> None:
        self._facts["since"] = self._waits

    def is_outdated(self, wait: Entry) -> bool:
        return bool(wait["wait"] <= self._facts["since"])

    def wait_entry(self, what: str, digests: list[str]) -> Entry:
        """For the wait that this run ends with."""
        return {"what": what, "wait": self._waits + 1, "value": "".join(digests)}

    def earlier_places(self, digests: list[str], own: Entry | None) -> list[Position | None]:
        """Where each child was, in `own` or in an outdated wait that this run has not come to."""
        waits = [each for each in self._unasked.values() if self.is_outdated(each)]
        waits.sort(key=lambda each: -each["wait"])
        places: dict[str, deque[tuple[int, int]]] = {}
        for wait in [own, *waits] if own else waits:
            text = wait["value"] or ""
            for position, at in enumerate(range(0, len(text), DIGEST_LENGTH)):
                place = wait["wait"], position
                places.setdefault(text[at : at + DIGEST_LENGTH], deque()).append(place)
        found = (left.popleft() if (left := places.get(each)) else None for each in digests)
        return [Position(wait=each[0], position=each[1]) if each else None for each in found]
