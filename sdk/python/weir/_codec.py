"""Payloads and results: JSON that pydantic checks against a type hint, or plain bytes."""

import json
from collections.abc import Callable
from typing import Any

import pydantic

_Convert = Callable[[Any], Any]


def _converters(hint: Any) -> tuple[_Convert, _Convert]:
    """From JSON text to a value, and from a value to JSON text."""
    library: Any = pydantic
    if pydantic.VERSION.startswith("1."):
        model = library.create_model("Value", __root__=(hint, ...))
        encoder = json.JSONEncoder(default=library.json.pydantic_encoder, allow_nan=False)
        return lambda text: model(__root__=json.loads(text)).__root__, encoder.encode
    adapter = library.TypeAdapter(hint)
    return adapter.validate_json, lambda value: adapter.dump_json(
        value, by_alias=True, round_trip=True, warnings=False
    ).decode()


class Codec:
    def __init__(self, hint: Any) -> None:
        self.hint = hint
        self._parse, self._write = _converters(hint)

    def encode(self, value: Any) -> str | bytes:
        """Text is JSON."""
        if isinstance(value, bytes) and self.hint in (bytes, Any):
            return value
        text: str = self._write(value)
        return text

    def to_bytes(self, value: Any) -> bytes:
        data = b"" if value is None else self.encode(value)
        return data if isinstance(data, bytes) else data.encode()

    def decode(self, data: str | bytes) -> Any:
        """Raises a ValueError that names each field which doesn't fit."""
        if self.hint is bytes:
            return data if isinstance(data, bytes) else data.encode()
        try:
            return self._parse(data or "null")
        except pydantic.ValidationError as error:
            raise ValueError("; ".join(map(_sentence, error.errors()[:10]))) from None
        except ValueError as error:
            raise ValueError(f"is not JSON: {error}") from None


def _sentence(error: Any) -> str:
    field = ".".join(str(part) for part in error["loc"] if part != "__root__")
    return f"{field}: {error['msg']}" if field else str(error["msg"])


_codecs: dict[Any, Codec] = {}


def codec_for(hint: Any) -> Codec:
    if hint not in _codecs:
        _codecs[hint] = Codec(hint)
    return _codecs[hint]
