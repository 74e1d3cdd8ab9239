"""Running jobs' logs and progress, on their way to the coordinator."""

import logging
import threading

from .._job import current_job
from .._sendable import append_log
from ..v1.job_pb2 import JobLog, Progress
from ..v1.workers_pb2 import Report


class Reports(logging.Handler):
    """As a handler of the root logger, it takes what is logged inside a job."""

    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(levelname)s %(message)s"))
        self._guard = threading.Lock()
        self._unsent: dict[int, JobLog] = {}

    def emit(self, record: logging.LogRecord) -> None:
        try:
            if (job := current_job.get(None)) and not job._is_mixed:
                self.add(job.fence, self.format(record) + "\n")
        except Exception:
            self.handleError(record)

    def add(self, token: int, text: str, progress: Progress | None = None) -> None:
        with self._guard:
            more = JobLog(text=text.encode(errors="backslashreplace").decode(), progress=progress)
            append_log(self._unsent.setdefault(token, JobLog()), more)

    def take_all(self) -> list[Report]:
        with self._guard:
            unsent, self._unsent = self._unsent, {}
        return [Report(token=token, log=log) for token, log in unsent.items()]
