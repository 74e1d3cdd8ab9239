"""How to call whatever was made a task: a function, a method, a partial or a callable object."""

import contextlib
import functools
import inspect
import re
from collections.abc import Callable
from inspect import Parameter
from typing import Any

from ._functions import VARIADIC, innermost, resolve, result_hint, signature_of
from ._job import Job

NO_PAYLOAD: Any = ...

_JOB_HINT = re.compile(r"(Optional\[)?(weir\.)?Job(\]| \| None)?")


def _is_job(parameter: Parameter) -> bool:
    hint = parameter.annotation
    if hint is parameter.empty:
        return parameter.name == "job"
    return bool(_JOB_HINT.fullmatch(hint)) if isinstance(hint, str) else hint in (Job, Job | None)


class Signature:
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self._function = function
        inner, outer = signature_of(function, True), signature_of(function, False)
        passes_all = any(each.kind in VARIADIC for each in outer.parameters.values())
        if not passes_all and len(outer.parameters) != len(inner.parameters):
            inner = outer  # A decorator supplies the others.
        self._returns = inner.return_annotation
        bound = getattr(function, "keywords", ()) if isinstance(function, functools.partial) else ()
        parameters = [each for each in inner.parameters.values() if each.name not in bound]
        self._job = next(filter(_is_job, parameters), None)
        others = [p for p in parameters if p is not self._job and p.kind is not p.VAR_KEYWORD]
        required = [p for p in others if p.default is p.empty and p.kind not in VARIADIC]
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
        return getattr(innermost(self._function), "__module__", None) or ""

    def default(self) -> Any:
        given = self.payload and self.payload.default is not Parameter.empty
        return self.payload.default if self.payload and given else None

    def payload_hint(self) -> Any:
        named = self.payload and self.payload.kind not in VARIADIC
        return resolve(self._function, self.payload.annotation) if self.payload and named else Any

    def result_hint(self) -> Any:
        return result_hint(self._function, self._returns)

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
