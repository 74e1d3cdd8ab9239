from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from weir.v1 import config_pb2 as _config_pb2
from weir.v1 import job_pb2 as _job_pb2
from weir.v1 import jobs_pb2 as _jobs_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ApiKey(_message.Message):
    __slots__ = ["confinement", "name"]
    CONFINEMENT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    confinement: _job_pb2.Confinement
    name: str
    def __init__(self, name: _Optional[str] = ..., confinement: _Optional[_Union[_job_pb2.Confinement, _Mapping]] = ...) -> None: ...

class AuditEntry(_message.Message):
    __slots__ = ["action", "at", "jobs", "pool", "tenant", "type", "what", "who"]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    FROM_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    WHAT_FIELD_NUMBER: _ClassVar[int]
    WHO_FIELD_NUMBER: _ClassVar[int]
    action: str
    at: _timestamp_pb2.Timestamp
    jobs: int
    pool: str
    tenant: str
    type: str
    what: str
    who: str
    def __init__(self, at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., who: _Optional[str] = ..., action: _Optional[str] = ..., what: _Optional[str] = ..., jobs: _Optional[int] = ..., type: _Optional[str] = ..., tenant: _Optional[str] = ..., pool: _Optional[str] = ..., **kwargs) -> None: ...

class BackupRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class BackupResponse(_message.Message):
    __slots__ = ["lacks_values", "piece"]
    LACKS_VALUES_FIELD_NUMBER: _ClassVar[int]
    PIECE_FIELD_NUMBER: _ClassVar[int]
    lacks_values: bool
    piece: bytes
    def __init__(self, piece: _Optional[bytes] = ..., lacks_values: bool = ...) -> None: ...

class BlobStats(_message.Message):
    __slots__ = ["bytes", "count", "to_delete"]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    TO_DELETE_FIELD_NUMBER: _ClassVar[int]
    bytes: int
    count: int
    to_delete: int
    def __init__(self, count: _Optional[int] = ..., bytes: _Optional[int] = ..., to_delete: _Optional[int] = ...) -> None: ...

