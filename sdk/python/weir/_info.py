"""What the coordinator says of jobs and schedules."""

from dataclasses import dataclass
from datetime import datetime, timezone
from typing import cast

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
    )


def schedule_info_of(schedule: Schedule) -> ScheduleInfo:
    ticks = [time_of(each) for each in schedule.next]
    return ScheduleInfo(
        schedule.name, schedule.config.job.type, schedule.paused, ticks, schedule.error
    )
