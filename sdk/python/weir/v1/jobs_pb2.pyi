from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from weir.v1 import job_pb2 as _job_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Answer(_message.Message):
    __slots__ = ["code", "error", "id", "outcome", "parent_to_retry", "result", "state", "time_left"]
    class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    CACHED: Answer.Outcome
    CODE_FIELD_NUMBER: _ClassVar[int]
    COOLDOWN: Answer.Outcome
    CREATED: Answer.Outcome
    DUPLICATE: Answer.Outcome
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_UNSPECIFIED: Answer.Outcome
    PARENT_TO_RETRY_FIELD_NUMBER: _ClassVar[int]
    REFUSED: Answer.Outcome
    REPLACED: Answer.Outcome
    RESULT_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TIME_LEFT_FIELD_NUMBER: _ClassVar[int]
    UNCHANGED: Answer.Outcome
    code: int
    error: str
    id: int
    outcome: Answer.Outcome
    parent_to_retry: int
    result: bytes
    state: _job_pb2.Job.State
    time_left: _duration_pb2.Duration
    def __init__(self, id: _Optional[int] = ..., outcome: _Optional[_Union[Answer.Outcome, str]] = ..., state: _Optional[_Union[_job_pb2.Job.State, str]] = ..., error: _Optional[str] = ..., code: _Optional[int] = ..., result: _Optional[bytes] = ..., time_left: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., parent_to_retry: _Optional[int] = ...) -> None: ...

class CallRequest(_message.Message):
    __slots__ = ["cancel_if_abandoned", "job", "reads_blobs", "within"]
    CANCEL_IF_ABANDONED_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    READS_BLOBS_FIELD_NUMBER: _ClassVar[int]
    WITHIN_FIELD_NUMBER: _ClassVar[int]
    cancel_if_abandoned: bool
    job: _job_pb2.JobSpec
    reads_blobs: bool
    within: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, job: _Optional[_Union[_job_pb2.JobSpec, _Mapping]] = ..., cancel_if_abandoned: bool = ..., within: _Optional[_Iterable[int]] = ..., reads_blobs: bool = ...) -> None: ...

class CallResponse(_message.Message):
    __slots__ = ["job", "outcome"]
    JOB_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    job: _job_pb2.Job
    outcome: Answer.Outcome
    def __init__(self, outcome: _Optional[_Union[Answer.Outcome, str]] = ..., job: _Optional[_Union[_job_pb2.Job, _Mapping]] = ...) -> None: ...

