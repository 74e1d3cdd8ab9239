from google.protobuf import duration_pb2 as _duration_pb2
from weir.v1 import job_pb2 as _job_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Config(_message.Message):
    __slots__ = ["audit_retention", "blobs", "built_in", "each_tenant", "failed_retention", "lease", "max_queued", "max_value", "memory", "min_free_bytes", "pools", "restart_grace", "retention", "schedules", "tenants", "types"]
    class PoolsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: PoolConfig
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[PoolConfig, _Mapping]] = ...) -> None: ...
    class SchedulesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: ScheduleConfig
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[ScheduleConfig, _Mapping]] = ...) -> None: ...
    class TenantsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: TenantConfig
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[TenantConfig, _Mapping]] = ...) -> None: ...
    class TypesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: TypeConfig
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[TypeConfig, _Mapping]] = ...) -> None: ...
    AUDIT_RETENTION_FIELD_NUMBER: _ClassVar[int]
    BLOBS_FIELD_NUMBER: _ClassVar[int]
    BUILT_IN_FIELD_NUMBER: _ClassVar[int]
    EACH_TENANT_FIELD_NUMBER: _ClassVar[int]
    FAILED_RETENTION_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    MAX_QUEUED_FIELD_NUMBER: _ClassVar[int]
    MAX_VALUE_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    MIN_FREE_BYTES_FIELD_NUMBER: _ClassVar[int]
    POOLS_FIELD_NUMBER: _ClassVar[int]
    RESTART_GRACE_FIELD_NUMBER: _ClassVar[int]
    RETENTION_FIELD_NUMBER: _ClassVar[int]
    SCHEDULES_FIELD_NUMBER: _ClassVar[int]
    TENANTS_FIELD_NUMBER: _ClassVar[int]
    TYPES_FIELD_NUMBER: _ClassVar[int]
    audit_retention: _duration_pb2.Duration
    blobs: str
    built_in: _containers.RepeatedScalarFieldContainer[str]
    each_tenant: TenantConfig
    failed_retention: _duration_pb2.Duration
    lease: _duration_pb2.Duration
    max_queued: int
    max_value: int
    memory: int
    min_free_bytes: int
    pools: _containers.MessageMap[str, PoolConfig]
    restart_grace: _duration_pb2.Duration
    retention: _duration_pb2.Duration
    schedules: _containers.MessageMap[str, ScheduleConfig]
    tenants: _containers.MessageMap[str, TenantConfig]
    types: _containers.MessageMap[str, TypeConfig]
    def __init__(self, lease: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., restart_grace: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., retention: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., failed_retention: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max_queued: _Optional[int] = ..., min_free_bytes: _Optional[int] = ..., pools: _Optional[_Mapping[str, PoolConfig]] = ..., types: _Optional[_Mapping[str, TypeConfig]] = ..., schedules: _Optional[_Mapping[str, ScheduleConfig]] = ..., each_tenant: _Optional[_Union[TenantConfig, _Mapping]] = ..., tenants: _Optional[_Mapping[str, TenantConfig]] = ..., audit_retention: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., built_in: _Optional[_Iterable[str]] = ..., memory: _Optional[int] = ..., max_value: _Optional[int] = ..., blobs: _Optional[str] = ...) -> None: ...

