"""The keyword arguments of the API, and how they become messages."""

import difflib
import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, Protocol, TypedDict, TypeVar

from google.protobuf.message import Message

M = TypeVar("M", bound=Message)

Duration = float | str | timedelta
"""Seconds, a timedelta, or text like "500ms", "1h30m", "7d" or "forever"."""

State = Literal[
    "waiting", "scheduled", "queued", "running", "succeeded", "failed", "cancelled", "superseded"
]


class HasId(Protocol):
    @property
    def id(self) -> int: ...


class JobOptions(TypedDict, total=False):
    """Settings for one job. What is left out follows its task."""

    key: str
    """What makes a job a duplicate. The default is a hash of the payload."""
    version: str
    """Skip the job if its key's newest job had this version."""
    priority: int
    """Higher runs first."""
    tenant: str
    """Whose job it is. Within a priority, tenants take turns."""
    pools: Sequence[str]
    """Pools beyond the task's, each like "gpu", "tokens=500" or "host:example.com"."""
    resources: Sequence[str]
    """What its worker must have loaded, beyond the task's, each like "whisper=10" or "lora:acme=1"."""
    delay: Duration
    """Start no sooner than this long from now."""
    at: datetime
    """Start no sooner than this time, which needs a time zone."""
    after: Sequence[HasId | int]
    """Start once these jobs have succeeded."""
    even_if_failed: bool
    """Start once they have finished in any way."""
    expires: Duration
    """Fail unless it starts within this."""
    deadline: Duration
    """Fail unless it has finished within this."""
    timeout: Duration
    """The longest that one attempt may run."""
    max_attempts: int
    sequence: str
    """A tenant's jobs with the same sequence run one at a time, in order of submission."""
    skip_failed: bool
    """Don't be held up by the failed jobs before it in its sequence."""
    cooldown_key: str
    """What the task's cooldown applies to. The default is `key`."""
    fresh: bool
    """Ignore whatever was cached before now, for this job and all its descendants."""
    traceparent: str
    """A W3C trace context. With OpenTelemetry, the default is the current span."""


class Backoff(TypedDict, total=False):
    """The wait before a retry doubles from `initial` (1 s) to `max` (5 min)."""

    initial: Duration
    max: Duration


class Batch(TypedDict, total=False):
    """How jobs go to a task together. `batch=32` is short for `{"max": 32}`."""

    max: int
    """The most jobs, up to 1,000."""
    wait: Duration
    """How long a job may be held back for others to join it."""
    max_weight: Mapping[str, int]
    """By pool, the most that the jobs' weights may come to, as in `{"tokens": 8192}`."""
    across_tenants: bool
    """Let tenants share a batch. `job.tenants` then says whose each payload is."""


class OnFailure(TypedDict, total=False):
    """A job to submit for each failure. With the type "fetch" and a `url`, it is a webhook."""

    type: str
    url: str


class PoolKey(TypedDict, total=False):
    """Where in the payload a claim's key is, as a path like "customer.id". Give one of the two."""

    field: str
    """The key is the string or number there."""
    host_of: str
    """The key is the host of the URL there."""


class TaskOptions(TypedDict, total=False):
    """Settings for a task. The coordinator's config file wins over them."""

    pool_keys: Mapping[str, PoolKey]
    """For pools of the task that are `per_key`, as in `{"customer": {"field": "org.id"}}`."""
    timeout: Duration
    """The longest that one attempt may run. The default is 30 minutes."""
    max_attempts: int
    """How many attempts may fail. The default is 5."""
    max_overloads: int
    """How many attempts may raise Overloaded. The default is 20."""
    backoff: Backoff
    on_duplicate: Literal["join", "replace", "allow"]
    """If the key has an unfinished job: join it (the default), replace it, or run both."""
    cache_for: Duration
    """Answer an equal submission with the last result, for this long."""
    cooldown: Duration
    """Skip submissions for this long after one with the same cooldown key."""
    debounce: Duration
    """Start only once the key has been quiet for this long..."""
    max_delay: Duration
    """...but no later than this after its first submission."""
    expires: Duration
    """Fail a job unless it starts within this."""
    max_queued: int
    """The most unfinished jobs."""
    retention: Duration
    """How long a finished job and its result are kept. The default is a day."""
    failed_retention: Duration
    remember_for: Duration
    """How long a key's version outlives its last job."""
    dedup_by_tenant: bool
    """True, the default, keeps tenants apart. With False, one may get another's job and result."""
    on_failure: OnFailure
    swap_after: Duration
    """How long a worker keeps the task's resources while jobs for others wait. The default is ten
    times their load time, and at least 10 s."""
    load_timeout: Duration
    """The longest that loading the task's resources may take. The default is 10 minutes."""


