"""Payloads and results that are open files, and so are never in memory whole."""

import io
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO, Any, BinaryIO, cast

from ._tags import Unsendable

HINTS = (BinaryIO, IO[bytes])
_PIECE_BYTES = 1 << 18


class OpenFile:
    """All of a file's bytes, from its start."""

    def __init__(self, file: Any) -> None:
        try:
            if not isinstance(file.read(0), bytes):
                raise ValueError('open it with "rb"')
            if not (hasattr(file, "seekable") and file.seekable()):
                # An upload begins with its size, and may have to be repeated.
                shutil.copyfileobj(file, file := temporary_file())
            file.seek(0, io.SEEK_END)
            self._size: int = file.tell()
        except (AttributeError, ValueError, io.UnsupportedOperation) as error:
            raise Unsendable(f"must be a file that is open for reading bytes: {error}") from None
        self._file: BinaryIO = file

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, part: slice) -> bytes:
        start, stop, _ = part.indices(self._size)
        self._file.seek(start)
        data = self._file.read(stop - start)
        while len(data) < stop - start:
            if not (more := self._file.read(stop - start - len(data))):
                raise OSError(f"a file of {self._size} bytes was cut short while it was being sent")
            data += more
        return data

    def rewound(self) -> BinaryIO:
        self._file.seek(0)
        return self._file


# `data[:]` is all of either, with no copy of bytes.
Data = bytes | OpenFile


def temporary_file() -> BinaryIO:
    """It has no name, and goes when it is closed or dropped."""
    return cast(BinaryIO, tempfile.TemporaryFile())  # noqa: SIM115


def pieces_of(data: Data) -> Iterator[bytes]:
    return (data[at : at + _PIECE_BYTES] for at in range(0, len(data), _PIECE_BYTES))
