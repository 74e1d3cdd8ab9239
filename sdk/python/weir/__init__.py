"""Tasks, pipelines and fleet-wide limits, on a Weir coordinator.

    app = weir.App()
    app.pool("gpu", limit=1)

    @app.task(pools=["gpu"])
    def caption(path: str) -> str: ...

    caption.submit("cat.png").result()

`weir-worker MODULE:app` runs the tasks.
"""

from ._app import App, Task
from ._async_client import AsyncClient, AsyncHandle
from ._client import Client, Handle
from ._errors import (
    Invalid,
    InvalidSignal,
    JobFailed,
    NoRoom,
    NotAllowed,
    NotFound,
    Overloaded,
    PermitLost,
    Reject,
    SignalTimeout,
    SomeRefused,
    Stopped,
    Unavailable,
    WeirError,
)
from ._files import File
from ._info import Deletion, Failure, JobInfo, Progress, ScheduleInfo
from ._job import Job
from ._options import Batch, Duration, Filter, JobOptions, PoolOptions, ScheduleOptions, TaskOptions
from ._permit import Permit, permit
from ._spec import Call, call
from ._stream import AsyncStream, Restart, Stream

__all__ = [
    "App",
    "AsyncClient",
    "AsyncHandle",
    "AsyncStream",
    "Batch",
    "Call",
    "Client",
    "Deletion",
    "Duration",
    "Failure",
    "File",
    "Filter",
    "Handle",
    "Invalid",
    "InvalidSignal",
    "Job",
    "JobFailed",
    "JobInfo",
    "JobOptions",
    "NoRoom",
    "NotAllowed",
    "NotFound",
    "Overloaded",
    "Permit",
    "PermitLost",
    "PoolOptions",
    "Progress",
    "Reject",
    "Restart",
    "ScheduleInfo",
    "ScheduleOptions",
    "SignalTimeout",
    "SomeRefused",
    "Stopped",
    "Stream",
    "Task",
    "TaskOptions",
    "Unavailable",
    "WeirError",
    "call",
    "permit",
]

# So that tracebacks say weir.Reject.
for _name in __all__:
    if isinstance(_class := globals()[_name], type) and issubclass(_class, BaseException):
        _class.__module__ = __name__
