from google.protobuf import duration_pb2 as _duration_pb2
from weir.v1 import job_pb2 as _job_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Ack(_message.Message):
    __slots__ = ["batch", "claims", "ending", "error", "forget", "interrupted", "load_failed", "log", "memo", "no_retry", "pool", "redirect", "resources", "result", "result_blob", "retry_after", "run_alone", "token", "used", "wait", "work_micros"]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    CLAIMS_FIELD_NUMBER: _ClassVar[int]
    ENDING_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    FORGET_FIELD_NUMBER: _ClassVar[int]
    INTERRUPTED_FIELD_NUMBER: _ClassVar[int]
    LOAD_FAILED_FIELD_NUMBER: _ClassVar[int]
    LOG_FIELD_NUMBER: _ClassVar[int]
    MEMO_FIELD_NUMBER: _ClassVar[int]
    NO_RETRY_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    REDIRECT_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    RESULT_BLOB_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    RETRY_AFTER_FIELD_NUMBER: _ClassVar[int]
    RUN_ALONE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    USED_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    WORK_MICROS_FIELD_NUMBER: _ClassVar[int]
    batch: _containers.RepeatedCompositeFieldContainer[Ack]
    claims: _containers.RepeatedScalarFieldContainer[str]
    ending: _job_pb2.Attempt.Ending
    error: str
    forget: bool
    interrupted: bool
    load_failed: str
    log: _job_pb2.JobLog
    memo: bytes
    no_retry: bool
    pool: str
    redirect: Redirect
    resources: _containers.RepeatedScalarFieldContainer[str]
    result: bytes
    result_blob: _job_pb2.Blob
    retry_after: _duration_pb2.Duration
    run_alone: bool
    token: int
    used: _containers.RepeatedCompositeFieldContainer[Use]
    wait: Children
    work_micros: int
    def __init__(self, token: _Optional[int] = ..., ending: _Optional[_Union[_job_pb2.Attempt.Ending, str]] = ..., result: _Optional[bytes] = ..., result_blob: _Optional[_Union[_job_pb2.Blob, _Mapping]] = ..., memo: _Optional[bytes] = ..., forget: bool = ..., error: _Optional[str] = ..., retry_after: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., pool: _Optional[str] = ..., no_retry: bool = ..., interrupted: bool = ..., work_micros: _Optional[int] = ..., redirect: _Optional[_Union[Redirect, _Mapping]] = ..., wait: _Optional[_Union[Children, _Mapping]] = ..., batch: _Optional[_Iterable[_Union[Ack, _Mapping]]] = ..., used: _Optional[_Iterable[_Union[Use, _Mapping]]] = ..., log: _Optional[_Union[_job_pb2.JobLog, _Mapping]] = ..., run_alone: bool = ..., claims: _Optional[_Iterable[str]] = ..., resources: _Optional[_Iterable[str]] = ..., load_failed: _Optional[str] = ...) -> None: ...

class Children(_message.Message):
    __slots__ = ["can_resend", "checkpoint", "checkpoint_blobs", "jobs", "signal", "staged", "timeout"]
    CAN_RESEND_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_BLOBS_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    SIGNAL_FIELD_NUMBER: _ClassVar[int]
    STAGED_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    can_resend: bool
    checkpoint: bytes
    checkpoint_blobs: _containers.RepeatedCompositeFieldContainer[_job_pb2.Blob]
    jobs: _containers.RepeatedCompositeFieldContainer[_job_pb2.JobSpec]
    signal: str
    staged: int
    timeout: _duration_pb2.Duration
    def __init__(self, jobs: _Optional[_Iterable[_Union[_job_pb2.JobSpec, _Mapping]]] = ..., staged: _Optional[int] = ..., checkpoint: _Optional[bytes] = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., checkpoint_blobs: _Optional[_Iterable[_Union[_job_pb2.Blob, _Mapping]]] = ..., can_resend: bool = ..., signal: _Optional[str] = ...) -> None: ...

class ExplainHoldRequest(_message.Message):
    __slots__ = ["instance"]
    INSTANCE_FIELD_NUMBER: _ClassVar[int]
    instance: str
    def __init__(self, instance: _Optional[str] = ...) -> None: ...