class CancelRequest(_message.Message):
    __slots__ = ["filter", "force", "id", "page_token"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    FORCE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    filter: Filter
    force: bool
    id: int
    page_token: str
    def __init__(self, id: _Optional[int] = ..., force: bool = ..., filter: _Optional[_Union[Filter, _Mapping]] = ..., page_token: _Optional[str] = ...) -> None: ...

class CancelResponse(_message.Message):
    __slots__ = ["count", "job", "next_page_token"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    count: int
    job: _job_pb2.Job
    next_page_token: str
    def __init__(self, job: _Optional[_Union[_job_pb2.Job, _Mapping]] = ..., count: _Optional[int] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class CountRequest(_message.Message):
    __slots__ = ["filter", "page_token"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    filter: Filter
    page_token: str
    def __init__(self, filter: _Optional[_Union[Filter, _Mapping]] = ..., page_token: _Optional[str] = ...) -> None: ...

class CountResponse(_message.Message):
    __slots__ = ["by_state", "count", "next_page_token", "start_token"]
    class ByStateEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    BY_STATE_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    START_TOKEN_FIELD_NUMBER: _ClassVar[int]
    by_state: _containers.ScalarMap[str, int]
    count: int
    next_page_token: str
    start_token: str
    def __init__(self, count: _Optional[int] = ..., by_state: _Optional[_Mapping[str, int]] = ..., next_page_token: _Optional[str] = ..., start_token: _Optional[str] = ...) -> None: ...

class DeleteRequest(_message.Message):
    __slots__ = ["filter", "id", "page_token"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    filter: Filter
    id: int
    page_token: str
    def __init__(self, id: _Optional[int] = ..., filter: _Optional[_Union[Filter, _Mapping]] = ..., page_token: _Optional[str] = ...) -> None: ...

class DeleteResponse(_message.Message):
    __slots__ = ["count", "keys", "next_page_token", "stopping"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    STOPPING_FIELD_NUMBER: _ClassVar[int]
    count: int
    keys: int
    next_page_token: str
    stopping: int
    def __init__(self, count: _Optional[int] = ..., keys: _Optional[int] = ..., stopping: _Optional[int] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ["at", "error", "id", "job"]
    AT_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    at: _timestamp_pb2.Timestamp
    error: str
    id: int
    job: _job_pb2.Job
    def __init__(self, id: _Optional[int] = ..., job: _Optional[_Union[_job_pb2.Job, _Mapping]] = ..., at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., error: _Optional[str] = ...) -> None: ...

class ExplainRequest(_message.Message):
    __slots__ = ["id"]
    ID_FIELD_NUMBER: _ClassVar[int]
    id: int
    def __init__(self, id: _Optional[int] = ...) -> None: ...

class ExplainResponse(_message.Message):
    __slots__ = ["reasons", "state"]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    reasons: _containers.RepeatedScalarFieldContainer[str]
    state: _job_pb2.Job.State
    def __init__(self, state: _Optional[_Union[_job_pb2.Job.State, str]] = ..., reasons: _Optional[_Iterable[str]] = ...) -> None: ...

class Filter(_message.Message):
    __slots__ = ["key", "max_id", "min_id", "parent", "sequence", "since", "state", "tenant", "text", "type", "unfinished", "until"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    MAX_ID_FIELD_NUMBER: _ClassVar[int]
    MIN_ID_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    UNFINISHED_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    key: str
    max_id: int
    min_id: int
    parent: int
    sequence: str
    since: _timestamp_pb2.Timestamp
    state: _job_pb2.Job.State
    tenant: str
    text: str
    type: str
    unfinished: bool
    until: _timestamp_pb2.Timestamp
    def __init__(self, type: _Optional[str] = ..., state: _Optional[_Union[_job_pb2.Job.State, str]] = ..., key: _Optional[str] = ..., tenant: _Optional[str] = ..., parent: _Optional[int] = ..., min_id: _Optional[int] = ..., max_id: _Optional[int] = ..., since: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., until: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., text: _Optional[str] = ..., unfinished: bool = ..., sequence: _Optional[str] = ...) -> None: ...

class GetFeaturesRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetFeaturesResponse(_message.Message):
    __slots__ = ["features", "in_cluster"]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    IN_CLUSTER_FIELD_NUMBER: _ClassVar[int]
    features: _containers.RepeatedScalarFieldContainer[_job_pb2.Feature]
    in_cluster: bool
    def __init__(self, features: _Optional[_Iterable[_Union[_job_pb2.Feature, str]]] = ..., in_cluster: bool = ...) -> None: ...

class GetLogRequest(_message.Message):
    __slots__ = ["id", "offset"]
    ID_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    id: int
    offset: int
    def __init__(self, id: _Optional[int] = ..., offset: _Optional[int] = ...) -> None: ...

class GetLogResponse(_message.Message):
    __slots__ = ["log", "state"]
    LOG_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    log: _job_pb2.JobLog
    state: _job_pb2.Job.State
    def __init__(self, log: _Optional[_Union[_job_pb2.JobLog, _Mapping]] = ..., state: _Optional[_Union[_job_pb2.Job.State, str]] = ...) -> None: ...

class GetOutputUrlRequest(_message.Message):
    __slots__ = ["id", "valid_for"]
    ID_FIELD_NUMBER: _ClassVar[int]
    VALID_FOR_FIELD_NUMBER: _ClassVar[int]
    id: int
    valid_for: _duration_pb2.Duration
    def __init__(self, id: _Optional[int] = ..., valid_for: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class GetOutputUrlResponse(_message.Message):
    __slots__ = ["expires_at", "url"]
    EXPIRES_AT_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    expires_at: _timestamp_pb2.Timestamp
    url: str
    def __init__(self, url: _Optional[str] = ..., expires_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class GetRequest(_message.Message):
    __slots__ = ["id", "reads_blobs"]
    ID_FIELD_NUMBER: _ClassVar[int]
    READS_BLOBS_FIELD_NUMBER: _ClassVar[int]
    id: int
    reads_blobs: bool
    def __init__(self, id: _Optional[int] = ..., reads_blobs: bool = ...) -> None: ...

class GetResponse(_message.Message):
    __slots__ = ["job"]
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: _job_pb2.Job
    def __init__(self, job: _Optional[_Union[_job_pb2.Job, _Mapping]] = ...) -> None: ...

class ListKeysRequest(_message.Message):
    __slots__ = ["page_token", "prefix", "tenant", "type"]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    page_token: str
    prefix: str
    tenant: str
    type: str
    def __init__(self, type: _Optional[str] = ..., prefix: _Optional[str] = ..., page_token: _Optional[str] = ..., tenant: _Optional[str] = ...) -> None: ...

class ListKeysResponse(_message.Message):
    __slots__ = ["keys", "next_page_token"]
    class Key(_message.Message):
        __slots__ = ["job_id", "key", "state", "version"]
        JOB_ID_FIELD_NUMBER: _ClassVar[int]
        KEY_FIELD_NUMBER: _ClassVar[int]
        STATE_FIELD_NUMBER: _ClassVar[int]
        VERSION_FIELD_NUMBER: _ClassVar[int]
        job_id: int
        key: str
        state: _job_pb2.Job.State
        version: str
        def __init__(self, key: _Optional[str] = ..., version: _Optional[str] = ..., job_id: _Optional[int] = ..., state: _Optional[_Union[_job_pb2.Job.State, str]] = ...) -> None: ...
    KEYS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    keys: _containers.RepeatedCompositeFieldContainer[ListKeysResponse.Key]
    next_page_token: str
    def __init__(self, keys: _Optional[_Iterable[_Union[ListKeysResponse.Key, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListOutcomesRequest(_message.Message):
    __slots__ = ["id", "position", "reads_blobs", "state", "summary", "wait"]
    ID_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    READS_BLOBS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    id: int
    position: int
    reads_blobs: bool
    state: _job_pb2.Job.State
    summary: bool
    wait: int
    def __init__(self, id: _Optional[int] = ..., wait: _Optional[int] = ..., position: _Optional[int] = ..., summary: bool = ..., state: _Optional[_Union[_job_pb2.Job.State, str]] = ..., reads_blobs: bool = ...) -> None: ...

class ListOutcomesResponse(_message.Message):
    __slots__ = ["outcomes"]
    OUTCOMES_FIELD_NUMBER: _ClassVar[int]
    outcomes: _job_pb2.Outcomes
    def __init__(self, outcomes: _Optional[_Union[_job_pb2.Outcomes, _Mapping]] = ...) -> None: ...

class ListRequest(_message.Message):
    __slots__ = ["filter", "page_size", "page_token"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    filter: Filter
    page_size: int
    page_token: str
    def __init__(self, filter: _Optional[_Union[Filter, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListResponse(_message.Message):
    __slots__ = ["jobs", "next_page_token"]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[_job_pb2.Job]
    next_page_token: str
    def __init__(self, jobs: _Optional[_Iterable[_Union[_job_pb2.Job, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ReadOutputRequest(_message.Message):
    __slots__ = ["cursor", "follow", "id", "url_token"]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    FOLLOW_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    URL_TOKEN_FIELD_NUMBER: _ClassVar[int]
    cursor: str
    follow: bool
    id: int
    url_token: str
    def __init__(self, id: _Optional[int] = ..., cursor: _Optional[str] = ..., follow: bool = ..., url_token: _Optional[str] = ...) -> None: ...

class ReadOutputResponse(_message.Message):
    __slots__ = ["output", "restarted", "state"]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    RESTARTED_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    output: _containers.RepeatedCompositeFieldContainer[_job_pb2.Emitted]
    restarted: bool
    state: _job_pb2.Job.State
    def __init__(self, restarted: bool = ..., output: _Optional[_Iterable[_Union[_job_pb2.Emitted, _Mapping]]] = ..., state: _Optional[_Union[_job_pb2.Job.State, str]] = ...) -> None: ...

class RetryRequest(_message.Message):
    __slots__ = ["filter", "from_start", "id", "page_token"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    FROM_START_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    filter: Filter
    from_start: bool
    id: int
    page_token: str
    def __init__(self, id: _Optional[int] = ..., filter: _Optional[_Union[Filter, _Mapping]] = ..., page_token: _Optional[str] = ..., from_start: bool = ...) -> None: ...

class RetryResponse(_message.Message):
    __slots__ = ["answers", "next_page_token"]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    answers: _containers.RepeatedCompositeFieldContainer[Answer]
    next_page_token: str
    def __init__(self, answers: _Optional[_Iterable[_Union[Answer, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class SendSignalRequest(_message.Message):
    __slots__ = ["callback_token", "id", "json", "key", "name", "raw", "request_id", "tenant", "type"]
    CALLBACK_TOKEN_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    JSON_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RAW_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    callback_token: str
    id: int
    json: str
    key: str
    name: str
    raw: bytes
    request_id: str
    tenant: str
    type: str
    def __init__(self, id: _Optional[int] = ..., type: _Optional[str] = ..., key: _Optional[str] = ..., tenant: _Optional[str] = ..., name: _Optional[str] = ..., json: _Optional[str] = ..., raw: _Optional[bytes] = ..., request_id: _Optional[str] = ..., callback_token: _Optional[str] = ...) -> None: ...

class SendSignalResponse(_message.Message):
    __slots__ = ["awaited_signal", "job_id"]
    AWAITED_SIGNAL_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    awaited_signal: str
    job_id: int
    def __init__(self, job_id: _Optional[int] = ..., awaited_signal: _Optional[str] = ...) -> None: ...

class SubmitRequest(_message.Message):
    __slots__ = ["jobs", "request_id", "within"]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    WITHIN_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[_job_pb2.JobSpec]
    request_id: str
    within: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, jobs: _Optional[_Iterable[_Union[_job_pb2.JobSpec, _Mapping]]] = ..., request_id: _Optional[str] = ..., within: _Optional[_Iterable[int]] = ...) -> None: ...

class SubmitResponse(_message.Message):
    __slots__ = ["answers", "unserved_types"]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    UNSERVED_TYPES_FIELD_NUMBER: _ClassVar[int]
    answers: _containers.RepeatedCompositeFieldContainer[Answer]
    unserved_types: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, answers: _Optional[_Iterable[_Union[Answer, _Mapping]]] = ..., unserved_types: _Optional[_Iterable[str]] = ...) -> None: ...

class SubmitStreamRequest(_message.Message):
    __slots__ = ["requests"]
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    requests: _containers.RepeatedCompositeFieldContainer[SubmitRequest]
    def __init__(self, requests: _Optional[_Iterable[_Union[SubmitRequest, _Mapping]]] = ...) -> None: ...

class SubmitStreamResponse(_message.Message):
    __slots__ = ["responses"]
    RESPONSES_FIELD_NUMBER: _ClassVar[int]
    responses: _containers.RepeatedCompositeFieldContainer[SubmitResponse]
    def __init__(self, responses: _Optional[_Iterable[_Union[SubmitResponse, _Mapping]]] = ...) -> None: ...

class WaitRequest(_message.Message):
    __slots__ = ["id", "reads_blobs"]
    ID_FIELD_NUMBER: _ClassVar[int]
    READS_BLOBS_FIELD_NUMBER: _ClassVar[int]
    id: int
    reads_blobs: bool
    def __init__(self, id: _Optional[int] = ..., reads_blobs: bool = ...) -> None: ...

class WaitResponse(_message.Message):
    __slots__ = ["job"]
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: _job_pb2.Job
    def __init__(self, job: _Optional[_Union[_job_pb2.Job, _Mapping]] = ...) -> None: ...

class WatchRequest(_message.Message):
    __slots__ = ["cursor", "filter", "forget", "ids", "only_endings", "reads_blobs"]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    FORGET_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    ONLY_ENDINGS_FIELD_NUMBER: _ClassVar[int]
    READS_BLOBS_FIELD_NUMBER: _ClassVar[int]
    cursor: str
    filter: Filter
    forget: _containers.RepeatedScalarFieldContainer[int]
    ids: _containers.RepeatedScalarFieldContainer[int]
    only_endings: bool
    reads_blobs: bool
    def __init__(self, filter: _Optional[_Union[Filter, _Mapping]] = ..., cursor: _Optional[str] = ..., ids: _Optional[_Iterable[int]] = ..., forget: _Optional[_Iterable[int]] = ..., only_endings: bool = ..., reads_blobs: bool = ...) -> None: ...

class WatchResponse(_message.Message):
    __slots__ = ["cursor", "events", "fell_behind"]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    FELL_BEHIND_FIELD_NUMBER: _ClassVar[int]
    cursor: str
    events: _containers.RepeatedCompositeFieldContainer[Event]
    fell_behind: bool
    def __init__(self, events: _Optional[_Iterable[_Union[Event, _Mapping]]] = ..., cursor: _Optional[str] = ..., fell_behind: bool = ...) -> None: ...
