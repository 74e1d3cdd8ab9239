"""The values of a job's output, as they travel."""

from typing import Any

from ._codec import codec_for
from ._errors import Reject
from ._packer import is_bytes
from .v1.job_pb2 import Chunk

_MAX_BYTES = 1 << 20
_OVERHEAD_BYTES = 16
_TEXT, _JSON, _BYTES = Chunk.TEXT, Chunk.JSON, Chunk.BYTES


def chunk_of(value: Any) -> Chunk:
    try:
        if isinstance(value, str):
            kind, data = _TEXT, value.encode()
        elif is_bytes(value):
            kind, data = _BYTES, bytes(value)
        else:
            kind, data = _JSON, codec_for(Any).to_text(value).encode()
    except UnicodeError:
        raise Reject("job.emit(): the text has a lone surrogate, so it is not Unicode") from None
    except (TypeError, ValueError) as error:
        raise Reject(f"job.emit(): the chunk can't be sent as JSON: {error}") from None
    if len(data) > _MAX_BYTES:
        raise Reject(f"job.emit(): {len(data)} bytes is over a chunk's limit of {_MAX_BYTES}")
    return Chunk(data=data, kind=kind)


def value_in(chunk: Chunk) -> Any:
    if (kind := chunk.kind) == _JSON:
        return codec_for(Any).decode(chunk.data)
    return chunk.data if kind == _BYTES else chunk.data.decode(errors="replace")


def size_of(chunk: Chunk) -> int:
    """What it counts for in the limits."""
    return len(chunk.data) + _OVERHEAD_BYTES