class ExplainHoldResponse(_message.Message):
    __slots__ = ["reasons"]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    reasons: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, reasons: _Optional[_Iterable[str]] = ...) -> None: ...

class Grant(_message.Message):
    __slots__ = ["attempt", "batch", "callback_key", "checkpoint", "checkpoint_blobs", "job", "job_id", "memo", "outcomes", "output_bytes", "redirect", "redirectable", "resources", "timeout", "token", "waited_micros", "waits"]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    CALLBACK_KEY_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_BLOBS_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    MEMO_FIELD_NUMBER: _ClassVar[int]
    OUTCOMES_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_BYTES_FIELD_NUMBER: _ClassVar[int]
    REDIRECTABLE_FIELD_NUMBER: _ClassVar[int]
    REDIRECT_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    WAITED_MICROS_FIELD_NUMBER: _ClassVar[int]
    WAITS_FIELD_NUMBER: _ClassVar[int]
    attempt: int
    batch: _containers.RepeatedCompositeFieldContainer[Grant]
    callback_key: bytes
    checkpoint: bytes
    checkpoint_blobs: _containers.RepeatedCompositeFieldContainer[_job_pb2.Blob]
    job: _job_pb2.JobSpec
    job_id: int
    memo: bytes
    outcomes: _job_pb2.Outcomes
    output_bytes: int
    redirect: Redirect
    redirectable: bool
    resources: _containers.RepeatedScalarFieldContainer[str]
    timeout: _duration_pb2.Duration
    token: int
    waited_micros: int
    waits: int
    def __init__(self, token: _Optional[int] = ..., job_id: _Optional[int] = ..., attempt: _Optional[int] = ..., job: _Optional[_Union[_job_pb2.JobSpec, _Mapping]] = ..., memo: _Optional[bytes] = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., redirectable: bool = ..., redirect: _Optional[_Union[Redirect, _Mapping]] = ..., checkpoint: _Optional[bytes] = ..., outcomes: _Optional[_Union[_job_pb2.Outcomes, _Mapping]] = ..., batch: _Optional[_Iterable[_Union[Grant, _Mapping]]] = ..., waited_micros: _Optional[int] = ..., checkpoint_blobs: _Optional[_Iterable[_Union[_job_pb2.Blob, _Mapping]]] = ..., waits: _Optional[int] = ..., resources: _Optional[_Iterable[str]] = ..., callback_key: _Optional[bytes] = ..., output_bytes: _Optional[int] = ...) -> None: ...

class Heartbeat(_message.Message):
    __slots__ = ["heard", "sent_at"]
    HEARD_FIELD_NUMBER: _ClassVar[int]
    SENT_AT_FIELD_NUMBER: _ClassVar[int]
    heard: int
    sent_at: int
    def __init__(self, heard: _Optional[int] = ..., sent_at: _Optional[int] = ...) -> None: ...

class Hello(_message.Message):
    __slots__ = ["batch_types", "capacity", "held", "held_jobs", "instance", "loaded", "name", "names_jobs", "reads_blobs", "revisions", "slots", "stream_number", "types", "waiting_types"]
    class RevisionsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    BATCH_TYPES_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    HELD_JOBS_FIELD_NUMBER: _ClassVar[int]
    INSTANCE_FIELD_NUMBER: _ClassVar[int]
    LOADED_FIELD_NUMBER: _ClassVar[int]
    NAMES_JOBS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    READS_BLOBS_FIELD_NUMBER: _ClassVar[int]
    REVISIONS_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    STREAM_NUMBER_FIELD_NUMBER: _ClassVar[int]
    TYPES_FIELD_NUMBER: _ClassVar[int]
    WAITING_TYPES_FIELD_NUMBER: _ClassVar[int]
    batch_types: _containers.RepeatedScalarFieldContainer[str]
    capacity: int
    held: _containers.RepeatedScalarFieldContainer[int]
    held_jobs: _containers.RepeatedScalarFieldContainer[int]
    instance: str
    loaded: Loaded
    name: str
    names_jobs: bool
    reads_blobs: bool
    revisions: _containers.ScalarMap[str, str]
    slots: int
    stream_number: int
    types: _containers.RepeatedScalarFieldContainer[str]
    waiting_types: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, instance: _Optional[str] = ..., stream_number: _Optional[int] = ..., name: _Optional[str] = ..., types: _Optional[_Iterable[str]] = ..., slots: _Optional[int] = ..., held: _Optional[_Iterable[int]] = ..., waiting_types: _Optional[_Iterable[str]] = ..., batch_types: _Optional[_Iterable[str]] = ..., names_jobs: bool = ..., held_jobs: _Optional[_Iterable[int]] = ..., revisions: _Optional[_Mapping[str, str]] = ..., reads_blobs: bool = ..., capacity: _Optional[int] = ..., loaded: _Optional[_Union[Loaded, _Mapping]] = ...) -> None: ...

