"""Payloads, results and steps' values: JSON that pydantic checks against a type hint, or bytes.

A value arrives with all its information, or encoding it raises and names the field. One that is
not plainly safe is written, read back, and compared with what was given.
"""

import contextlib
import io
import json
import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import pydantic

from . import _open_file
from ._blobs import MAX_INLINE_BYTES
from ._compare import Comparison
from ._hints import Hint, are_plain, lazy
from ._open_file import Data, OpenFile
from ._packer import Packer, is_bytes, rank
from ._pydantic import COERCES_IN_UNIONS, Adapter, is_read_as_written, is_record, parse, spell
from ._tags import TAG, Unsendable, unpack
from .v1.job_pb2 import JobSpec

_JSON_TYPES = {str, int, float, bool, bytes, list, tuple, dict, object, type(None)}
_JSON_START = re.compile(rb'\s*([\[{"\dtfnNI-]|$)')
_TAGGED_BYTES = re.compile(rb'\{"\$weir": ?"bytes",[^{}]*\}')


class Codec:
    def __init__(self, hint: Any) -> None:
        self.is_file = hint in _open_file.HINTS
        self.hint = hint = bytes if self.is_file else hint
        self._hint = Hint(hint)
        self._adapter = Adapter(hint)
        self._takes_bytes = self._hint.is_any or bytes in self._hint.classes

    def encode(self, value: Any) -> str | Data:
        """A payload. Text is JSON. Raw bytes would share a key with the JSON that they spell."""
        try:
            raw = self._raw(value)
            if raw is not None and (self.hint is bytes or not is_json(raw[:])):
                return raw
            return self._write(value, is_payload=True)
        except Unsendable as error:
            raise Unsendable(f"payload: {error}") from None

    def has_payload(self, spec: JobSpec) -> bool:
        is_empty_bytes = self._takes_bytes and spec.HasField("raw")
        return bool(spec.json or spec.raw or spec.HasField("blob") or is_empty_bytes)

    def decode_payload(self, spec: JobSpec, large: Data = b"") -> Any:
        """`large` is what its blob has, if it has one."""
        if not (spec.HasField("raw") or (large and not spec.blob.json)):
            return self.decode(large or spec.json)
        if self.is_file:
            return _file_of(large or spec.raw)
        raw = large[:] or spec.raw
        if self.hint in (bytes, Any):
            return raw
        if self._takes_bytes:
            return self._checked(self._adapter.from_python, raw)
        if raw and self.hint is str:
            return raw.decode()
        if not is_json(raw):
            raise ValueError("is bytes and not JSON, so it needs the type hint `bytes`")
        return self.decode(raw)

    def to_bytes(self, value: Any) -> Data:
        """A result. Nothing says whether it is JSON, so bytes that could be misread are tagged."""
        raw = self._raw(value)
        if raw is None:
            text = self._write(value, is_payload=False)
            return b"" if value is None else text.encode()
        is_unclear = _is_tagged(raw) if self.hint is bytes else is_json(raw[:])
        return _json_of(Packer(raw[:]).tree).encode() if is_unclear else raw

    def to_text(self, value: Any) -> str:
        """JSON, even for bytes."""
        return self._write(value, is_payload=False)

    def decode(self, data: str | Data) -> Any:
        """Raises a ValueError that names each field which doesn't fit."""
        if self.hint is bytes:
            raw = data.encode() if isinstance(data, str) else data
            raw = unpack(raw[:], self._member) if _is_tagged(raw) else raw
            return _file_of(raw) if self.is_file else raw
        assert not isinstance(data, OpenFile)
        try:
            return self._checked(self._read, data or "null")
        except ValueError:
            if isinstance(data, bytes) and self._takes_bytes and not is_json(data):
                return data
            raise

    def _raw(self, value: Any) -> Data | None:
        """The bytes, if the value travels as those and not as JSON."""
        if self.hint is not bytes and self.hint is not Any:
            return None
        if is_bytes(value):
            return bytes(value)
        if self.hint is Any:
            return None
        if self.is_file:
            return file if len(file := OpenFile(value)) > MAX_INLINE_BYTES else file[:]
        if isinstance(value, str):
            with contextlib.suppress(UnicodeError):
                return value.encode()
        raise Unsendable(f"must be bytes, not {type(value).__name__}")

    def _write(self, value: Any, is_payload: bool) -> str:
        if are_plain((value,), self._hint):
            write = self._adapter.to_json
            try:
                text = write(value)
                if TAG not in text and (
                    self._is_read_as_written or write(self._read(text)) == text
                ):
                    return text
            except Exception:  # The longer way says what is wrong.
                pass
        try:
            return self._write_and_check(value, is_payload)
        except RecursionError:
            raise Unsendable("is nested too deep") from None

    def _write_and_check(self, value: Any, is_payload: bool) -> str:
        packed = Packer(value)
        tried = set()
        for write in self._writers(value, packed, is_payload):
            # The user's serializers and validators may raise anything.
            with contextlib.suppress(Exception):
                if (text := write()) not in tried:
                    tried.add(text)
                    Comparison(False, packed.iterators).check(value, self._read(text), self._hint)
                    return text
        exact = Packer(value, self._members.values(), packed.iterators)
        if exact.refusal:
            raise exact.refusal
        try:
            return self._checked_text(value, exact.tree, packed, is_payload)
        except Unsendable:
            # Only in a text with a tag does a union take a string as `str` before all else.
            tree = {TAG: "member", "class": type(value).__name__, "value": exact.tree}
            return self._checked_text(value, tree, packed, is_payload)

    def _checked_text(self, value: Any, tree: Any, packed: Packer, is_payload: bool) -> str:
        text = _json_of(tree)
        try:
            got = self._checked(self._read, text)
        except Exception as error:
            # A payload that doesn't fit fails its job. Only the worker can tell, as a validator
            # may look at its files.
            if is_payload and not self._fits(value):
                return text
            raise Unsendable(f"does not fit its type hint: {error}") from None
        Comparison(True, packed.iterators).check(value, got, self._hint)
        return text

    def _writers(self, value: Any, packed: Packer, is_payload: bool) -> Iterator[Callable[[], str]]:
        """The ways to write it that rely on its type hint, the plainest first."""

        def as_pydantic_does() -> str:
            if packed.has_sets:
                text = _json_of(_with_sets_sorted(self._adapter.to_python(value)))
            else:
                text = self._adapter.to_json(value)
            # Bytes as text suit only a reader with this hint, which a result may not have.
            if not (is_payload and bytes in self._classes) and any(
                _is_text_in(each, text) for each in packed.bytes
            ):
                raise Unsendable("has bytes")
            return text

        def with_tags(packer: Packer) -> str:
            if packer.refusal:
                raise packer.refusal
            return _json_of(packer.tree)

        if not packed.iterators:
            yield as_pydantic_does
            yield lambda: with_tags(Packer(self._adapter.to_python(value)))
        yield lambda: with_tags(packed)

    def _fits(self, value: Any) -> bool:
        try:
            self._adapter.from_python(value)
        except Exception:
            return False
        return True

    def _read(self, text: str | bytes) -> Any:
        if not (TAG in text if isinstance(text, str) else b"$weir" in text):
            return self._adapter.from_json(text)
        try:
            return self._adapter.from_python(unpack(text, self._member))
        except pydantic.ValidationError as error:
            # Such as an array for the hint `list[float]`, or a secret for `str`.
            with contextlib.suppress(pydantic.ValidationError):
                return self._adapter.from_python(unpack(text, self._member, bare=True))
            raise error

    def _checked(self, read: Callable[[Any], Any], data: str | bytes) -> Any:
        try:
            return read(data)
        except pydantic.ValidationError as error:
            raise ValueError("; ".join(map(_sentence, error.errors()[:10]))) from None
        except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
            raise ValueError(f"is not JSON: {error}") from None

    def _member(self, name: str, value: Any) -> Any:
        kind = self._members.get(name)
        return codec_for(kind)._adapter.from_python(value) if kind else value

    @lazy
    def _classes(self) -> set[type]:
        return {kind for hint in self._hint.walk() for kind in hint.classes}

    @lazy
    def _is_read_as_written(self) -> bool:
        if COERCES_IN_UNIONS and self._unions:
            return False
        return all(map(is_read_as_written, filter(is_record, self._classes)))

    @lazy
    def _unions(self) -> list[set[type]]:
        return [hint.classes for hint in self._hint.walk() if hint.is_union]

    @lazy
    def _members(self) -> dict[str, type]:
        """The classes that JSON alone can't tell from another: those in unions, and NumPy's."""
        numpys = {kind for kind in self._classes if kind.__module__ == "numpy"}
        return {kind.__name__: kind for kind in numpys.union(*self._unions) - _JSON_TYPES}


