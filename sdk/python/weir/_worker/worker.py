import collections
import logging
from dataclasses import dataclass, field

from .._engine import Engine

LOG_FORMAT = "%(asctime)s %(levelname)s %(name)s: %(message)s"


@dataclass
class Worker:
    """What all of a command's supervisors share."""

    app: str
    name: str
    slots: int
    capacity: int
    roots: dict[str, str]
    grace: float
    log_level: str
    hides_key: bool
    drain_until: float | None = None
    kill_now: bool = False
    failed: bool = False
    declared: bool = False
    engines: set[Engine] = field(default_factory=set)
    attempts: collections.Counter[int] = field(default_factory=collections.Counter)

    def fail(self, reason: object) -> None:
        logging.getLogger("weir").error("%s", reason)
        self.failed = True
        self.drain_until = 0
