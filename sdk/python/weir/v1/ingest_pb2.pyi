from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FileCheckpoint(_message.Message):
    __slots__ = ["hash", "own", "stale_waits"]
    HASH_FIELD_NUMBER: _ClassVar[int]
    OWN_FIELD_NUMBER: _ClassVar[int]
    STALE_WAITS_FIELD_NUMBER: _ClassVar[int]
    hash: bytes
    own: bytes
    stale_waits: int
    def __init__(self, hash: _Optional[bytes] = ..., stale_waits: _Optional[int] = ..., own: _Optional[bytes] = ...) -> None: ...

class IngestPayload(_message.Message):
    __slots__ = ["event", "force", "path", "raw_path", "root"]
    class Event(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    DELETE: IngestPayload.Event
    EVENT_FIELD_NUMBER: _ClassVar[int]
    EVENT_UNSPECIFIED: IngestPayload.Event
    FORCE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    RAW_PATH_FIELD_NUMBER: _ClassVar[int]
    ROOT_FIELD_NUMBER: _ClassVar[int]
    UPSERT: IngestPayload.Event
    event: IngestPayload.Event
    force: bool
    path: str
    raw_path: bytes
    root: str
    def __init__(self, root: _Optional[str] = ..., path: _Optional[str] = ..., raw_path: _Optional[bytes] = ..., event: _Optional[_Union[IngestPayload.Event, str]] = ..., force: bool = ...) -> None: ...
