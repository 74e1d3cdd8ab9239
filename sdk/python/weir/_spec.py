from __future__ import annotations

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from ._blobs import MAX_INLINE_BYTES
from ._codec import Codec, codec_for
from ._errors import WeirError
from ._features import require_resources, require_sequences
from ._open_file import Data, OpenFile
from ._options import JobOptions, fill
from ._packer import is_bytes
from .v1.job_pb2 import Blob, JobSpec

if TYPE_CHECKING:
    from typing_extensions import Unpack

R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)


@dataclass(frozen=True)
class Call(Generic[R_co]):
    """A job that has not been submitted. `task.call(payload)` makes one."""

    spec: JobSpec
    _returns: Codec
    # Has the coordinator take its task's settings, given a Connection.
    _declare: Callable[[Any], None] | None = None
    # The payload, if `spec` has a blob in its place. That gets its id by an upload.
    _large: Data = field(default=b"", repr=False)

    def _uploaded(self, upload: Callable[[Data], Blob]) -> JobSpec:
        if not self._large:
            return self.spec
        spec = JobSpec()
        spec.CopyFrom(self.spec)
        spec.blob.MergeFrom(upload(self._large))
        return spec


def spec_of(
    type: str, payload: str | Data | None, options: Mapping[str, Any]
) -> tuple[JobSpec, Data]:
    """`payload` is JSON, or bytes, or None for a job that has none. Also returns it if it is large."""
    large: Data = b""
    if payload and len(payload) > MAX_INLINE_BYTES // 4:
        data = payload.encode() if isinstance(payload, str) else payload
        large = data if len(data) > MAX_INLINE_BYTES else b""
    if large:
        spec = JobSpec(type=type, blob=Blob(json=isinstance(payload, str)))
    elif isinstance(payload, str):
        spec = JobSpec(type=type, json=payload)
    else:
        spec = JobSpec(type=type, raw=None if payload is None else payload[:])
    return fill(spec, options, JobOptions) if options else spec, large


def for_schedule(call: Call[Any]) -> JobSpec:
    """A schedule outlives deploys, so its jobs take the newest revision."""
    if call._large:
        raise ValueError(f"payload: a schedule's may have up to {MAX_INLINE_BYTES} bytes")
    spec = JobSpec()
    spec.CopyFrom(call.spec)
    spec.revision = ""
    return spec


def result_of(returns: Codec, id: int, data: Data) -> Any:
    try:
        return returns.decode(data)
    except ValueError as error:
        raise WeirError(f"the result of job {id}: {error}") from None


@overload
def call(
    type: str, payload: Any = ..., *, returns: type[R], **options: Unpack[JobOptions]
) -> Call[R]: ...
@overload
def call(type: str, payload: Any = ..., **options: Unpack[JobOptions]) -> Call[Any]: ...
def call(type: str, payload: Any = ..., *, returns: Any = Any, **options: Any) -> Call[Any]:
    """A job of a type that has no task here, such as one that another language runs.

        client.submit(weir.call("resize", {"path": "a.png"}, returns=Size))

    A payload of bytes, or an open file, is sent as it is, and any other as JSON.
    """
    data: str | Data | None = None
    if isinstance(payload, io.IOBase):
        data = OpenFile(payload)
    elif payload is not ...:
        data = bytes(payload) if is_bytes(payload) else codec_for(Any).encode(payload)
    spec, large = spec_of(type, data, options)
    check = require_resources if spec.resources else require_sequences if spec.sequence else None
    return Call(spec, codec_for(returns), check, large)