class PoolConfig(_message.Message):
    __slots__ = ["adaptive", "breaker", "burst", "limit", "linger", "overrides", "per_key", "per_tenant", "rate"]
    class Adaptive(_message.Message):
        __slots__ = ["min"]
        MIN_FIELD_NUMBER: _ClassVar[int]
        min: int
        def __init__(self, min: _Optional[int] = ...) -> None: ...
    class Breaker(_message.Message):
        __slots__ = ["failures", "open_for"]
        FAILURES_FIELD_NUMBER: _ClassVar[int]
        OPEN_FOR_FIELD_NUMBER: _ClassVar[int]
        failures: int
        open_for: _duration_pb2.Duration
        def __init__(self, failures: _Optional[int] = ..., open_for: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...
    class OverridesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: PoolConfig
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[PoolConfig, _Mapping]] = ...) -> None: ...
    ADAPTIVE_FIELD_NUMBER: _ClassVar[int]
    BREAKER_FIELD_NUMBER: _ClassVar[int]
    BURST_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    LINGER_FIELD_NUMBER: _ClassVar[int]
    OVERRIDES_FIELD_NUMBER: _ClassVar[int]
    PER_KEY_FIELD_NUMBER: _ClassVar[int]
    PER_TENANT_FIELD_NUMBER: _ClassVar[int]
    RATE_FIELD_NUMBER: _ClassVar[int]
    adaptive: PoolConfig.Adaptive
    breaker: PoolConfig.Breaker
    burst: int
    limit: int
    linger: _duration_pb2.Duration
    overrides: _containers.MessageMap[str, PoolConfig]
    per_key: bool
    per_tenant: bool
    rate: str
    def __init__(self, limit: _Optional[int] = ..., per_key: bool = ..., overrides: _Optional[_Mapping[str, PoolConfig]] = ..., rate: _Optional[str] = ..., burst: _Optional[int] = ..., adaptive: _Optional[_Union[PoolConfig.Adaptive, _Mapping]] = ..., breaker: _Optional[_Union[PoolConfig.Breaker, _Mapping]] = ..., linger: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., per_tenant: bool = ...) -> None: ...

