"""How a journal is stored: as JSON in its job's checkpoint, and what doesn't fit there in blobs."""

import json
import zlib
from collections.abc import Callable, Sequence
from typing import Any

from ._errors import Reject
from .v1.job_pb2 import Blob

_MAX_BYTES = (1 << 20) - 100  # A file's job adds the file's hash.
_MAX_PARTS = 1000
_SAMPLE_BYTES = 1 << 16

Entry = dict[str, Any]


class Checkpoint:
    """When it gets too large, all the entries that it has move to one new blob, a *part*.

    A part never changes, so each value is uploaded once. It is a line of JSON with the entries, and
    then their values, and may be compressed. Of two entries with one key, the later counts.
    """

    def __init__(self, data: bytes, parts: Sequence[tuple[Blob, bytes]]) -> None:
        self.entries: dict[str, Entry] = {}  # Those of earlier runs.
        try:
            self.facts: dict[str, Any] = json.loads(data or b'{"entries": {}}')
            self._recent: dict[str, Entry] = self.facts.pop("entries")
            for _, part in parts:
                self.entries |= _unpack(part)
            self.entries |= self._recent
        except (ValueError, KeyError, TypeError, AttributeError, zlib.error):
            raise Reject("its checkpoint was saved by another kind of worker") from None
        self._blobs = [blob for blob, _ in parts]

    def write(
        self, entries: dict[str, Entry], upload: Callable[[bytes], Blob]
    ) -> tuple[bytes, list[Blob]]:
        """Adds the entries, unless it raises. Returns the checkpoint, and its blobs."""
        recent = self._recent | entries
        if sum(len(each.get("value") or "") for each in recent.values()) <= _MAX_BYTES:
            data = _json_of(self.facts | {"entries": recent})
            if len(data) <= _MAX_BYTES:
                self._recent = recent
                return data, self._blobs
        if len(self._blobs) == _MAX_PARTS:
            raise Reject(f"the job's steps have returned over {_MAX_PARTS} large values, the limit")
        self._blobs.append(upload(_pack(recent)))
        self._recent = {}
        return _json_of(self.facts | {"entries": {}}), self._blobs


def _json_of(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def _pack(entries: dict[str, Entry]) -> bytes:
    heads, values = {key: dict(entry) for key, entry in entries.items()}, []
    for head in heads.values():
        if (value := head.pop("value", None)) is not None:
            values.append(value.encode())
            head["size"] = len(values[-1])
    part = b"".join([_json_of(heads), b"\n", *values])
    sample = part[len(part) // 2 : len(part) // 2 + _SAMPLE_BYTES]
    # Text is worth the time, and the base64 of media or of numbers is not.
    return zlib.compress(part, 1) if len(zlib.compress(sample, 1)) < 0.7 * len(sample) else part


def _unpack(part: bytes) -> dict[str, Entry]:
    part = part if part.startswith(b"{") else zlib.decompress(part)
    at = part.index(b"\n") + 1
    entries: dict[str, Entry] = json.loads(part[:at])
    for entry in entries.values():
        if (size := entry.pop("size", None)) is not None:
            entry["value"] = str(memoryview(part)[at : at + size], "utf-8")
            at += size
    return entries
