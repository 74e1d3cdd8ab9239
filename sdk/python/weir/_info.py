"""What the coordinator says of jobs and schedules."""

from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any, cast

from google.protobuf.timestamp_pb2 import Timestamp

from ._options import State
from .v1.admin_pb2 import Schedule
from .v1.job_pb2 import Job


@dataclass(frozen=True)
class Progress:
    """What a job last gave to `job.progress`. `total` is 0 if it is not known."""

    done: int
    total: int
    message: str


@dataclass(frozen=True)
class JobInfo:
    """A job at one moment."""

    id: int
    type: str
    state: State
    key: str
    tenant: str
    attempts: int
    progress: Progress | None
    error: str
    """That of the last attempt which did not succeed."""
    submitted_at: datetime
    finished_at: datetime | None
    revision: str = ""
    """That of the worker which finished it."""
    payload: Any = field(default=None, repr=False)
    """From `handle.info(payload=True)`: what its JSON has, or bytes."""
    awaited_signal: str = ""
    """The name of the signal that it is waiting for."""
    sequence: str = ""
    behind: int | None = None
    """While it waits for its turn in its sequence: the job whose turn it is."""
    blocks_sequence: bool = False
    """It has failed, and holds up its sequence."""


@dataclass(frozen=True)
class Deletion:
    """What a delete has removed."""

    jobs: int
    """Those that matched. Their descendants are not counted."""
    keys: int
    """The versions, memos and cooldowns that had outlived their jobs."""
    remains: list[str]
    """After a purge: a sentence for each place that may still hold something of them."""


@dataclass(frozen=True)
class Failure:
    """A job that has failed. It is the payload of the task that its `on_failure` names."""

    job_id: int
    type: str
    failed_at: datetime
    key: str = ""
    tenant: str = ""
    attempts: int = 0
    ending: str = ""
    """How its last attempt ended, such as "FAILED" or "TIMED_OUT"."""
    error: str = ""
    text: str = ""
    """All this in a sentence."""
    subject: str = ""
    """What it is about, such as a file's path."""
    root_id: int = 0
    """For a child: the job at the top of its pipeline."""
    root_subject: str = ""
    """What that is about, such as the document."""


@dataclass(frozen=True)
class ScheduleInfo:
    """A schedule at one moment."""

    name: str
    type: str
    paused: bool
    next: list[datetime]
    """Its next three runs."""
    error: str
    """Why its job is being refused, if it is."""


def time_of(stamp: Timestamp) -> datetime:
    return stamp.ToDatetime().replace(tzinfo=timezone.utc)


def state_name(state: int) -> State:
    return cast(
        State, Job.DESCRIPTOR.enum_types_by_name["State"].values_by_number[state].name.lower()
    )


def info_of(job: Job) -> JobInfo:
    progress = Progress(job.progress.done, job.progress.total, job.progress.message)
    return JobInfo(
        id=job.id,
        type=job.spec.type,
        state=state_name(job.state),
        key=job.spec.key,
        tenant=job.spec.tenant,
        attempts=job.attempts,
        progress=progress if job.HasField("progress") else None,
        error=job.errors[-1].error if job.errors else "",
        submitted_at=time_of(job.submitted_at),
        finished_at=time_of(job.finished_at) if job.HasField("finished_at") else None,
        revision=job.revision,
        awaited_signal=job.awaited_signal,
        sequence=job.spec.sequence,
        behind=job.behind or None,
        blocks_sequence=job.blocks_sequence,
    )


def schedule_info_of(schedule: Schedule) -> ScheduleInfo:
    ticks = [time_of(each) for each in schedule.next]
    return ScheduleInfo(
        schedule.name, schedule.config.job.type, schedule.paused, ticks, schedule.error
    )