def _json_of(tree: Any) -> str:
    return codec_for(Any)._adapter.to_json(tree)


def _with_sets_sorted(value: Any) -> Any:
    """Their own order differs from process to process."""
    if is_record(type(value)):
        value = spell(value)
    if isinstance(value, dict):
        return {key: _with_sets_sorted(each) for key, each in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_with_sets_sorted, value), key=lambda each: rank(parse(_json_of(each))))
    return [*map(_with_sets_sorted, value)] if isinstance(value, list | tuple | deque) else value


def _file_of(data: Data) -> Any:
    return data.rewound() if isinstance(data, OpenFile) else io.BytesIO(data)


def _is_tagged(data: Data) -> bool:
    return data[:7] == b'{"$weir' and bool(_TAGGED_BYTES.fullmatch(data[:]))


def is_json(data: bytes) -> bool:
    if not _JSON_START.match(data):  # Parsing would first copy it.
        return False
    try:
        parse(data or "null", parse_int=len)
    except RecursionError:
        pass
    except ValueError:
        return False
    return True


def _is_text_in(data: bytes, text: str) -> bool:
    return _json_of(data.decode(errors="replace")) in text


def _sentence(error: Any) -> str:
    field = ".".join(str(part) for part in error["loc"] if part != "__root__")
    why = "is not of its hint's class" if error["type"] == "needs_python_object" else error["msg"]
    return f"{field}: {why}" if field else str(why)


_codecs: dict[Any, Codec] = {}


def codec_for(hint: Any) -> Codec:
    # `int | str` equals `str | int`, though they are not read alike.
    key = hint if hint is Any or type(hint) is type else (hint, repr(hint))
    try:
        return _codecs.get(key) or _codecs.setdefault(key, Codec(hint))
    except TypeError:  # `Annotated` may hold what has no hash.
        return Codec(hint)
