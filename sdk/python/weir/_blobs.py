"""Moves the values that are too large for a message, a piece at a time."""

import io
import time
from collections.abc import Callable

from ._connection import Connection, Endpoint
from ._errors import StreamEnded, Unavailable, WeirError
from ._inbox import Inbox, T
from ._open_file import Data, OpenFile, pieces_of, temporary_file
from ._transport import Rpc
from .v1.blobs_pb2 import DownloadRequest, DownloadResponse, UploadRequest, UploadResponse
from .v1.job_pb2 import Blob

MAX_INLINE_BYTES = 1 << 20
_CHECK_EVERY = 0.1

Check = Callable[[], None]


class Blobs:
    """It has a connection of its own, so that no small call waits behind a transfer.

    Its methods block. They call `check` now and then, which ends them by raising.
    """

    def __init__(self, endpoint: Endpoint, patience: float = 30) -> None:
        self.connection = Connection(endpoint, patience)

    def upload(self, data: Data, check: Check = lambda: None) -> Blob:
        return self.connection.patiently(lambda: self._upload(data, check))

    def download(
        self, job_id: int, blob: Blob, to_file: bool = False, check: Check = lambda: None
    ) -> Data:
        """`job_id` is that of a job which has the blob."""
        return self.connection.patiently(lambda: self._download(job_id, blob, to_file, check))

    def _upload(self, data: Data, check: Check) -> Blob:
        inbox: Inbox[bytes | WeirError | None] = Inbox()  # None asks for the next piece.
        rpc = self.connection.start("Blobs/Upload", lambda _, item: inbox.put(item))
        rpc.on_room = lambda: inbox.put(None)
        pieces, sent, response = pieces_of(data), 0, b""
        try:
            inbox.put(None)
            while not isinstance(item := _next(inbox, check), WeirError):
                if item is not None:
                    response = item
                elif piece := next(pieces, b""):
                    request = UploadRequest(size=0 if sent else len(data), data=piece)
                    sent += len(piece)
                    rpc.send(request.SerializeToString(), is_last=sent == len(data))
                    time.sleep(0)  # Under gevent, the others get their turn.
        finally:
            rpc.cancel()
        if not (response and isinstance(item, StreamEnded)):
            raise item
        return UploadResponse.FromString(response).blob

    def _download(self, job_id: int, blob: Blob, to_file: bool, check: Check) -> Data:
        value = temporary_file() if to_file else io.BytesIO()
        inbox: Inbox[Exception] = Inbox()

        def hear(_: Rpc, item: bytes | WeirError) -> None:
            if isinstance(item, WeirError):
                return inbox.put(item)
            try:
                value.write(DownloadResponse.FromString(item).data)
            except (OSError, MemoryError) as error:  # It must not end the connection's other calls.
                inbox.put(error)

        rpc = self.connection.start("Blobs/Download", hear)
        try:
            rpc.send(DownloadRequest(job_id=job_id, id=blob.id).SerializeToString(), is_last=True)
            ending = _next(inbox, check)
        finally:
            rpc.cancel()
        if not isinstance(ending, StreamEnded):
            raise ending
        if value.tell() != blob.size:
            raise Unavailable(f"a value of {blob.size} bytes came with {value.tell()}")
        return value.getvalue() if isinstance(value, io.BytesIO) else OpenFile(value)


def _next(inbox: Inbox[T], check: Check) -> T:
    check()
    while not inbox.wait(time.monotonic() + _CHECK_EVERY):
        check()
    return inbox.get()