class HoldRequest(_message.Message):
    __slots__ = ["permit", "work"]
    PERMIT_FIELD_NUMBER: _ClassVar[int]
    WORK_FIELD_NUMBER: _ClassVar[int]
    permit: PermitSpec
    work: WorkRequest
    def __init__(self, work: _Optional[_Union[WorkRequest, _Mapping]] = ..., permit: _Optional[_Union[PermitSpec, _Mapping]] = ...) -> None: ...

class HoldResponse(_message.Message):
    __slots__ = ["work"]
    WORK_FIELD_NUMBER: _ClassVar[int]
    work: WorkResponse
    def __init__(self, work: _Optional[_Union[WorkResponse, _Mapping]] = ...) -> None: ...

class Lease(_message.Message):
    __slots__ = ["features", "length", "number", "public_url", "sent_at"]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    PUBLIC_URL_FIELD_NUMBER: _ClassVar[int]
    SENT_AT_FIELD_NUMBER: _ClassVar[int]
    features: _containers.RepeatedScalarFieldContainer[_job_pb2.Feature]
    length: _duration_pb2.Duration
    number: int
    public_url: str
    sent_at: int
    def __init__(self, number: _Optional[int] = ..., sent_at: _Optional[int] = ..., length: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., features: _Optional[_Iterable[_Union[_job_pb2.Feature, str]]] = ..., public_url: _Optional[str] = ...) -> None: ...

class LeaveRequest(_message.Message):
    __slots__ = ["crashed", "instance"]
    CRASHED_FIELD_NUMBER: _ClassVar[int]
    INSTANCE_FIELD_NUMBER: _ClassVar[int]
    crashed: bool
    instance: str
    def __init__(self, instance: _Optional[str] = ..., crashed: bool = ...) -> None: ...

class LeaveResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Loaded(_message.Message):
    __slots__ = ["loads", "resources"]
    class Load(_message.Message):
        __slots__ = ["resource", "took"]
        RESOURCE_FIELD_NUMBER: _ClassVar[int]
        TOOK_FIELD_NUMBER: _ClassVar[int]
        resource: str
        took: _duration_pb2.Duration
        def __init__(self, resource: _Optional[str] = ..., took: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...
    LOADS_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    loads: _containers.RepeatedCompositeFieldContainer[Loaded.Load]
    resources: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, resources: _Optional[_Iterable[str]] = ..., loads: _Optional[_Iterable[_Union[Loaded.Load, _Mapping]]] = ...) -> None: ...

class PermitSpec(_message.Message):
    __slots__ = ["pools", "priority", "tenant", "within"]
    POOLS_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    WITHIN_FIELD_NUMBER: _ClassVar[int]
    pools: _containers.RepeatedScalarFieldContainer[str]
    priority: int
    tenant: str
    within: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, pools: _Optional[_Iterable[str]] = ..., priority: _Optional[int] = ..., tenant: _Optional[str] = ..., within: _Optional[_Iterable[int]] = ...) -> None: ...

class Redirect(_message.Message):
    __slots__ = ["host", "state"]
    HOST_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    host: str
    state: bytes
    def __init__(self, host: _Optional[str] = ..., state: _Optional[bytes] = ...) -> None: ...

class Report(_message.Message):
    __slots__ = ["log", "token"]
    LOG_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    log: _job_pb2.JobLog
    token: int
    def __init__(self, token: _Optional[int] = ..., log: _Optional[_Union[_job_pb2.JobLog, _Mapping]] = ...) -> None: ...