class Cluster(_message.Message):
    __slots__ = ["etcd_bytes", "id", "journal_bytes", "journal_full", "leader", "problems", "replicas", "term"]
    class Problem(_message.Message):
        __slots__ = ["kind", "message"]
        class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
            __slots__ = []
        BUCKET: Cluster.Problem.Kind
        COMPACTION: Cluster.Problem.Kind
        ETCD: Cluster.Problem.Kind
        ETCD_STATUS: Cluster.Problem.Kind
        KIND_FIELD_NUMBER: _ClassVar[int]
        KIND_UNSPECIFIED: Cluster.Problem.Kind
        MESSAGE_FIELD_NUMBER: _ClassVar[int]
        kind: Cluster.Problem.Kind
        message: str
        def __init__(self, kind: _Optional[_Union[Cluster.Problem.Kind, str]] = ..., message: _Optional[str] = ...) -> None: ...
    class Replica(_message.Message):
        __slots__ = ["address", "config_differs", "down_for", "lag", "problem", "role", "version"]
        class Role(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
            __slots__ = []
        ADDRESS_FIELD_NUMBER: _ClassVar[int]
        BEHIND: Cluster.Replica.Role
        CONFIG_DIFFERS_FIELD_NUMBER: _ClassVar[int]
        DOWN_FOR_FIELD_NUMBER: _ClassVar[int]
        LAG_FIELD_NUMBER: _ClassVar[int]
        LEADER: Cluster.Replica.Role
        PROBLEM_FIELD_NUMBER: _ClassVar[int]
        ROLE_FIELD_NUMBER: _ClassVar[int]
        ROLE_UNSPECIFIED: Cluster.Replica.Role
        SEEDING: Cluster.Replica.Role
        STANDBY: Cluster.Replica.Role
        VERSION_FIELD_NUMBER: _ClassVar[int]
        address: str
        config_differs: bool
        down_for: _duration_pb2.Duration
        lag: _duration_pb2.Duration
        problem: str
        role: Cluster.Replica.Role
        version: str
        def __init__(self, address: _Optional[str] = ..., role: _Optional[_Union[Cluster.Replica.Role, str]] = ..., lag: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., version: _Optional[str] = ..., config_differs: bool = ..., down_for: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., problem: _Optional[str] = ...) -> None: ...
    ETCD_BYTES_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    JOURNAL_BYTES_FIELD_NUMBER: _ClassVar[int]
    JOURNAL_FULL_FIELD_NUMBER: _ClassVar[int]
    LEADER_FIELD_NUMBER: _ClassVar[int]
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    REPLICAS_FIELD_NUMBER: _ClassVar[int]
    TERM_FIELD_NUMBER: _ClassVar[int]
    etcd_bytes: int
    id: str
    journal_bytes: int
    journal_full: bool
    leader: str
    problems: _containers.RepeatedCompositeFieldContainer[Cluster.Problem]
    replicas: _containers.RepeatedCompositeFieldContainer[Cluster.Replica]
    term: int
    def __init__(self, id: _Optional[str] = ..., term: _Optional[int] = ..., leader: _Optional[str] = ..., replicas: _Optional[_Iterable[_Union[Cluster.Replica, _Mapping]]] = ..., journal_bytes: _Optional[int] = ..., journal_full: bool = ..., etcd_bytes: _Optional[int] = ..., problems: _Optional[_Iterable[_Union[Cluster.Problem, _Mapping]]] = ...) -> None: ...

class ControlScheduleRequest(_message.Message):
    __slots__ = ["action", "name"]
    class Action(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ACTION_FIELD_NUMBER: _ClassVar[int]
    ACTION_UNSPECIFIED: ControlScheduleRequest.Action
    NAME_FIELD_NUMBER: _ClassVar[int]
    PAUSE: ControlScheduleRequest.Action
    REMOVE: ControlScheduleRequest.Action
    RESUME: ControlScheduleRequest.Action
    RUN: ControlScheduleRequest.Action
    action: ControlScheduleRequest.Action
    name: str
    def __init__(self, name: _Optional[str] = ..., action: _Optional[_Union[ControlScheduleRequest.Action, str]] = ...) -> None: ...

class ControlScheduleResponse(_message.Message):
    __slots__ = ["schedule"]
    SCHEDULE_FIELD_NUMBER: _ClassVar[int]
    schedule: Schedule
    def __init__(self, schedule: _Optional[_Union[Schedule, _Mapping]] = ...) -> None: ...

class DeclareRequest(_message.Message):
    __slots__ = ["forget_pools", "forget_types", "only_if_new", "pools", "schedules", "types"]
    class PoolsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _config_pb2.PoolConfig
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_config_pb2.PoolConfig, _Mapping]] = ...) -> None: ...
    class SchedulesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _config_pb2.ScheduleConfig
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_config_pb2.ScheduleConfig, _Mapping]] = ...) -> None: ...
    class TypesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _config_pb2.TypeConfig
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_config_pb2.TypeConfig, _Mapping]] = ...) -> None: ...
    FORGET_POOLS_FIELD_NUMBER: _ClassVar[int]
    FORGET_TYPES_FIELD_NUMBER: _ClassVar[int]
    ONLY_IF_NEW_FIELD_NUMBER: _ClassVar[int]
    POOLS_FIELD_NUMBER: _ClassVar[int]
    SCHEDULES_FIELD_NUMBER: _ClassVar[int]
    TYPES_FIELD_NUMBER: _ClassVar[int]
    forget_pools: _containers.RepeatedScalarFieldContainer[str]
    forget_types: _containers.RepeatedScalarFieldContainer[str]
    only_if_new: bool
    pools: _containers.MessageMap[str, _config_pb2.PoolConfig]
    schedules: _containers.MessageMap[str, _config_pb2.ScheduleConfig]
    types: _containers.MessageMap[str, _config_pb2.TypeConfig]
    def __init__(self, pools: _Optional[_Mapping[str, _config_pb2.PoolConfig]] = ..., types: _Optional[_Mapping[str, _config_pb2.TypeConfig]] = ..., schedules: _Optional[_Mapping[str, _config_pb2.ScheduleConfig]] = ..., only_if_new: bool = ..., forget_pools: _Optional[_Iterable[str]] = ..., forget_types: _Optional[_Iterable[str]] = ...) -> None: ...

class DeclareResponse(_message.Message):
    __slots__ = ["overruled"]
    OVERRULED_FIELD_NUMBER: _ClassVar[int]
    overruled: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, overruled: _Optional[_Iterable[str]] = ...) -> None: ...

class GetCoordinatorRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetCoordinatorResponse(_message.Message):
    __slots__ = ["cluster", "config", "key", "started_at", "store", "version"]
    class Store(_message.Message):
        __slots__ = ["commit_times", "free_bytes", "grants_held", "low_on_disk", "size_bytes", "stalled"]
        COMMIT_TIMES_FIELD_NUMBER: _ClassVar[int]
        FREE_BYTES_FIELD_NUMBER: _ClassVar[int]
        GRANTS_HELD_FIELD_NUMBER: _ClassVar[int]
        LOW_ON_DISK_FIELD_NUMBER: _ClassVar[int]
        SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
        STALLED_FIELD_NUMBER: _ClassVar[int]
        commit_times: Histogram
        free_bytes: int
        grants_held: bool
        low_on_disk: bool
        size_bytes: int
        stalled: bool
        def __init__(self, size_bytes: _Optional[int] = ..., free_bytes: _Optional[int] = ..., low_on_disk: bool = ..., stalled: bool = ..., commit_times: _Optional[_Union[Histogram, _Mapping]] = ..., grants_held: bool = ...) -> None: ...
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    STORE_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    cluster: Cluster
    config: _config_pb2.Config
    key: ApiKey
    started_at: _timestamp_pb2.Timestamp
    store: GetCoordinatorResponse.Store
    version: str
    def __init__(self, version: _Optional[str] = ..., started_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., store: _Optional[_Union[GetCoordinatorResponse.Store, _Mapping]] = ..., config: _Optional[_Union[_config_pb2.Config, _Mapping]] = ..., key: _Optional[_Union[ApiKey, _Mapping]] = ..., cluster: _Optional[_Union[Cluster, _Mapping]] = ...) -> None: ...

