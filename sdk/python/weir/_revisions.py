"""Keeps a job from going on with results that different revisions of one task have made."""

from collections.abc import Collection, Iterable
from typing import Any

from ._errors import Reject
from .v1.job_pb2 import Job, JobSpec, Outcome

_MAX_TRIES = 5


class Revisions:
    """On a mismatch, the type *turns to the newest*: each wait for it is made again, with no revision.

    The journal's `newest` has such types, each with the last wait before that, and every reason so far.
    """

    def __init__(self, facts: dict[str, Any], waits: int) -> None:
        self._facts, self._waits = facts, waits
        # Of all of this run's waits. Each tenant may have workers of its own.
        self._stamps: dict[tuple[str, str], set[str]] = {}
        self._given: dict[str, str] = {}  # Of the results that the handler has had.

    def is_behind(self, wait: int, types: Collection[str]) -> bool:
        newest = self._facts.get("newest", {})
        return any(wait <= newest[type]["since"] for type in newest if type in types)

    def mismatches(self, children: Iterable[tuple[JobSpec, Outcome]]) -> set[str]:
        """Takes a wait's outcomes. Returns the types that have now turned to the newest."""
        asked: dict[tuple[str, str], str] = {}
        for spec, outcome in children:
            if outcome.state == Job.SUCCEEDED:
                asked[group := (spec.type, spec.tenant)] = spec.revision
                self._stamps.setdefault(group, set()).add(outcome.revision)
        return {
            type
            for (type, tenant), revision in asked.items()
            if self._turn(type, revision, self._stamps[type, tenant])
        }

    def give(self, children: Iterable[tuple[JobSpec, Outcome]]) -> None:
        """The handler goes on with these outcomes."""
        for spec, outcome in children:
            if outcome.state == Job.SUCCEEDED:
                self._given[f"{spec.type} {spec.tenant}".strip()] = outcome.revision

    def mark(self) -> dict[str, Any]:
        """For the entry of a step that begins now: the revisions that it may be computed from."""
        return {"after": dict(self._given)} if self._given else {}

    def is_stale(self, step: dict[str, Any]) -> bool:
        """Whether the handler has since been given other revisions' results in their place."""
        return any(self._given.get(x, was) != was for x, was in step.get("after", {}).items())

    def adjust(self, child: JobSpec) -> None:
        if turn := self._facts.get("newest", {}).get(child.type):
            child.revision = ""
            # The same mix again: dedup answers with an old job, as for an unchanged `version`.
            if turn["why"].count(turn["why"][-1]) > 1:
                child.fresh = True

    def _turn(self, type: str, asked: str, stamps: set[str]) -> bool:
        reasons = self._facts.get("newest", {}).get(type, {}).get("why", [])
        if len(stamps) > 1:
            why = "mixed " + " and ".join(map(repr, sorted(stamps)))
            if reasons.count(why) >= _MAX_TRIES:
                raise Reject(
                    f"the results of {type} still have the revisions {why.removeprefix('mixed ')} "
                    f"after {_MAX_TRIES} tries; end the deploy, and use `weir retry --from-start`"
                )
        elif not asked or asked in stamps or (why := f"asked {asked}") in reasons:
            return False
        self._facts.setdefault("newest", {})[type] = {"since": self._waits, "why": [*reasons, why]}
        return True
