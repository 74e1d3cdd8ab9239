"""The output that a worker keeps until the coordinator has stored it."""

from collections import deque
from dataclasses import dataclass, field

from ._chunks import size_of
from .v1.job_pb2 import Chunk
from .v1.workers_pb2 import WorkRequest

_WINDOW_BYTES = 4 << 20
_REQUEST_BYTES = 1 << 20
_REQUEST_CHUNKS = 2000


@dataclass(slots=True)
class _Grant:
    stored: int = 0
    sent: deque[Chunk] = field(default_factory=deque)
    unsent: deque[Chunk] = field(default_factory=deque)


class Unstored:
    """A part of Session. Grants take turns in the window."""

    def __init__(self) -> None:
        self.unsent: dict[int, _Grant] = {}  # By token, those that have chunks to send.
        self._grants: dict[int, _Grant] = {}
        self._awaited: dict[int, int] = {}  # By token, how many chunks a save is waiting for.
        self._in_flight = 0
        self._must_flush = False

    @property
    def has_request(self) -> bool:
        return self._must_flush or (bool(self.unsent) and self._in_flight < _WINDOW_BYTES)

    def add(self, token: int, chunk: Chunk) -> None:
        grant = self._grants.get(token) or self._grants.setdefault(token, _Grant())
        grant.unsent.append(chunk)
        self.unsent[token] = grant

    def flush(self, token: int, count: int) -> None:
        """`take_flushed` gives the token once that many of its chunks are stored."""
        self._awaited[token] = count
        self._must_flush |= self._grants[token].stored < count

    def take_flushed(self) -> list[tuple[int, int]]:
        if not self._awaited:
            return []
        done = [each for each in self._awaited.items() if self._grants[each[0]].stored >= each[1]]
        for token, _ in done:
            del self._awaited[token]
        return done

    def fill(self, request: WorkRequest) -> None:
        size = count = 0
        for token, grant in list(self.unsent.items()):
            chunks: list[Chunk] = []
            first = grant.stored + len(grant.sent)
            while grant.unsent and self._has_room(size, count + len(chunks)):
                chunks.append(chunk := grant.unsent.popleft())
                size += size_of(chunk)
            if not chunks:
                break
            count += len(chunks)
            grant.sent.extend(chunks)
            request.output.add(token=token, first=first, chunks=chunks)
            self._must_flush |= token in self._awaited
            del self.unsent[token]
            if grant.unsent:
                self.unsent[token] = grant
        self._in_flight += size
        request.flush_output = self._must_flush or (size > 0 and self._in_flight >= _WINDOW_BYTES)
        self._must_flush = False

    def on_stored(self, token: int, count: int) -> None:
        if not (grant := self._grants.get(token)):
            return
        while grant.stored < count and grant.sent:
            grant.stored += 1
            self._in_flight -= size_of(grant.sent.popleft())
        # An earlier stream has brought the coordinator more than this one has yet.
        while grant.stored < count and grant.unsent:
            grant.stored += 1
            grant.unsent.popleft()
        if not grant.unsent:
            self.unsent.pop(token, None)

    def forget(self, token: int) -> None:
        if grant := self._grants.pop(token, None):
            self._in_flight -= sum(map(size_of, grant.sent))
            self.unsent.pop(token, None)
            self._awaited.pop(token, None)

    def rewind(self) -> None:
        """For a new stream."""
        for grant in self._grants.values():
            grant.sent, grant.unsent = deque(), grant.sent + grant.unsent
        self.unsent = {token: each for token, each in self._grants.items() if each.unsent}
        self._in_flight = 0

    def _has_room(self, size: int, count: int) -> bool:
        return (
            size < min(_REQUEST_BYTES, _WINDOW_BYTES - self._in_flight) and count < _REQUEST_CHUNKS
        )
