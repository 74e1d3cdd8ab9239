"""Reaching the coordinator."""

import logging
import math
import os
import random
import re
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from google.protobuf.message import Message

from ._errors import Invalid, Unavailable, WeirError
from ._inbox import Inbox
from ._key import hidden_key
from ._process import PerProcess, locked
from ._tls import context_of
from ._transport import Listener, Rpc, Transport

M = TypeVar("M", bound=Message)
T = TypeVar("T")

_ADDRESS = re.compile(r"(?:\[([\w:.%-]+)\]|([\w.-]+))(?::(\d{1,5}))?")
_WARN_AFTER = 1
_CLOSED = "the client is closed"


@dataclass(frozen=True, repr=False)
class Endpoint:
    address: str
    api_key: str
    tls_ca: str
    tls_cert: str
    tls_key: str

    @staticmethod
    def of(**given: str | os.PathLike[str] | None) -> "Endpoint":
        """What is not given comes from WEIR_ADDRESS and its like."""
        values = {
            name: os.fspath(given.get(name) or os.environ.get(f"WEIR_{name.upper()}", "")).strip()
            for name in Endpoint.__annotations__
        }
        values["address"] = values["address"] or "127.0.0.1:7430"
        values["api_key"] = values["api_key"] or hidden_key().strip()
        endpoint = Endpoint(**values)
        endpoint.addresses()
        if not (endpoint.api_key.isascii() and endpoint.api_key.isprintable()):
            raise Invalid("api_key: must be printable ASCII")
        if bool(endpoint.tls_cert) != bool(endpoint.tls_key):
            raise Invalid("tls_cert and tls_key go together")
        return endpoint

    def addresses(self) -> list[tuple[str, int]]:
        addresses = []
        for text in self.address.replace(",", " ").split() or [self.address]:
            if not (found := _ADDRESS.fullmatch(text)) or int(found[3] or 0) > 65535:
                # The rest of a URL may have a key.
                shown = re.sub(r"[^/]*@|\?.*", "", text)
                raise Invalid(f"address: write {shown!r} as HOST:PORT")
            addresses.append((found[1] or found[2], int(found[3] or 443)))
        return addresses

    def tls(self) -> ssl.SSLContext | None:
        uses_tls = self.tls_ca or self.tls_cert
        return context_of(self.tls_ca, self.tls_cert, self.tls_key) if uses_tls else None


def _backoff(failures: int) -> float:
    return random.uniform(0.5, 1) * min(0.05 * 2.0 ** min(failures, 5), 1)


def pause(failures: int) -> None:
    time.sleep(_backoff(failures))


class _Transports:
    """The last takes new calls. Any others are finishing theirs."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.all: list[Transport] = []

    @locked
    def start(self, rpc: Rpc, endpoint: Endpoint, on_connect: Callable[[bool], None]) -> None:
        if not (self.all and self.all[-1].start(rpc)):
            new = Transport(endpoint.addresses(), endpoint.tls, on_connect, rpc)
            self.all = [*(each for each in self.all if not each.has_ended), new]

    def abort(self) -> None:
        for transport in self.all:
            transport.abort(WeirError(_CLOSED))


class Connection:
    """Connects when a call needs it, and again after a break or a fork. Its calls raise WeirError."""

    def __init__(self, endpoint: Endpoint, patience: float = 30) -> None:
        self.endpoint = endpoint
        self.closed = False
        self.reached = False
        self._patience = patience
        self._has_choice = "," in endpoint.address
        self._has_warned = False
        self._transports: PerProcess[_Transports] = PerProcess()

    def close(self) -> None:
        """Ends its calls. It is safe in a signal handler or a finalizer."""
        self.closed = True
        for transports in self._transports.take_all():
            transports.abort()

    def start(
        self,
        method: str,
        listener: Listener,
        request: Message | None = None,
        timeout: float | None = None,
    ) -> Rpc:
        """Never blocks. The listener is called on the connection's thread, and must not block."""

        def explaining(rpc: Rpc, item: bytes | WeirError) -> None:
            listener(rpc, item if isinstance(item, bytes) else self._explain(item, method))

        headers = [("x-api-key", self.endpoint.api_key)] if self.endpoint.api_key else []
        if timeout is not None:
            headers.append(("grpc-timeout", f"{math.ceil(timeout * 1000)}m"))
        data = None if request is None else request.SerializeToString()
        rpc = Rpc(method, headers, explaining, data)
        transports = self._transports.get(_Transports)
        if not self.closed:
            transports.start(rpc, self.endpoint, self._on_connect)
        if self.closed:  # Perhaps only just now.
            transports.abort()
            raise WeirError(_CLOSED)
        return rpc

    def once(self, method: str, request: Message, kind: type[M], timeout: float | None = None) -> M:
        inbox: Inbox[bytes | WeirError] = Inbox()
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        rpc = self.start(method, lambda _, item: inbox.put(item), request, timeout)
        try:
            if not inbox.wait(deadline):
                raise self._explain(Unavailable("it did not answer in time"))
        finally:
            rpc.cancel()
        if isinstance(answer := inbox.get(), WeirError):
            raise answer
        return kind.FromString(answer)

    def call(self, method: str, request: Message, kind: type[M]) -> M:
        """For a call that is safe to repeat while the coordinator restarts."""
        return self.patiently(lambda: self.once(method, request, kind))

    def patiently(self, attempt: Callable[[], T]) -> T:
        began, failures = time.monotonic(), 0
        while True:
            try:
                return attempt()
            except Unavailable as error:
                if not self.has_patience(began, error):
                    raise
            self.pause(failures := failures + 1)

    def has_patience(self, began: float, error: Exception) -> bool:
        """Whether to try again. There may be no coordinator at all, so it soon says what is wrong."""
        waited = time.monotonic() - began
        if _WARN_AFTER <= waited < self._patience and not (self.reached or self._has_warned):
            self._has_warned = True
            logging.getLogger("weir").warning("%s; trying for %g s", error, self._patience)
        return waited < self._patience

    def pause(self, failures: int) -> None:
        time.sleep(self.pause_length(failures))

    def pause_length(self, failures: int) -> float:
        """It is short while another replica may be about to take over."""
        return _backoff(min(failures, 2) if self._has_choice else failures)

    def _on_connect(self, has_choice: bool) -> None:
        self.reached, self._has_choice = True, has_choice

    def _explain(self, error: WeirError, method: str = "") -> WeirError:
        if self.closed:
            return WeirError(_CLOSED)
        if not isinstance(error, Unavailable):
            return error
        if self.reached and method.startswith("Blobs/"):  # It may be the bucket that is down.
            return type(error)(f"cannot move a large value at {self.endpoint.address}: {error}")
        advice = (
            "start one with `weir dev`, or set WEIR_ADDRESS"
            if re.search("refused|cannot look up", str(error))
            else "in a cluster, `weir cluster status` says why; "
            "otherwise check WEIR_ADDRESS, and WEIR_TLS_CA if it uses TLS"
        )
        return Unavailable(
            f"cannot reach the coordinator at {self.endpoint.address}; {advice} ({error})"
        )
