from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

APPS: Feature
DEPLOYS: Feature
DESCRIPTOR: _descriptor.FileDescriptor
FEATURE_UNSPECIFIED: Feature
PIPELINES: Feature
RESOURCES: Feature
TEAMS: Feature

class Attempt(_message.Message):
    __slots__ = ["cause", "ended_at", "ending", "error", "number", "retries", "worker"]
    class Ending(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    BLOCKED: Attempt.Ending
    CANCELLED: Attempt.Ending
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    ENDED_AT_FIELD_NUMBER: _ClassVar[int]
    ENDING_FIELD_NUMBER: _ClassVar[int]
    ENDING_UNSPECIFIED: Attempt.Ending
    ERROR_FIELD_NUMBER: _ClassVar[int]
    EXPIRED: Attempt.Ending
    FAILED: Attempt.Ending
    HANDED_BACK: Attempt.Ending
    LOST: Attempt.Ending
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    OVERLOADED: Attempt.Ending
    REDIRECTED: Attempt.Ending
    REJECTED: Attempt.Ending
    RETRIES_FIELD_NUMBER: _ClassVar[int]
    SUCCEEDED: Attempt.Ending
    TIMED_OUT: Attempt.Ending
    WAITING: Attempt.Ending
    WORKER_FIELD_NUMBER: _ClassVar[int]
    cause: str
    ended_at: _timestamp_pb2.Timestamp
    ending: Attempt.Ending
    error: str
    number: int
    retries: int
    worker: str
    def __init__(self, number: _Optional[int] = ..., ending: _Optional[_Union[Attempt.Ending, str]] = ..., error: _Optional[str] = ..., worker: _Optional[str] = ..., ended_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., retries: _Optional[int] = ..., cause: _Optional[str] = ...) -> None: ...

class Blob(_message.Message):
    __slots__ = ["id", "json", "sha256", "size"]
    ID_FIELD_NUMBER: _ClassVar[int]
    JSON_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    id: str
    json: bool
    sha256: bytes
    size: int
    def __init__(self, id: _Optional[str] = ..., size: _Optional[int] = ..., sha256: _Optional[bytes] = ..., json: bool = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ["data", "kind"]
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    BYTES: Chunk.Kind
    DATA_FIELD_NUMBER: _ClassVar[int]
    JSON: Chunk.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    KIND_UNSPECIFIED: Chunk.Kind
    TEXT: Chunk.Kind
    data: bytes
    kind: Chunk.Kind
    def __init__(self, data: _Optional[bytes] = ..., kind: _Optional[_Union[Chunk.Kind, str]] = ...) -> None: ...

class Confinement(_message.Message):
    __slots__ = ["pools", "tenants", "types"]
    POOLS_FIELD_NUMBER: _ClassVar[int]
    TENANTS_FIELD_NUMBER: _ClassVar[int]
    TYPES_FIELD_NUMBER: _ClassVar[int]
    pools: _containers.RepeatedScalarFieldContainer[str]
    tenants: _containers.RepeatedScalarFieldContainer[str]
    types: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, types: _Optional[_Iterable[str]] = ..., tenants: _Optional[_Iterable[str]] = ..., pools: _Optional[_Iterable[str]] = ...) -> None: ...

class Emitted(_message.Message):
    __slots__ = ["chunks", "first", "token"]
    CHUNKS_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    chunks: _containers.RepeatedCompositeFieldContainer[Chunk]
    first: int
    token: int
    def __init__(self, token: _Optional[int] = ..., first: _Optional[int] = ..., chunks: _Optional[_Iterable[_Union[Chunk, _Mapping]]] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ["attempts", "ending", "error", "failed_at", "job_id", "key", "root_id", "root_subject", "subject", "tenant", "text", "type"]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    ENDING_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    FAILED_AT_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    ROOT_ID_FIELD_NUMBER: _ClassVar[int]
    ROOT_SUBJECT_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    attempts: int
    ending: Attempt.Ending
    error: str
    failed_at: _timestamp_pb2.Timestamp
    job_id: int
    key: str
    root_id: int
    root_subject: str
    subject: str
    tenant: str
    text: str
    type: str
    def __init__(self, job_id: _Optional[int] = ..., type: _Optional[str] = ..., key: _Optional[str] = ..., tenant: _Optional[str] = ..., attempts: _Optional[int] = ..., ending: _Optional[_Union[Attempt.Ending, str]] = ..., error: _Optional[str] = ..., failed_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., text: _Optional[str] = ..., subject: _Optional[str] = ..., root_id: _Optional[int] = ..., root_subject: _Optional[str] = ...) -> None: ...

class Job(_message.Message):
    __slots__ = ["attempts", "awaited_by", "awaited_signal", "behind", "blocks_sequence", "cancelled_by", "errors", "finished_at", "id", "progress", "replaced_by", "result", "result_blob", "retried_at", "retries", "revision", "run_alone", "spec", "start_at", "state", "subject", "submitted_at", "superseded_by", "waits", "worker"]
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    AWAITED_BY_FIELD_NUMBER: _ClassVar[int]
    AWAITED_SIGNAL_FIELD_NUMBER: _ClassVar[int]
    BEHIND_FIELD_NUMBER: _ClassVar[int]
    BLOCKS_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    CANCELLED: Job.State
    CANCELLED_BY_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    FAILED: Job.State
    FINISHED_AT_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    QUEUED: Job.State
    REPLACED_BY_FIELD_NUMBER: _ClassVar[int]
    RESULT_BLOB_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    RETRIED_AT_FIELD_NUMBER: _ClassVar[int]
    RETRIES_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    RUNNING: Job.State
    RUN_ALONE_FIELD_NUMBER: _ClassVar[int]
    SCHEDULED: Job.State
    SPEC_FIELD_NUMBER: _ClassVar[int]
    START_AT_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STATE_UNSPECIFIED: Job.State
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    SUBMITTED_AT_FIELD_NUMBER: _ClassVar[int]
    SUCCEEDED: Job.State
    SUPERSEDED: Job.State
    SUPERSEDED_BY_FIELD_NUMBER: _ClassVar[int]
    WAITING: Job.State
    WAITS_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    attempts: int
    awaited_by: _containers.RepeatedScalarFieldContainer[int]
    awaited_signal: str
    behind: int
    blocks_sequence: bool
    cancelled_by: str
    errors: _containers.RepeatedCompositeFieldContainer[Attempt]
    finished_at: _timestamp_pb2.Timestamp
    id: int
    progress: Progress
    replaced_by: int
    result: bytes
    result_blob: Blob
    retried_at: _timestamp_pb2.Timestamp
    retries: int
    revision: str
    run_alone: bool
    spec: JobSpec
    start_at: _timestamp_pb2.Timestamp
    state: Job.State
    subject: str
    submitted_at: _timestamp_pb2.Timestamp
    superseded_by: int
    waits: int
    worker: str
    def __init__(self, id: _Optional[int] = ..., state: _Optional[_Union[Job.State, str]] = ..., spec: _Optional[_Union[JobSpec, _Mapping]] = ..., attempts: _Optional[int] = ..., submitted_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., start_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., finished_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., worker: _Optional[str] = ..., result: _Optional[bytes] = ..., errors: _Optional[_Iterable[_Union[Attempt, _Mapping]]] = ..., superseded_by: _Optional[int] = ..., progress: _Optional[_Union[Progress, _Mapping]] = ..., waits: _Optional[int] = ..., awaited_by: _Optional[_Iterable[int]] = ..., cancelled_by: _Optional[str] = ..., subject: _Optional[str] = ..., retried_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., retries: _Optional[int] = ..., replaced_by: _Optional[int] = ..., run_alone: bool = ..., result_blob: _Optional[_Union[Blob, _Mapping]] = ..., revision: _Optional[str] = ..., awaited_signal: _Optional[str] = ..., behind: _Optional[int] = ..., blocks_sequence: bool = ...) -> None: ...

class JobLog(_message.Message):
    __slots__ = ["offset", "progress", "text"]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    offset: int
    progress: Progress
    text: str
    def __init__(self, offset: _Optional[int] = ..., text: _Optional[str] = ..., progress: _Optional[_Union[Progress, _Mapping]] = ...) -> None: ...

class JobSpec(_message.Message):
    __slots__ = ["after", "after_positions", "at", "blob", "claims_added", "confinement", "cooldown_key", "deadline", "delay", "depth", "even_if_failed", "expires", "failure_of", "file", "fresh", "fresh_since", "json", "keeps", "key", "max_attempts", "parent", "pools", "priority", "raw", "resources", "resources_from_payload", "revision", "sequence", "skip_failed", "tenant", "timeout", "traceparent", "type", "version"]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    AFTER_POSITIONS_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    BLOB_FIELD_NUMBER: _ClassVar[int]
    CLAIMS_ADDED_FIELD_NUMBER: _ClassVar[int]
    CONFINEMENT_FIELD_NUMBER: _ClassVar[int]
    COOLDOWN_KEY_FIELD_NUMBER: _ClassVar[int]
    DEADLINE_FIELD_NUMBER: _ClassVar[int]
    DELAY_FIELD_NUMBER: _ClassVar[int]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    EVEN_IF_FAILED_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_FIELD_NUMBER: _ClassVar[int]
    FAILURE_OF_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    FRESH_FIELD_NUMBER: _ClassVar[int]
    FRESH_SINCE_FIELD_NUMBER: _ClassVar[int]
    JSON_FIELD_NUMBER: _ClassVar[int]
    KEEPS_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    MAX_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    POOLS_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    RAW_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FROM_PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    SKIP_FAILED_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    after: _containers.RepeatedScalarFieldContainer[int]
    after_positions: _containers.RepeatedScalarFieldContainer[int]
    at: _timestamp_pb2.Timestamp
    blob: Blob
    claims_added: bool
    confinement: Confinement
    cooldown_key: str
    deadline: _duration_pb2.Duration
    delay: _duration_pb2.Duration
    depth: int
    even_if_failed: bool
    expires: _duration_pb2.Duration
    failure_of: int
    file: bool
    fresh: bool
    fresh_since: int
    json: str
    keeps: Position
    key: str
    max_attempts: int
    parent: int
    pools: _containers.RepeatedScalarFieldContainer[str]
    priority: int
    raw: bytes
    resources: _containers.RepeatedScalarFieldContainer[str]
    resources_from_payload: bool
    revision: str
    sequence: str
    skip_failed: bool
    tenant: str
    timeout: _duration_pb2.Duration
    traceparent: str
    type: str
    version: str
    def __init__(self, type: _Optional[str] = ..., json: _Optional[str] = ..., raw: _Optional[bytes] = ..., blob: _Optional[_Union[Blob, _Mapping]] = ..., key: _Optional[str] = ..., version: _Optional[str] = ..., priority: _Optional[int] = ..., pools: _Optional[_Iterable[str]] = ..., delay: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., expires: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max_attempts: _Optional[int] = ..., tenant: _Optional[str] = ..., cooldown_key: _Optional[str] = ..., after: _Optional[_Iterable[int]] = ..., after_positions: _Optional[_Iterable[int]] = ..., even_if_failed: bool = ..., at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., deadline: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., file: bool = ..., parent: _Optional[int] = ..., depth: _Optional[int] = ..., traceparent: _Optional[str] = ..., failure_of: _Optional[int] = ..., confinement: _Optional[_Union[Confinement, _Mapping]] = ..., claims_added: bool = ..., revision: _Optional[str] = ..., fresh: bool = ..., fresh_since: _Optional[int] = ..., keeps: _Optional[_Union[Position, _Mapping]] = ..., resources: _Optional[_Iterable[str]] = ..., resources_from_payload: bool = ..., sequence: _Optional[str] = ..., skip_failed: bool = ...) -> None: ...

class Outcome(_message.Message):
    __slots__ = ["error", "job", "job_id", "position", "resend", "result", "result_blob", "revision", "state"]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    RESEND_FIELD_NUMBER: _ClassVar[int]
    RESULT_BLOB_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    error: str
    job: Job
    job_id: int
    position: int
    resend: bool
    result: bytes
    result_blob: Blob
    revision: str
    state: Job.State
    def __init__(self, job_id: _Optional[int] = ..., state: _Optional[_Union[Job.State, str]] = ..., result: _Optional[bytes] = ..., error: _Optional[str] = ..., position: _Optional[int] = ..., job: _Optional[_Union[Job, _Mapping]] = ..., result_blob: _Optional[_Union[Blob, _Mapping]] = ..., revision: _Optional[str] = ..., resend: bool = ...) -> None: ...

class Outcomes(_message.Message):
    __slots__ = ["counts", "next_position", "page", "signal", "size", "timed_out", "wait"]
    class CountsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_POSITION_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    SIGNAL_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    TIMED_OUT_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    counts: _containers.ScalarMap[str, int]
    next_position: int
    page: _containers.RepeatedCompositeFieldContainer[Outcome]
    signal: str
    size: int
    timed_out: bool
    wait: int
    def __init__(self, wait: _Optional[int] = ..., size: _Optional[int] = ..., timed_out: bool = ..., page: _Optional[_Iterable[_Union[Outcome, _Mapping]]] = ..., next_position: _Optional[int] = ..., counts: _Optional[_Mapping[str, int]] = ..., signal: _Optional[str] = ...) -> None: ...

class Position(_message.Message):
    __slots__ = ["position", "wait"]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    position: int
    wait: int
    def __init__(self, wait: _Optional[int] = ..., position: _Optional[int] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ["done", "message", "total"]
    DONE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    done: int
    message: str
    total: int
    def __init__(self, done: _Optional[int] = ..., total: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...

class Feature(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
