"""What kind of function something is, and what its hints say, through any decorators."""

import functools
import inspect
import sys
import types
import typing
from collections.abc import Awaitable, Coroutine
from inspect import Parameter
from typing import Any

VARIADIC = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD
# An annotation may name what is defined further down.
_LAZILY: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    import annotationlib

    _LAZILY["annotation_format"] = annotationlib.Format.FORWARDREF


def innermost(function: Any) -> Any:
    if isinstance(function, functools.partial):
        return innermost(function.func)
    return innermost(function.__wrapped__) if hasattr(function, "__wrapped__") else function


def name_of(function: Any) -> str:
    named = function if hasattr(function, "__name__") else innermost(function)
    return str(getattr(named, "__name__", type(named).__name__))


def is_async(function: Any) -> bool:
    """One that isn't may still return an awaitable, as a plain decorator of an async one does."""
    if isinstance(function, functools.partial):
        return is_async(function.func)
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def is_generator(function: Any) -> bool:
    inner = innermost(function)
    tests = inspect.isgeneratorfunction, inspect.isasyncgenfunction
    return any(test(each) for test in tests for each in (inner, type(inner).__call__))


def count_required(function: Any) -> int:
    """How many arguments a call must give it."""
    signatures = [signature_of(function, follow).parameters.values() for follow in (False, True)]
    parameters = signatures[any(each.kind in VARIADIC for each in signatures[0])]
    return sum(each.default is each.empty and each.kind not in VARIADIC for each in parameters)


def wraps_async(function: Any) -> bool:
    return is_async(innermost(function))


def signature_of(function: Any, follow_wrapped: bool) -> inspect.Signature:
    try:
        return inspect.signature(function, follow_wrapped=follow_wrapped, **_LAZILY)
    except ValueError:  # It is written in C, or looks so.
        return inspect.signature(lambda *args, **kwargs: None)


def resolve(function: Any, annotation: Any) -> Any:
    """Only this one, as the others may name what is imported for type checkers alone."""
    if annotation is Parameter.empty:
        return Any
    source = innermost(function)
    names = getattr(source, "__globals__", None) or vars(sys.modules[source.__module__])
    holder = types.SimpleNamespace(__annotations__={"hint": annotation})
    return typing.get_type_hints(holder, names, include_extras=True)["hint"]


def result_hint(function: Any, annotation: Any) -> Any:
    """What a call of it comes to, once that has been awaited."""
    hint = resolve(function, annotation)
    if typing.get_origin(hint) in (Awaitable, Coroutine):
        return (typing.get_args(hint) or (Any,))[-1]
    return hint
