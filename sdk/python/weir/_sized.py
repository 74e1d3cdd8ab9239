"""Resources that have a size, and so are loaded when a job needs them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from ._resource import Resource

R = TypeVar("R")

Size = int | Callable[[str], int]

MAX_SIZE = 1_000_000_000
_MAX_OF_JOB = 8
_MAX_BYTES = 256


class Values(Protocol):
    """An app's cache."""

    def value_of(self, name: str) -> Any: ...


@dataclass(frozen=True)
class Need:
    """One key of a resource, for a task's `resources`. `resource.of(key)` makes one."""

    _cache: Values
    _text: str


class _Sized:
    def __init__(self, cache: Values, name: str, load: Callable[..., Any], size: Size) -> None:
        functools.update_wrapper(self, load, updated=())  # type: ignore[arg-type]
        self._cache, self._name, self._load, self._size = cache, name, load, size
        if not callable(size):
            self._size_of("")

    def _size_of(self, key: str) -> int:
        size = self._size(key) if callable(self._size) else self._size
        if not isinstance(size, int) or not 1 <= size <= MAX_SIZE:
            raise ValueError(
                f"resource {self._name}: size: {size!r} is not a whole number from 1 to {MAX_SIZE}"
            )
        return size


class SizedResource(_Sized, Generic[R]):
    """Call it for its value, in a task that lists it in `resources`."""

    def __call__(self) -> R:
        value: R = self._cache.value_of(self._name)
        return value


class KeyedResource(_Sized, Generic[R]):
    """Call it with a key for that key's value, in a task whose `resources` has `of(key)`."""

    def __call__(self, key: str) -> R:
        value: R = self._cache.value_of(self._name_of(key))
        return value

    def of(self, key: str) -> Need:
        """Names one key for a task's `resources`. This loads nothing."""
        return Need(self._cache, f"{self._name_of(key)}={self._size_of(key)}")

    def _name_of(self, key: str) -> str:
        if not isinstance(key, str) or not key:
            raise TypeError(f"resource {self._name}: a key is text that is not empty, not {key!r}")
        return f"{self._name}:{key}"


Listed = SizedResource[Any] | Need | str


def texts_of(listed: object, cache: Values) -> list[str]:
    """A task's `resources`, each as "NAME[:KEY]=SIZE"."""
    if not isinstance(listed, Iterable) or isinstance(listed, str):
        raise TypeError("resources: takes a list, or a function that returns one")
    texts = [_text_of(each, cache) for each in listed]
    if len(texts) > _MAX_OF_JOB:
        raise ValueError(f"resources: {len(texts)} is over the limit of {_MAX_OF_JOB}")
    for text in texts:
        if (size := len(text.encode())) > _MAX_BYTES:
            raise ValueError(f"resources: {size} bytes is over the limit of {_MAX_BYTES} for one")
    return texts


def _text_of(each: object, cache: Values) -> str:
    if isinstance(each, Need | SizedResource):
        text = each._text if isinstance(each, Need) else f"{each._name}={each._size}"
        if each._cache is not cache:
            raise ValueError(f"resources: {parse(text)[0]} belongs to another app")
        return text
    if isinstance(each, str):
        parse(each)
        return each
    if isinstance(each, KeyedResource):
        raise TypeError(f"resources: {each._name} needs a key, as in {each._name}.of(key)")
    if isinstance(each, Resource):
        raise TypeError(
            "resources: one with no size is always loaded, so give it a size or omit it"
        )
    raise TypeError(f"resources: takes resources, such as [model], not {type(each).__name__}")


@functools.lru_cache(4096)
def parse(text: str) -> tuple[str, int]:
    """Its "NAME[:KEY]" and its size."""
    name, _, size = text.rpartition("=")
    if not (name and size.isdecimal() and 1 <= int(size) <= MAX_SIZE):
        raise ValueError(
            f"resources: {text!r} must be NAME[:KEY]=SIZE, with a size from 1 to {MAX_SIZE}"
        )
    return name, int(size)
