"""How to call whatever was made a task: a function, a method, a partial or a callable object."""

import contextlib
import functools
import inspect
import re
import sys
import types
import typing
from collections.abc import Awaitable, Callable, Coroutine
from inspect import Parameter
from typing import Any

from ._job import Job

NO_PAYLOAD: Any = ...

_VARIADIC = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD
_JOB_HINT = re.compile(r"(Optional\[)?(weir\.)?Job(\]| \| None)?")
# An annotation may name what is defined further down.
_LAZILY: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    import annotationlib

    _LAZILY["annotation_format"] = annotationlib.Format.FORWARDREF


def _innermost(function: Any) -> Any:
    if isinstance(function, functools.partial):
        return _innermost(function.func)
    return _innermost(function.__wrapped__) if hasattr(function, "__wrapped__") else function


def name_of(function: Any) -> str:
    named = function if hasattr(function, "__name__") else _innermost(function)
    return str(getattr(named, "__name__", type(named).__name__))


def is_async(function: Any) -> bool:
    """One that isn't may still return an awaitable, as a plain decorator of an async one does."""
    if isinstance(function, functools.partial):
        return is_async(function.func)
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def is_generator(function: Any) -> bool:
    inner = _innermost(function)
    tests = inspect.isgeneratorfunction, inspect.isasyncgenfunction
    return any(test(each) for test in tests for each in (inner, type(inner).__call__))


def count_required(function: Any) -> int:
    """How many arguments a call must give it."""
    signatures = [_signature_of(function, follow).parameters.values() for follow in (False, True)]
    parameters = signatures[any(each.kind in _VARIADIC for each in signatures[0])]
    return sum(each.default is each.empty and each.kind not in _VARIADIC for each in parameters)


def wraps_async(function: Any) -> bool:
    return is_async(_innermost(function))


def _signature_of(function: Any, follow_wrapped: bool) -> inspect.Signature:
    try:
        return inspect.signature(function, follow_wrapped=follow_wrapped, **_LAZILY)
    except ValueError:  # It is written in C, or looks so.
        return inspect.signature(lambda *args, **kwargs: None)


def _is_job(parameter: Parameter) -> bool:
    hint = parameter.annotation
    if hint is parameter.empty:
        return parameter.name == "job"
    return bool(_JOB_HINT.fullmatch(hint)) if isinstance(hint, str) else hint in (Job, Job | None)


class Signature:
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self._function = function
        inner, outer = _signature_of(function, True), _signature_of(function, False)
        passes_all = any(each.kind in _VARIADIC for each in outer.parameters.values())
        if not passes_all and len(outer.parameters) != len(inner.parameters):
            inner = outer  # A decorator supplies the others.
        self._returns = inner.return_annotation
        bound = getattr(function, "keywords", ()) if isinstance(function, functools.partial) else ()
        parameters = [each for each in inner.parameters.values() if each.name not in bound]
        self._job = next(filter(_is_job, parameters), None)
        others = [p for p in parameters if p is not self._job and p.kind is not p.VAR_KEYWORD]
        required = [p for p in others if p.default is p.empty and p.kind not in _VARIADIC]
        self.payload = next(iter(required or others), None)
        for each in required[1:]:
            if not (passes_all and outer != inner and each.kind is each.KEYWORD_ONLY):
                raise TypeError(
                    f"task {name}: can't pass {each.name!r}. A task takes one payload, such as a "
                    "dataclass, and optionally `job: weir.Job`"
                )
        self.has_default = self.payload is not None and not required
        self._passed = [each for each in parameters if each is self._job or each is self.payload]
        self._by_position = self._count_positional(name, inner, outer)
        self._takes_only_payload = self._by_position == 1 and not self._job

    def call(self, payload: Any, job: Job) -> Any:
        if self._takes_only_payload and payload is not NO_PAYLOAD:
            return self._function(payload)
        args, kwargs = [], {}
        for position, each in enumerate(self._passed):
            value = job if each is self._job else payload
            if value is NO_PAYLOAD and position + 1 >= self._by_position:
                continue
            if position < self._by_position:
                args.append(each.default if value is NO_PAYLOAD else value)
            else:
                kwargs[each.name] = value
        return self._function(*args, **kwargs)

    def module(self) -> str:
        return getattr(_innermost(self._function), "__module__", None) or ""

    def default(self) -> Any:
        given = self.payload and self.payload.default is not Parameter.empty
        return self.payload.default if self.payload and given else None

    def payload_hint(self) -> Any:
        named = self.payload and self.payload.kind not in _VARIADIC
        return self._resolve(self.payload.annotation) if self.payload and named else Any

    def result_hint(self) -> Any:
        hint = self._resolve(self._returns)
        if typing.get_origin(hint) in (Awaitable, Coroutine):
            return (typing.get_args(hint) or (Any,))[-1]
        return hint

    def _resolve(self, annotation: Any) -> Any:
        """Only this one, as the others may name what is imported for type checkers alone."""
        if annotation is Parameter.empty:
            return Any
        source = _innermost(self._function)
        names = getattr(source, "__globals__", None) or vars(sys.modules[source.__module__])
        holder = types.SimpleNamespace(__annotations__={"hint": annotation})
        return typing.get_type_hints(holder, names, include_extras=True)["hint"]

    def _count_positional(
        self, name: str, inner: inspect.Signature, outer: inspect.Signature
    ) -> int:
        """As a caller would: the payload by position and the job by name, if the function allows."""
        names = [each.name for each in self._passed]
        usual = names.index(self.payload.name) + 1 if self.payload else 0
        for count in usual, len(names), 1, 0:
            with contextlib.suppress(TypeError):
                for signature in outer, inner:
                    signature.bind_partial(*names[:count], **dict.fromkeys(names[count:]))
                if names[:count] == list(inner.parameters)[:count]:
                    return count
        raise TypeError(f"task {name}: can't pass {' and '.join(map(repr, names))}")