class GetHistoryRequest(_message.Message):
    __slots__ = ["pool"]
    POOL_FIELD_NUMBER: _ClassVar[int]
    pool: str
    def __init__(self, pool: _Optional[str] = ...) -> None: ...

class GetHistoryResponse(_message.Message):
    __slots__ = ["step_length", "steps"]
    class Step(_message.Message):
        __slots__ = ["ended", "mean_wait", "slow", "start", "succeeded", "working_limit"]
        ENDED_FIELD_NUMBER: _ClassVar[int]
        MEAN_WAIT_FIELD_NUMBER: _ClassVar[int]
        SLOW_FIELD_NUMBER: _ClassVar[int]
        START_FIELD_NUMBER: _ClassVar[int]
        SUCCEEDED_FIELD_NUMBER: _ClassVar[int]
        WORKING_LIMIT_FIELD_NUMBER: _ClassVar[int]
        ended: int
        mean_wait: _duration_pb2.Duration
        slow: int
        start: _timestamp_pb2.Timestamp
        succeeded: int
        working_limit: int
        def __init__(self, start: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., ended: _Optional[int] = ..., succeeded: _Optional[int] = ..., slow: _Optional[int] = ..., mean_wait: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., working_limit: _Optional[int] = ...) -> None: ...
    STEPS_FIELD_NUMBER: _ClassVar[int]
    STEP_LENGTH_FIELD_NUMBER: _ClassVar[int]
    step_length: _duration_pb2.Duration
    steps: _containers.RepeatedCompositeFieldContainer[GetHistoryResponse.Step]
    def __init__(self, steps: _Optional[_Iterable[_Union[GetHistoryResponse.Step, _Mapping]]] = ..., step_length: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class GetPoolRequest(_message.Message):
    __slots__ = ["key_text", "name"]
    KEY_TEXT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    key_text: str
    name: str
    def __init__(self, name: _Optional[str] = ..., key_text: _Optional[str] = ...) -> None: ...

class GetPoolResponse(_message.Message):
    __slots__ = ["holdings", "keys"]
    class Holding(_message.Message):
        __slots__ = ["held_for", "job_id", "key", "state", "token", "weight", "worker"]
        class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
            __slots__ = []
        HELD_FOR_FIELD_NUMBER: _ClassVar[int]
        JOB_ID_FIELD_NUMBER: _ClassVar[int]
        KEY_FIELD_NUMBER: _ClassVar[int]
        LINGERING: GetPoolResponse.Holding.State
        RUNNING: GetPoolResponse.Holding.State
        STATE_FIELD_NUMBER: _ClassVar[int]
        STATE_UNSPECIFIED: GetPoolResponse.Holding.State
        STOPPING: GetPoolResponse.Holding.State
        TOKEN_FIELD_NUMBER: _ClassVar[int]
        WEIGHT_FIELD_NUMBER: _ClassVar[int]
        WORKER_FIELD_NUMBER: _ClassVar[int]
        held_for: _duration_pb2.Duration
        job_id: int
        key: str
        state: GetPoolResponse.Holding.State
        token: int
        weight: int
        worker: str
        def __init__(self, job_id: _Optional[int] = ..., worker: _Optional[str] = ..., key: _Optional[str] = ..., weight: _Optional[int] = ..., held_for: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., state: _Optional[_Union[GetPoolResponse.Holding.State, str]] = ..., token: _Optional[int] = ...) -> None: ...
    class Key(_message.Message):
        __slots__ = ["key", "limit", "open_until", "overridden", "queued", "rate", "recent_attempts", "recent_failures", "used", "working_limit"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        LIMIT_FIELD_NUMBER: _ClassVar[int]
        OPEN_UNTIL_FIELD_NUMBER: _ClassVar[int]
        OVERRIDDEN_FIELD_NUMBER: _ClassVar[int]
        QUEUED_FIELD_NUMBER: _ClassVar[int]
        RATE_FIELD_NUMBER: _ClassVar[int]
        RECENT_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
        RECENT_FAILURES_FIELD_NUMBER: _ClassVar[int]
        USED_FIELD_NUMBER: _ClassVar[int]
        WORKING_LIMIT_FIELD_NUMBER: _ClassVar[int]
        key: str
        limit: int
        open_until: _timestamp_pb2.Timestamp
        overridden: bool
        queued: int
        rate: str
        recent_attempts: int
        recent_failures: int
        used: int
        working_limit: int
        def __init__(self, key: _Optional[str] = ..., used: _Optional[int] = ..., queued: _Optional[int] = ..., limit: _Optional[int] = ..., working_limit: _Optional[int] = ..., open_until: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., recent_attempts: _Optional[int] = ..., recent_failures: _Optional[int] = ..., rate: _Optional[str] = ..., overridden: bool = ...) -> None: ...
    HOLDINGS_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    holdings: _containers.RepeatedCompositeFieldContainer[GetPoolResponse.Holding]
    keys: _containers.RepeatedCompositeFieldContainer[GetPoolResponse.Key]
    def __init__(self, holdings: _Optional[_Iterable[_Union[GetPoolResponse.Holding, _Mapping]]] = ..., keys: _Optional[_Iterable[_Union[GetPoolResponse.Key, _Mapping]]] = ...) -> None: ...

class Histogram(_message.Message):
    __slots__ = ["counts", "total_seconds"]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    counts: _containers.RepeatedScalarFieldContainer[int]
    total_seconds: float
    def __init__(self, counts: _Optional[_Iterable[int]] = ..., total_seconds: _Optional[float] = ...) -> None: ...

class ListAuditRequest(_message.Message):
    __slots__ = ["page_token", "text"]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    page_token: str
    text: str
    def __init__(self, text: _Optional[str] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListAuditResponse(_message.Message):
    __slots__ = ["entries", "next_page_token"]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[AuditEntry]
    next_page_token: str
    def __init__(self, entries: _Optional[_Iterable[_Union[AuditEntry, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListSchedulesRequest(_message.Message):
    __slots__ = ["page_token"]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_token: str
    def __init__(self, page_token: _Optional[str] = ...) -> None: ...

class ListSchedulesResponse(_message.Message):
    __slots__ = ["next_page_token", "schedules"]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    SCHEDULES_FIELD_NUMBER: _ClassVar[int]
    next_page_token: str
    schedules: _containers.RepeatedCompositeFieldContainer[Schedule]
    def __init__(self, schedules: _Optional[_Iterable[_Union[Schedule, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class MemoryStats(_message.Message):
    __slots__ = ["held_parents", "limit_bytes", "refusals", "used_bytes"]
    HELD_PARENTS_FIELD_NUMBER: _ClassVar[int]
    LIMIT_BYTES_FIELD_NUMBER: _ClassVar[int]
    REFUSALS_FIELD_NUMBER: _ClassVar[int]
    USED_BYTES_FIELD_NUMBER: _ClassVar[int]
    held_parents: int
    limit_bytes: int
    refusals: int
    used_bytes: int
    def __init__(self, used_bytes: _Optional[int] = ..., limit_bytes: _Optional[int] = ..., refusals: _Optional[int] = ..., held_parents: _Optional[int] = ...) -> None: ...

class PoolStats(_message.Message):
    __slots__ = ["attempts", "configured", "keys", "limit", "name", "oldest_wait", "open_breakers", "open_until", "overridden", "paused", "per_key", "per_tenant", "queued", "rate", "saturated", "troubled_keys", "used", "working_limit"]
    class AttemptsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    CONFIGURED_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OLDEST_WAIT_FIELD_NUMBER: _ClassVar[int]
    OPEN_BREAKERS_FIELD_NUMBER: _ClassVar[int]
    OPEN_UNTIL_FIELD_NUMBER: _ClassVar[int]
    OVERRIDDEN_FIELD_NUMBER: _ClassVar[int]
    PAUSED_FIELD_NUMBER: _ClassVar[int]
    PER_KEY_FIELD_NUMBER: _ClassVar[int]
    PER_TENANT_FIELD_NUMBER: _ClassVar[int]
    QUEUED_FIELD_NUMBER: _ClassVar[int]
    RATE_FIELD_NUMBER: _ClassVar[int]
    SATURATED_FIELD_NUMBER: _ClassVar[int]
    TROUBLED_KEYS_FIELD_NUMBER: _ClassVar[int]
    USED_FIELD_NUMBER: _ClassVar[int]
    WORKING_LIMIT_FIELD_NUMBER: _ClassVar[int]
    attempts: _containers.ScalarMap[str, int]
    configured: str
    keys: int
    limit: int
    name: str
    oldest_wait: _duration_pb2.Duration
    open_breakers: int
    open_until: _timestamp_pb2.Timestamp
    overridden: bool
    paused: bool
    per_key: bool
    per_tenant: bool
    queued: int
    rate: str
    saturated: bool
    troubled_keys: int
    used: int
    working_limit: int
    def __init__(self, name: _Optional[str] = ..., limit: _Optional[int] = ..., used: _Optional[int] = ..., queued: _Optional[int] = ..., per_key: bool = ..., keys: _Optional[int] = ..., paused: bool = ..., overridden: bool = ..., working_limit: _Optional[int] = ..., open_until: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., open_breakers: _Optional[int] = ..., saturated: bool = ..., oldest_wait: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., attempts: _Optional[_Mapping[str, int]] = ..., rate: _Optional[str] = ..., troubled_keys: _Optional[int] = ..., configured: _Optional[str] = ..., per_tenant: bool = ...) -> None: ...

class PurgeRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class PurgeResponse(_message.Message):
    __slots__ = ["remains"]
    REMAINS_FIELD_NUMBER: _ClassVar[int]
    remains: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, remains: _Optional[_Iterable[str]] = ...) -> None: ...

class ReleaseRequest(_message.Message):
    __slots__ = ["force", "token"]
    FORCE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    force: bool
    token: int
    def __init__(self, token: _Optional[int] = ..., force: bool = ...) -> None: ...

class ReleaseResponse(_message.Message):
    __slots__ = ["job_id", "worker"]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    job_id: int
    worker: str
    def __init__(self, job_id: _Optional[int] = ..., worker: _Optional[str] = ...) -> None: ...

class ResetPoolRequest(_message.Message):
    __slots__ = ["key", "name"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    key: str
    name: str
    def __init__(self, name: _Optional[str] = ..., key: _Optional[str] = ...) -> None: ...

class ResetPoolResponse(_message.Message):
    __slots__ = ["key", "pool"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    key: GetPoolResponse.Key
    pool: PoolStats
    def __init__(self, pool: _Optional[_Union[PoolStats, _Mapping]] = ..., key: _Optional[_Union[GetPoolResponse.Key, _Mapping]] = ...) -> None: ...

class ResourceStats(_message.Message):
    __slots__ = ["failed_loads", "failing_workers", "load_time", "loaded", "loads", "name"]
    FAILED_LOADS_FIELD_NUMBER: _ClassVar[int]
    FAILING_WORKERS_FIELD_NUMBER: _ClassVar[int]
    LOADED_FIELD_NUMBER: _ClassVar[int]
    LOADS_FIELD_NUMBER: _ClassVar[int]
    LOAD_TIME_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    failed_loads: int
    failing_workers: int
    load_time: _duration_pb2.Duration
    loaded: int
    loads: int
    name: str
    def __init__(self, name: _Optional[str] = ..., loaded: _Optional[int] = ..., loads: _Optional[int] = ..., failed_loads: _Optional[int] = ..., load_time: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., failing_workers: _Optional[int] = ...) -> None: ...

class Schedule(_message.Message):
    __slots__ = ["config", "error", "last", "last_at", "name", "next", "paused", "set_by_hand"]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    LAST_AT_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    PAUSED_FIELD_NUMBER: _ClassVar[int]
    SET_BY_HAND_FIELD_NUMBER: _ClassVar[int]
    config: _config_pb2.ScheduleConfig
    error: str
    last: _jobs_pb2.Answer
    last_at: _timestamp_pb2.Timestamp
    name: str
    next: _containers.RepeatedCompositeFieldContainer[_timestamp_pb2.Timestamp]
    paused: bool
    set_by_hand: bool
    def __init__(self, name: _Optional[str] = ..., config: _Optional[_Union[_config_pb2.ScheduleConfig, _Mapping]] = ..., paused: bool = ..., set_by_hand: bool = ..., next: _Optional[_Iterable[_Union[_timestamp_pb2.Timestamp, _Mapping]]] = ..., last_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., last: _Optional[_Union[_jobs_pb2.Answer, _Mapping]] = ..., error: _Optional[str] = ...) -> None: ...

class ScheduleStats(_message.Message):
    __slots__ = ["count", "failing", "ticks"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    FAILING_FIELD_NUMBER: _ClassVar[int]
    TICKS_FIELD_NUMBER: _ClassVar[int]
    count: int
    failing: int
    ticks: int
    def __init__(self, count: _Optional[int] = ..., failing: _Optional[int] = ..., ticks: _Optional[int] = ...) -> None: ...

class SetPausedRequest(_message.Message):
    __slots__ = ["paused", "pool", "type"]
    PAUSED_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    paused: bool
    pool: str
    type: str
    def __init__(self, pool: _Optional[str] = ..., type: _Optional[str] = ..., paused: bool = ...) -> None: ...

class SetPausedResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class SetPoolRequest(_message.Message):
    __slots__ = ["key", "limit", "name", "rate"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RATE_FIELD_NUMBER: _ClassVar[int]
    key: str
    limit: int
    name: str
    rate: str
    def __init__(self, name: _Optional[str] = ..., limit: _Optional[int] = ..., rate: _Optional[str] = ..., key: _Optional[str] = ...) -> None: ...

class SetPoolResponse(_message.Message):
    __slots__ = ["key", "pool"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    key: GetPoolResponse.Key
    pool: PoolStats
    def __init__(self, pool: _Optional[_Union[PoolStats, _Mapping]] = ..., key: _Optional[_Union[GetPoolResponse.Key, _Mapping]] = ...) -> None: ...

class SetScheduleRequest(_message.Message):
    __slots__ = ["config", "name"]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    config: _config_pb2.ScheduleConfig
    name: str
    def __init__(self, name: _Optional[str] = ..., config: _Optional[_Union[_config_pb2.ScheduleConfig, _Mapping]] = ...) -> None: ...

class SetScheduleResponse(_message.Message):
    __slots__ = ["schedule"]
    SCHEDULE_FIELD_NUMBER: _ClassVar[int]
    schedule: Schedule
    def __init__(self, schedule: _Optional[_Union[Schedule, _Mapping]] = ...) -> None: ...

class StatsRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class StatsResponse(_message.Message):
    __slots__ = ["blobs", "deleting", "memory", "output_readers", "pools", "repeated_requests", "resources", "schedules", "stuck_grants", "suggestions", "tenant_refusals", "tenants", "types", "workers"]
    BLOBS_FIELD_NUMBER: _ClassVar[int]
    DELETING_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_READERS_FIELD_NUMBER: _ClassVar[int]
    POOLS_FIELD_NUMBER: _ClassVar[int]
    REPEATED_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    SCHEDULES_FIELD_NUMBER: _ClassVar[int]
    STUCK_GRANTS_FIELD_NUMBER: _ClassVar[int]
    SUGGESTIONS_FIELD_NUMBER: _ClassVar[int]
    TENANTS_FIELD_NUMBER: _ClassVar[int]
    TENANT_REFUSALS_FIELD_NUMBER: _ClassVar[int]
    TYPES_FIELD_NUMBER: _ClassVar[int]
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    blobs: BlobStats
    deleting: int
    memory: MemoryStats
    output_readers: int
    pools: _containers.RepeatedCompositeFieldContainer[PoolStats]
    repeated_requests: int
    resources: _containers.RepeatedCompositeFieldContainer[ResourceStats]
    schedules: ScheduleStats
    stuck_grants: _containers.RepeatedCompositeFieldContainer[StuckGrant]
    suggestions: _containers.RepeatedCompositeFieldContainer[Suggestion]
    tenant_refusals: int
    tenants: _containers.RepeatedCompositeFieldContainer[TenantStats]
    types: _containers.RepeatedCompositeFieldContainer[TypeStats]
    workers: _containers.RepeatedCompositeFieldContainer[WorkerStats]
    def __init__(self, pools: _Optional[_Iterable[_Union[PoolStats, _Mapping]]] = ..., types: _Optional[_Iterable[_Union[TypeStats, _Mapping]]] = ..., workers: _Optional[_Iterable[_Union[WorkerStats, _Mapping]]] = ..., stuck_grants: _Optional[_Iterable[_Union[StuckGrant, _Mapping]]] = ..., suggestions: _Optional[_Iterable[_Union[Suggestion, _Mapping]]] = ..., schedules: _Optional[_Union[ScheduleStats, _Mapping]] = ..., tenants: _Optional[_Iterable[_Union[TenantStats, _Mapping]]] = ..., tenant_refusals: _Optional[int] = ..., repeated_requests: _Optional[int] = ..., memory: _Optional[_Union[MemoryStats, _Mapping]] = ..., blobs: _Optional[_Union[BlobStats, _Mapping]] = ..., deleting: _Optional[int] = ..., resources: _Optional[_Iterable[_Union[ResourceStats, _Mapping]]] = ..., output_readers: _Optional[int] = ...) -> None: ...

class StepDownRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class StepDownResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class StuckGrant(_message.Message):
    __slots__ = ["job_id", "stopping_for", "token", "worker"]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    STOPPING_FOR_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    job_id: int
    stopping_for: _duration_pb2.Duration
    token: int
    worker: str
    def __init__(self, job_id: _Optional[int] = ..., worker: _Optional[str] = ..., stopping_for: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., token: _Optional[int] = ...) -> None: ...

class Suggestion(_message.Message):
    __slots__ = ["backlog_time", "cause", "job_id", "next_probe_at", "pools", "text", "types", "waiting"]
    class Cause(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    BACKLOG_TIME_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    CAUSE_UNSPECIFIED: Suggestion.Cause
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    LOAD_FAILING: Suggestion.Cause
    LOW_DISK: Suggestion.Cause
    MEMORY_FULL: Suggestion.Cause
    NEXT_PROBE_AT_FIELD_NUMBER: _ClassVar[int]
    NO_ROOM: Suggestion.Cause
    NO_WORKER: Suggestion.Cause
    PAUSED: Suggestion.Cause
    POOLS_FIELD_NUMBER: _ClassVar[int]
    POOL_FULL: Suggestion.Cause
    RATE_LIMITED: Suggestion.Cause
    SEQUENCE_BLOCKED: Suggestion.Cause
    SEQUENCE_BUSY: Suggestion.Cause
    SLOW_UPSTREAM: Suggestion.Cause
    STALE_WORK: Suggestion.Cause
    STUCK_GRANT: Suggestion.Cause
    SWAPPING: Suggestion.Cause
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TYPES_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    WORKERS_BUSY: Suggestion.Cause
    WORKER_FAILING: Suggestion.Cause
    backlog_time: _duration_pb2.Duration
    cause: Suggestion.Cause
    job_id: int
    next_probe_at: _timestamp_pb2.Timestamp
    pools: _containers.RepeatedScalarFieldContainer[str]
    text: str
    types: _containers.RepeatedScalarFieldContainer[str]
    waiting: int
    def __init__(self, cause: _Optional[_Union[Suggestion.Cause, str]] = ..., text: _Optional[str] = ..., pools: _Optional[_Iterable[str]] = ..., types: _Optional[_Iterable[str]] = ..., waiting: _Optional[int] = ..., backlog_time: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., next_probe_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., job_id: _Optional[int] = ...) -> None: ...

class TenantStats(_message.Message):
    __slots__ = ["max_queued", "name", "running", "unfinished", "weight"]
    MAX_QUEUED_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    UNFINISHED_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    max_queued: int
    name: str
    running: int
    unfinished: int
    weight: int
    def __init__(self, name: _Optional[str] = ..., unfinished: _Optional[int] = ..., running: _Optional[int] = ..., max_queued: _Optional[int] = ..., weight: _Optional[int] = ...) -> None: ...

class TypeStats(_message.Message):
    __slots__ = ["alone_grants", "attempts", "batch_fill", "batchable_grants", "batched_jobs", "batches", "benched_workers", "blocked_sequences", "claims_added", "deleted", "early_grants", "finished", "name", "oldest_wait", "output_bytes", "output_chunks", "oversized", "paused", "queued", "revision", "revision_workers", "run_times", "running", "scheduled", "signals", "slots", "submissions", "usable_slots", "wait_times", "waiting", "waiting_for_signal", "waiting_in_sequence", "workers"]
    class AttemptsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class FinishedEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class RevisionWorkersEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class SubmissionsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    ALONE_GRANTS_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    BATCHABLE_GRANTS_FIELD_NUMBER: _ClassVar[int]
    BATCHED_JOBS_FIELD_NUMBER: _ClassVar[int]
    BATCHES_FIELD_NUMBER: _ClassVar[int]
    BATCH_FILL_FIELD_NUMBER: _ClassVar[int]
    BENCHED_WORKERS_FIELD_NUMBER: _ClassVar[int]
    BLOCKED_SEQUENCES_FIELD_NUMBER: _ClassVar[int]
    CLAIMS_ADDED_FIELD_NUMBER: _ClassVar[int]
    DELETED_FIELD_NUMBER: _ClassVar[int]
    EARLY_GRANTS_FIELD_NUMBER: _ClassVar[int]
    FINISHED_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OLDEST_WAIT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_BYTES_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_CHUNKS_FIELD_NUMBER: _ClassVar[int]
    OVERSIZED_FIELD_NUMBER: _ClassVar[int]
    PAUSED_FIELD_NUMBER: _ClassVar[int]
    QUEUED_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    REVISION_WORKERS_FIELD_NUMBER: _ClassVar[int]
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    RUN_TIMES_FIELD_NUMBER: _ClassVar[int]
    SCHEDULED_FIELD_NUMBER: _ClassVar[int]
    SIGNALS_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    SUBMISSIONS_FIELD_NUMBER: _ClassVar[int]
    USABLE_SLOTS_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    WAITING_FOR_SIGNAL_FIELD_NUMBER: _ClassVar[int]
    WAITING_IN_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    WAIT_TIMES_FIELD_NUMBER: _ClassVar[int]
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    alone_grants: int
    attempts: _containers.ScalarMap[str, int]
    batch_fill: float
    batchable_grants: int
    batched_jobs: int
    batches: int
    benched_workers: int
    blocked_sequences: int
    claims_added: int
    deleted: int
    early_grants: int
    finished: _containers.ScalarMap[str, int]
    name: str
    oldest_wait: _duration_pb2.Duration
    output_bytes: int
    output_chunks: int
    oversized: int
    paused: bool
    queued: int
    revision: str
    revision_workers: _containers.ScalarMap[str, int]
    run_times: Histogram
    running: int
    scheduled: int
    signals: int
    slots: int
    submissions: _containers.ScalarMap[str, int]
    usable_slots: int
    wait_times: Histogram
    waiting: int
    waiting_for_signal: int
    waiting_in_sequence: int
    workers: int
    def __init__(self, name: _Optional[str] = ..., scheduled: _Optional[int] = ..., queued: _Optional[int] = ..., running: _Optional[int] = ..., workers: _Optional[int] = ..., paused: bool = ..., submissions: _Optional[_Mapping[str, int]] = ..., attempts: _Optional[_Mapping[str, int]] = ..., finished: _Optional[_Mapping[str, int]] = ..., slots: _Optional[int] = ..., usable_slots: _Optional[int] = ..., oldest_wait: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., wait_times: _Optional[_Union[Histogram, _Mapping]] = ..., run_times: _Optional[_Union[Histogram, _Mapping]] = ..., benched_workers: _Optional[int] = ..., waiting: _Optional[int] = ..., batches: _Optional[int] = ..., batched_jobs: _Optional[int] = ..., early_grants: _Optional[int] = ..., alone_grants: _Optional[int] = ..., claims_added: _Optional[int] = ..., revision: _Optional[str] = ..., revision_workers: _Optional[_Mapping[str, int]] = ..., deleted: _Optional[int] = ..., batchable_grants: _Optional[int] = ..., batch_fill: _Optional[float] = ..., oversized: _Optional[int] = ..., waiting_for_signal: _Optional[int] = ..., waiting_in_sequence: _Optional[int] = ..., blocked_sequences: _Optional[int] = ..., signals: _Optional[int] = ..., output_chunks: _Optional[int] = ..., output_bytes: _Optional[int] = ...) -> None: ...

class WorkerStats(_message.Message):
    __slots__ = ["benched_types", "capacity", "capacity_used", "connected", "draining", "load_time", "loads", "name", "resources", "revisions", "running", "slots", "stale", "swapping_to", "token", "types"]
    class Resource(_message.Message):
        __slots__ = ["error", "name", "size", "state"]
        class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
            __slots__ = []
        ERROR_FIELD_NUMBER: _ClassVar[int]
        FAILED: WorkerStats.Resource.State
        IDLE: WorkerStats.Resource.State
        IN_USE: WorkerStats.Resource.State
        LOADING: WorkerStats.Resource.State
        NAME_FIELD_NUMBER: _ClassVar[int]
        SIZE_FIELD_NUMBER: _ClassVar[int]
        STATE_FIELD_NUMBER: _ClassVar[int]
        STATE_UNSPECIFIED: WorkerStats.Resource.State
        error: str
        name: str
        size: int
        state: WorkerStats.Resource.State
        def __init__(self, name: _Optional[str] = ..., size: _Optional[int] = ..., state: _Optional[_Union[WorkerStats.Resource.State, str]] = ..., error: _Optional[str] = ...) -> None: ...
    class RevisionsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    BENCHED_TYPES_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_USED_FIELD_NUMBER: _ClassVar[int]
    CONNECTED_FIELD_NUMBER: _ClassVar[int]
    DRAINING_FIELD_NUMBER: _ClassVar[int]
    LOADS_FIELD_NUMBER: _ClassVar[int]
    LOAD_TIME_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    REVISIONS_FIELD_NUMBER: _ClassVar[int]
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    STALE_FIELD_NUMBER: _ClassVar[int]
    SWAPPING_TO_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    TYPES_FIELD_NUMBER: _ClassVar[int]
    benched_types: _containers.RepeatedScalarFieldContainer[str]
    capacity: int
    capacity_used: int
    connected: bool
    draining: bool
    load_time: _duration_pb2.Duration
    loads: int
    name: str
    resources: _containers.RepeatedCompositeFieldContainer[WorkerStats.Resource]
    revisions: _containers.ScalarMap[str, str]
    running: int
    slots: int
    stale: int
    swapping_to: _containers.RepeatedScalarFieldContainer[str]
    token: int
    types: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., types: _Optional[_Iterable[str]] = ..., slots: _Optional[int] = ..., running: _Optional[int] = ..., connected: bool = ..., draining: bool = ..., benched_types: _Optional[_Iterable[str]] = ..., token: _Optional[int] = ..., stale: _Optional[int] = ..., revisions: _Optional[_Mapping[str, str]] = ..., capacity: _Optional[int] = ..., resources: _Optional[_Iterable[_Union[WorkerStats.Resource, _Mapping]]] = ..., loads: _Optional[int] = ..., load_time: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., swapping_to: _Optional[_Iterable[str]] = ..., capacity_used: _Optional[int] = ...) -> None: ...
