"""Signals' names and values, and the URLs that send them."""

import base64
import hmac
import os
import re
import uuid
from typing import Any

from ._codec import Codec, codec_for, is_json
from ._errors import Invalid, InvalidSignal
from ._packer import is_bytes
from .v1.jobs_pb2 import SendSignalRequest

_MAX_BYTES = 1 << 20


def check_name(name: object, error: type[Exception]) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[\w.-]{1,128}", name, re.ASCII)):
        raise error(f"signal {name!r}: a name is 1 to 128 letters, digits, '_', '-' or '.'")


def request_of(name: str, value: Any, request_id: str, **job: Any) -> SendSignalRequest:
    check_name(name, Invalid)
    request = SendSignalRequest(name=name, request_id=request_id or uuid.uuid4().hex, **job)
    if is_bytes(value):
        request.raw = bytes(value)
    elif value is not None:
        request.json = codec_for(Any).to_text(value)
    if (size := len(request.raw or request.json.encode())) > _MAX_BYTES:
        raise Invalid(f"signal {name!r}: {size} bytes is over the limit of {_MAX_BYTES}")
    return request


def value_of(name: str, returns: Codec, data: bytes) -> Any:
    """A webhook's body may be anything."""
    try:
        if returns.hint is str and not (data.lstrip().startswith(b'"') and is_json(data)):
            return data.decode()
        return returns.decode(data)
    except ValueError as error:
        raise InvalidSignal(name, data, str(error)) from None


def callback_url(public_url: str, key: bytes, name: str) -> str:
    """As Grant.callback_key has it."""
    nonce = os.urandom(12)
    mac = hmac.digest(key[16:], nonce + name.encode(), "sha256")[:16]
    token = base64.urlsafe_b64encode(key[:16] + nonce + mac + name.encode())
    return f"{public_url}/callbacks/{token.rstrip(b'=').decode()}"
