"""What the client raises, and what a handler raises to choose how its attempt ends."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any


class WeirError(Exception):
    """Anything that goes wrong in a call to Weir."""


class Invalid(WeirError):
    """The request is wrong, and sending it again won't help."""


class TooLarge(Invalid):
    """A value is over the coordinator's `max_value`."""


class NotFound(WeirError):
    """There is no such job, pool or schedule. A finished job is gone after its retention."""


class NotAllowed(WeirError):
    """The API key is missing or unknown, or may not do this."""


class NoRoom(WeirError):
    """A queue or the coordinator's disk is full. It is worth trying again later."""


class Unavailable(WeirError):
    """The coordinator can't be reached, so the outcome is unknown."""


class StreamEnded(Unavailable):
    """With OK, which only a transfer's should."""


class PermitLost(WeirError):
    """The permit was taken back, or its lease ended, while the block was running."""


class JobFailed(WeirError):
    """A job has ended without a result.

    `state` is "failed" or "cancelled". `error` is that of its last attempt, such as a traceback.
    """

    def __init__(self, id: int, state: str, error: str) -> None:
        super().__init__(id, state, error)
        self.id, self.state, self.error = id, state, error

    def __str__(self) -> str:
        job = f"job {self.id}" if self.id else "a refused job"
        ending = "was cancelled" if self.state == "cancelled" else self.state
        return f"{job} {ending}" + (f": {self.error}" if self.error else "")


class SignalTimeout(WeirError, TimeoutError):
    """No signal called `name` came in time. If one comes later, it is kept for the next wait."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name

    def __str__(self) -> str:
        return f"the signal {self.name!r} did not come in time"


class InvalidSignal(WeirError):
    """A signal's value does not fit the type that its wait asked for. `data` is what was sent."""

    def __init__(self, name: str, data: bytes, why: str) -> None:
        super().__init__(name, data, why)
        self.name, self.data = name, data

    def __str__(self) -> str:
        return (
            f"the signal {self.name!r} does not fit its type: {self.args[2]}. "
            "If this fails the job, a retry waits for a new signal"
        )


class SomeRefused(WeirError):
    """Some of many jobs were refused, and the others are in.

    `answers` has a handle or an error for each job, in order.
    """

    def __init__(self, answers: Sequence[Any]) -> None:
        super().__init__(answers)
        self.answers = list(answers)

    def __str__(self) -> str:
        errors = [(at, each) for at, each in enumerate(self.answers) if isinstance(each, Exception)]
        position, first = errors[0]
        return f"{len(errors)} of {len(self.answers)} jobs were refused; at {position}: {first}"


class Reject(Exception):
    """Raise it if the job itself is wrong. It then fails with no retry."""


class Overloaded(Exception):
    """Raise it if the upstream is too busy. The job is retried later, and its pool is told.

    `retry_after` is how long the upstream asked callers to stay away. `pool` is the one to blame,
    if not the task's last.
    """

    def __init__(
        self, message: str = "", *, retry_after: float | str | timedelta = 0, pool: str = ""
    ) -> None:
        super().__init__(message or "the upstream is overloaded")
        self.retry_after, self.pool = retry_after, pool


class Stopped(BaseException):
    """Ends a handler whose job is cancelled, out of time, or about to wait. Let it pass."""


_BY_CODE: dict[int, type[WeirError]] = {
    1: Unavailable,  # A coordinator that is stopping cancels calls.
    3: Invalid,
    4: Unavailable,
    5: NotFound,
    7: NotAllowed,
    8: NoRoom,
    9: Invalid,
    11: TooLarge,
    14: Unavailable,
    16: NotAllowed,
}


def error_for(code: int, message: str) -> WeirError:
    """`code` is a gRPC status code."""
    return _BY_CODE.get(code, WeirError)(message)