class Adaptive(TypedDict, total=False):
    min: int


class Breaker(TypedDict, total=False):
    failures: int
    open_for: Duration


class PoolOptions(TypedDict, total=False):
    """Settings for a pool, which needs a limit, a rate or both."""

    limit: int
    """How much may be in use at once, in the whole fleet."""
    rate: str
    """How much may start in a period, like "100/1m"."""
    burst: int
    """How much of the rate may go at once. No job may ask for more."""
    per_key: bool
    """Apply the settings to each key apart, as in "host:example.com"."""
    per_tenant: bool
    """Apply the settings to each tenant apart. A job can't name another key."""
    adaptive: Adaptive
    """Lower the limit while the upstream is overloaded. `{}` turns it on."""
    breaker: Breaker
    """Hold the pool while the upstream is down or asks for a pause. `{}` turns it on."""
    linger: Duration
    """Keep a permit this long after its work is cut short."""


class ScheduleOptions(TypedDict, total=False):
    """When a schedule runs. It needs `cron` or `every`."""

    cron: str
    """Like "30 2 * * *"."""
    zone: str
    """Like "Europe/Rome". The default is UTC."""
    every: Duration
    jitter: Duration
    """Delay each job by a random time of up to this."""
    missed: Literal["skip", "once", "all"]
    """What becomes of runs that were due while it was paused or down. The default is "once"."""


class Filter(TypedDict, total=False):
    """Selects jobs. Each field narrows it."""

    type: str
    state: State
    unfinished: bool
    key: str
    tenant: str
    text: str
    """Found anywhere in the key."""
    sequence: str
    parent: int
    min_id: int
    max_id: int
    since: datetime
    """Submitted at this time or later."""
    until: datetime


_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?)(ms|s|m|h|d)"
_FOREVER = 36500 * 86400.0


def seconds(value: Duration) -> float:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    elif isinstance(value, str):
        text = value.lower()
        if text == "forever":
            return _FOREVER
        if not re.fullmatch(f"({_PART})+", text):
            raise ValueError(f"{value!r} is not a duration like 500ms, 15s, 1h30m, 7d or forever")
        value = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
    if not value >= 0:
        raise ValueError(f"{value} is not a duration; the least is 0")
    return min(value, _FOREVER)


def fill(message: M, options: Mapping[str, Any], known: type | None = None) -> M:
    """Sets the fields that have the options' names. `known` is the TypedDict that allows them."""
    fields = message.DESCRIPTOR.fields_by_name
    names = known.__annotations__ if known else fields
    for name, value in options.items():
        if name not in names:
            close = difflib.get_close_matches(name, list(names), 1)
            hint = f"; did you mean {close[0]!r}?" if close else ""
            raise TypeError(f"there is no option {name!r}{hint}")
        try:
            if value is not None:
                _set(message, fields[name], value)
        except TypeError as error:
            raise TypeError(f"{name}: {error}") from None
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return message


def _set(message: Message, field: Any, value: Any) -> None:
    target = getattr(message, field.name)
    if field.enum_type:
        numbers = {each.name.lower(): each.number for each in field.enum_type.values[1:]}
        if value not in numbers:
            raise ValueError(f"{value!r} is not one of {', '.join(numbers)}")
        setattr(message, field.name, numbers[value])
    elif hasattr(target, "extend"):
        if isinstance(value, str):
            raise TypeError(f"takes a list, such as [{value!r}]")
        target.extend(getattr(each, "id", each) for each in value)
    elif not field.message_type:
        setattr(message, field.name, value)
    elif field.message_type.GetOptions().map_entry:
        if not isinstance(value, Mapping):
            raise TypeError("takes a dict")
        if not field.message_type.fields_by_name["value"].message_type:
            target.update(value)
            return
        for key, each in value.items():
            if not isinstance(each, Mapping) or len(each) != 1:
                choices = ", ".join(target[key].DESCRIPTOR.fields_by_name)
                raise TypeError(f"{key}: takes a dict with one of {choices}")
            fill(target[key], each)
    elif field.message_type.name == "Duration":
        target.FromMicroseconds(round(seconds(value) * 1e6))
    elif field.message_type.name == "Timestamp":
        if not isinstance(value, datetime) or value.tzinfo is None:
            raise TypeError("takes a datetime with a time zone")
        target.FromDatetime(value)
    elif isinstance(value, Mapping):
        target.SetInParent()
        fill(target, value)
    else:
        raise TypeError(f"takes a dict of {', '.join(field.message_type.fields_by_name)}")