class ScheduleConfig(_message.Message):
    __slots__ = ["cron", "every", "jitter", "job", "missed", "zone"]
    class Missed(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ALL: ScheduleConfig.Missed
    CRON_FIELD_NUMBER: _ClassVar[int]
    EVERY_FIELD_NUMBER: _ClassVar[int]
    JITTER_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    MISSED_FIELD_NUMBER: _ClassVar[int]
    MISSED_UNSPECIFIED: ScheduleConfig.Missed
    ONCE: ScheduleConfig.Missed
    SKIP: ScheduleConfig.Missed
    ZONE_FIELD_NUMBER: _ClassVar[int]
    cron: str
    every: _duration_pb2.Duration
    jitter: _duration_pb2.Duration
    job: _job_pb2.JobSpec
    missed: ScheduleConfig.Missed
    zone: str
    def __init__(self, cron: _Optional[str] = ..., zone: _Optional[str] = ..., every: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., jitter: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., missed: _Optional[_Union[ScheduleConfig.Missed, str]] = ..., job: _Optional[_Union[_job_pb2.JobSpec, _Mapping]] = ...) -> None: ...

class TenantConfig(_message.Message):
    __slots__ = ["max_queued", "own_workers", "weight"]
    MAX_QUEUED_FIELD_NUMBER: _ClassVar[int]
    OWN_WORKERS_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    max_queued: int
    own_workers: _containers.RepeatedScalarFieldContainer[str]
    weight: int
    def __init__(self, max_queued: _Optional[int] = ..., weight: _Optional[int] = ..., own_workers: _Optional[_Iterable[str]] = ...) -> None: ...

class TypeConfig(_message.Message):
    __slots__ = ["backoff", "batch", "cache_for", "cooldown", "debounce", "dedup_by_tenant", "expires", "failed_retention", "load_timeout", "max_attempts", "max_delay", "max_overloads", "max_queued", "on_duplicate", "on_failure", "pool_keys", "pools", "remember_for", "resources", "retention", "swap_after", "timeout"]
    class OnDuplicate(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Backoff(_message.Message):
        __slots__ = ["initial", "max"]
        INITIAL_FIELD_NUMBER: _ClassVar[int]
        MAX_FIELD_NUMBER: _ClassVar[int]
        initial: _duration_pb2.Duration
        max: _duration_pb2.Duration
        def __init__(self, initial: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...
    class Batch(_message.Message):
        __slots__ = ["across_tenants", "max", "max_weight", "wait"]
        class MaxWeightEntry(_message.Message):
            __slots__ = ["key", "value"]
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: int
            def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
        ACROSS_TENANTS_FIELD_NUMBER: _ClassVar[int]
        MAX_FIELD_NUMBER: _ClassVar[int]
        MAX_WEIGHT_FIELD_NUMBER: _ClassVar[int]
        WAIT_FIELD_NUMBER: _ClassVar[int]
        across_tenants: bool
        max: int
        max_weight: _containers.ScalarMap[str, int]
        wait: _duration_pb2.Duration
        def __init__(self, max: _Optional[int] = ..., wait: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max_weight: _Optional[_Mapping[str, int]] = ..., across_tenants: bool = ...) -> None: ...
    class OnFailure(_message.Message):
        __slots__ = ["type", "url"]
        TYPE_FIELD_NUMBER: _ClassVar[int]
        URL_FIELD_NUMBER: _ClassVar[int]
        type: str
        url: str
        def __init__(self, type: _Optional[str] = ..., url: _Optional[str] = ...) -> None: ...
    class PoolKey(_message.Message):
        __slots__ = ["field", "host_of"]
        FIELD_FIELD_NUMBER: _ClassVar[int]
        HOST_OF_FIELD_NUMBER: _ClassVar[int]
        field: str
        host_of: str
        def __init__(self, field: _Optional[str] = ..., host_of: _Optional[str] = ...) -> None: ...
    class PoolKeysEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: TypeConfig.PoolKey
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[TypeConfig.PoolKey, _Mapping]] = ...) -> None: ...
    ALLOW: TypeConfig.OnDuplicate
    BACKOFF_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    CACHE_FOR_FIELD_NUMBER: _ClassVar[int]
    COOLDOWN_FIELD_NUMBER: _ClassVar[int]
    DEBOUNCE_FIELD_NUMBER: _ClassVar[int]
    DEDUP_BY_TENANT_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_FIELD_NUMBER: _ClassVar[int]
    FAILED_RETENTION_FIELD_NUMBER: _ClassVar[int]
    JOIN: TypeConfig.OnDuplicate
    LOAD_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    MAX_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    MAX_DELAY_FIELD_NUMBER: _ClassVar[int]
    MAX_OVERLOADS_FIELD_NUMBER: _ClassVar[int]
    MAX_QUEUED_FIELD_NUMBER: _ClassVar[int]
    ON_DUPLICATE_FIELD_NUMBER: _ClassVar[int]
    ON_DUPLICATE_UNSPECIFIED: TypeConfig.OnDuplicate
    ON_FAILURE_FIELD_NUMBER: _ClassVar[int]
    POOLS_FIELD_NUMBER: _ClassVar[int]
    POOL_KEYS_FIELD_NUMBER: _ClassVar[int]
    REMEMBER_FOR_FIELD_NUMBER: _ClassVar[int]
    REPLACE: TypeConfig.OnDuplicate
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    RETENTION_FIELD_NUMBER: _ClassVar[int]
    SWAP_AFTER_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    backoff: TypeConfig.Backoff
    batch: TypeConfig.Batch
    cache_for: _duration_pb2.Duration
    cooldown: _duration_pb2.Duration
    debounce: _duration_pb2.Duration
    dedup_by_tenant: bool
    expires: _duration_pb2.Duration
    failed_retention: _duration_pb2.Duration
    load_timeout: _duration_pb2.Duration
    max_attempts: int
    max_delay: _duration_pb2.Duration
    max_overloads: int
    max_queued: int
    on_duplicate: TypeConfig.OnDuplicate
    on_failure: TypeConfig.OnFailure
    pool_keys: _containers.MessageMap[str, TypeConfig.PoolKey]
    pools: _containers.RepeatedScalarFieldContainer[str]
    remember_for: _duration_pb2.Duration
    resources: _containers.RepeatedScalarFieldContainer[str]
    retention: _duration_pb2.Duration
    swap_after: _duration_pb2.Duration
    timeout: _duration_pb2.Duration
    def __init__(self, pools: _Optional[_Iterable[str]] = ..., pool_keys: _Optional[_Mapping[str, TypeConfig.PoolKey]] = ..., on_duplicate: _Optional[_Union[TypeConfig.OnDuplicate, str]] = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max_attempts: _Optional[int] = ..., max_overloads: _Optional[int] = ..., backoff: _Optional[_Union[TypeConfig.Backoff, _Mapping]] = ..., expires: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max_queued: _Optional[int] = ..., retention: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., failed_retention: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., remember_for: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., cache_for: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., cooldown: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., debounce: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max_delay: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., batch: _Optional[_Union[TypeConfig.Batch, _Mapping]] = ..., dedup_by_tenant: bool = ..., on_failure: _Optional[_Union[TypeConfig.OnFailure, _Mapping]] = ..., resources: _Optional[_Iterable[str]] = ..., swap_after: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., load_timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...