class SaveRequest(_message.Message):
    __slots__ = ["can_resend", "checkpoint", "checkpoint_blobs", "children", "instance", "keep_output", "number", "token"]
    CAN_RESEND_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_BLOBS_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    CHILDREN_FIELD_NUMBER: _ClassVar[int]
    INSTANCE_FIELD_NUMBER: _ClassVar[int]
    KEEP_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    can_resend: bool
    checkpoint: bytes
    checkpoint_blobs: _containers.RepeatedCompositeFieldContainer[_job_pb2.Blob]
    children: _containers.RepeatedCompositeFieldContainer[_job_pb2.JobSpec]
    instance: str
    keep_output: int
    number: int
    token: int
    def __init__(self, instance: _Optional[str] = ..., token: _Optional[int] = ..., number: _Optional[int] = ..., checkpoint: _Optional[bytes] = ..., children: _Optional[_Iterable[_Union[_job_pb2.JobSpec, _Mapping]]] = ..., checkpoint_blobs: _Optional[_Iterable[_Union[_job_pb2.Blob, _Mapping]]] = ..., can_resend: bool = ..., keep_output: _Optional[int] = ...) -> None: ...

class SaveResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Stop(_message.Message):
    __slots__ = ["reason", "token"]
    REASON_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    reason: _job_pb2.Attempt.Ending
    token: int
    def __init__(self, token: _Optional[int] = ..., reason: _Optional[_Union[_job_pb2.Attempt.Ending, str]] = ...) -> None: ...

class Use(_message.Message):
    __slots__ = ["pool", "weight"]
    POOL_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    pool: str
    weight: int
    def __init__(self, pool: _Optional[str] = ..., weight: _Optional[int] = ...) -> None: ...

class WorkRequest(_message.Message):
    __slots__ = ["acks", "draining", "flush_output", "heartbeat", "hello", "loaded", "output", "reports"]
    ACKS_FIELD_NUMBER: _ClassVar[int]
    DRAINING_FIELD_NUMBER: _ClassVar[int]
    FLUSH_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    HELLO_FIELD_NUMBER: _ClassVar[int]
    LOADED_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    acks: _containers.RepeatedCompositeFieldContainer[Ack]
    draining: bool
    flush_output: bool
    heartbeat: Heartbeat
    hello: Hello
    loaded: Loaded
    output: _containers.RepeatedCompositeFieldContainer[_job_pb2.Emitted]
    reports: _containers.RepeatedCompositeFieldContainer[Report]
    def __init__(self, hello: _Optional[_Union[Hello, _Mapping]] = ..., draining: bool = ..., reports: _Optional[_Iterable[_Union[Report, _Mapping]]] = ..., loaded: _Optional[_Union[Loaded, _Mapping]] = ..., output: _Optional[_Iterable[_Union[_job_pb2.Emitted, _Mapping]]] = ..., flush_output: bool = ..., acks: _Optional[_Iterable[_Union[Ack, _Mapping]]] = ..., heartbeat: _Optional[_Union[Heartbeat, _Mapping]] = ...) -> None: ...

class WorkResponse(_message.Message):
    __slots__ = ["confirmed", "grants", "lease", "stops", "stored"]
    class StoredEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: int
        def __init__(self, key: _Optional[int] = ..., value: _Optional[int] = ...) -> None: ...
    CONFIRMED_FIELD_NUMBER: _ClassVar[int]
    GRANTS_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    STOPS_FIELD_NUMBER: _ClassVar[int]
    STORED_FIELD_NUMBER: _ClassVar[int]
    confirmed: _containers.RepeatedScalarFieldContainer[int]
    grants: _containers.RepeatedCompositeFieldContainer[Grant]
    lease: Lease
    stops: _containers.RepeatedCompositeFieldContainer[Stop]
    stored: _containers.ScalarMap[int, int]
    def __init__(self, lease: _Optional[_Union[Lease, _Mapping]] = ..., confirmed: _Optional[_Iterable[int]] = ..., stored: _Optional[_Mapping[int, int]] = ..., grants: _Optional[_Iterable[_Union[Grant, _Mapping]]] = ..., stops: _Optional[_Iterable[_Union[Stop, _Mapping]]] = ...) -> None: ...
