"""The claims that a task computes from a payload."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

_MAX_BYTES = 64 << 10  # More than any job may have, and little enough for an ack.


def compute(pools: Callable[[Any], Sequence[str]], payload: Any) -> list[str]:
    answer = pools(payload)
    claims = list(answer) if isinstance(answer, Iterable) and not isinstance(answer, str) else None
    if claims is None or not all(isinstance(each, str) for each in claims):
        raise TypeError('pools: the function must return a list of text, such as ["gpu"]')
    if (size := len("".join(claims).encode())) > _MAX_BYTES:
        raise ValueError(f"pools: {size} bytes is over the limit of {_MAX_BYTES}")
    return claims


def missing(wanted: Iterable[str], held: Iterable[str]) -> list[str]:
    """Those that are not held, or held with a lower weight."""
    weights = dict(map(_parse, held))
    return [each for each in wanted if weights.get((claim := _parse(each))[0], 0) < claim[1]]


def weight_of(pool: str, claims: Iterable[str]) -> int:
    weights = dict(map(_parse, claims))
    return sum(weight for name, weight in weights.items() if name.partition(":")[0] == pool)


def _parse(claim: str) -> tuple[str, int]:
    """A bad weight matches nothing, and so reaches the coordinator, which says what is wrong."""
    name, equals, weight = claim.rpartition("=")
    return (name, int(weight)) if equals and weight.isdecimal() and int(weight) else (claim, 1)
