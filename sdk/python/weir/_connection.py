"""Reaching the coordinator."""

import contextlib
import os
import queue
import random
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import grpc
from google.protobuf.message import Message

from ._errors import Invalid, TooOld, Unavailable, WeirError, error_for
from .v1.job_pb2 import Feature
from .v1.jobs_pb2 import GetFeaturesRequest, GetFeaturesResponse

M = TypeVar("M", bound=Message)
T = TypeVar("T")

_CHANNEL_OPTIONS: list[tuple[str, object]] = [
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.max_receive_message_length", 64 << 20),
]
# With several replicas to choose from, a silent one is given up within 2 seconds.
_LIST_OPTIONS = {
    "grpc.lb_policy_name": "round_robin",
    "grpc.min_reconnect_backoff_ms": 1000,
    "grpc.max_reconnect_backoff_ms": 200,
    "grpc.keepalive_time_ms": 500,
    "grpc.keepalive_timeout_ms": 900,
    "grpc.http2.ping_timeout_ms": 900,
}
# A coordinator that has never answered is more likely not there than restarting.
_FIRST_PATIENCE = 1.5
_MERGED_BYTES = 200_000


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
        if "://" in values["address"]:
            raise Invalid(f"address: write {values['address']!r} as HOST:PORT")
        if not (values["api_key"].isascii() and values["api_key"].isprintable()):
            raise Invalid("api_key: must be printable ASCII")
        if bool(values["tls_cert"]) != bool(values["tls_key"]):
            raise Invalid("tls_cert and tls_key go together")
        return Endpoint(**values | {"address": values["address"] or "127.0.0.1:7430"})

    def channel(self) -> grpc.Channel:
        target, options = self.address, _CHANNEL_OPTIONS
        if "," in target and not target.startswith("ipv"):
            addresses = target.replace(",", " ").split()
            named = {"grpc.ssl_target_name_override": addresses[0].rpartition(":")[0]}
            target = _target_of(addresses)
            options = list((dict(options) | _LIST_OPTIONS | named).items())
        if not (self.tls_ca or self.tls_cert):
            return grpc.insecure_channel(target, options)
        paths = self.tls_ca, self.tls_key, self.tls_cert
        try:
            ca, key, cert = (Path(path).read_bytes() if path else None for path in paths)
        except OSError as error:
            raise Invalid(f"cannot read a TLS file: {error}") from None
        credentials = grpc.ssl_channel_credentials(ca, key, cert)
        return grpc.secure_channel(target, credentials, options)


def _target_of(addresses: list[str]) -> str:
    """gRPC's lists take no names, and one family of addresses."""
    for family, scheme, form in (
        (socket.AF_INET, "ipv4", "{}:{}"),
        (socket.AF_INET6, "ipv6", "[{}]:{}"),
    ):
        found = []
        for host, _, port in (address.rpartition(":") for address in addresses):
            with contextlib.suppress(OSError):  # That replica may have gone.
                found.append(form.format(*socket.getaddrinfo(host.strip("[]"), port, family)[0][4]))
        if found:
            return f"{scheme}:{','.join(found)}"
    return addresses[0]


def pause(failures: int) -> None:
    time.sleep(random.uniform(0.5, 1) * min(0.05 * 2 ** min(failures, 5), 1))


class Connection:
    """One channel. Its calls block, and raise WeirError."""

    def __init__(self, endpoint: Endpoint, patience: float = 30) -> None:
        self.endpoint = endpoint
        self.channel = endpoint.channel()
        self.metadata = (("x-api-key", endpoint.api_key),) if endpoint.api_key else ()
        self.closed = False
        self._patience = patience
        self._features: list[int] | None = None
        self.reached = False

    def close(self) -> None:
        self.closed = True
        self.channel.close()

    def explain(self, error: Any, what: str = "this") -> WeirError:
        """Takes a grpc.RpcError."""
        address = self.endpoint.address
        plain = error_for(error.code().value[0], error.details() or error.code().name)
        if self.closed:
            return WeirError("the client is closed")
        if isinstance(plain, TooOld):
            return TooOld(f"the coordinator at {address} is too old for {what}; upgrade it")
        if not isinstance(plain, Unavailable):
            return plain
        self._features = None  # It may come back as another release.
        return Unavailable(
            f"cannot reach the coordinator at {address}; start one with `weir dev`, or set "
            f"WEIR_ADDRESS, and WEIR_TLS_CA if it uses TLS ({plain})"
        )

    def start(self, method: str, request: Message, timeout: float | None = None) -> Any:
        """Returns a grpc.Future of the response's bytes."""
        return self._unary(method).future(request.SerializeToString(), timeout, self.metadata)

    def once(self, method: str, request: Message, kind: type[M], timeout: float | None = None) -> M:
        try:
            data = self._unary(method)(request.SerializeToString(), timeout, self.metadata)
        except grpc.RpcError as error:
            raise self.explain(error, method) from None
        self.reached = True
        return kind.FromString(data)

    def call(self, method: str, request: Message, kind: type[M]) -> M:
        """For a call that is safe to repeat while the coordinator restarts."""
        return self.patiently(lambda: self.once(method, request, kind))

    def pages(self, method: str, request: Any, kind: type[M]) -> Iterator[M]:
        while True:
            page: Any = self.call(method, request, kind)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def patience(self) -> float:
        return self._patience if self.reached else min(self._patience, _FIRST_PATIENCE)

    def patiently(self, attempt: Callable[[], T]) -> T:
        began, failures = time.monotonic(), 0
        while True:
            try:
                return attempt()
            except Unavailable:
                if time.monotonic() - began >= self.patience():
                    raise
            pause(failures := failures + 1)

    def features(self) -> list[int]:
        """Makes one attempt, unless they are known."""
        if (features := self._features) is None:
            try:
                response = self.once("Jobs/GetFeatures", GetFeaturesRequest(), GetFeaturesResponse)
                features = list(response.features)
            except TooOld:
                self.reached, features = True, []
            self._features = features
        return features

    def knows(self, feature: Feature) -> bool:
        """Makes no call."""
        return feature in (self._features or ())

    def has(self, feature: Feature) -> bool:
        return feature in self.patiently(self.features)

    def require(self, feature: Feature, what: str) -> None:
        """An older coordinator would drop the fields that it doesn't know."""
        if not self.has(feature):
            address = self.endpoint.address
            raise TooOld(f"the coordinator at {address} is too old for {what}; upgrade it")

    def _unary(self, method: str) -> Any:
        if self.closed:
            raise WeirError("the client is closed")
        return self.channel.unary_unary(f"/weir.v1.{method}")


def merged(outbox: "queue.SimpleQueue[bytes | None]") -> Iterable[bytes]:
    """Yields what is put into `outbox` until None is. Messages that are joined read as one."""
    while (data := outbox.get()) is not None:
        parts, size = [data], len(data)
        while size < _MERGED_BYTES and not outbox.empty() and (data := outbox.get()) is not None:
            parts.append(data)
            size += len(data)
        yield b"".join(parts)
        if data is None:
            return


class Stream(Generic[M]):
    """A call with messages both ways. Sending never blocks."""

    def __init__(
        self, connection: Connection, method: str, kind: type[M], merge: bool = False
    ) -> None:
        if connection.closed:
            raise WeirError("the client is closed")
        self._connection, self._kind = connection, kind
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        requests = merged(self._outbox) if merge else iter(self._outbox.get, None)
        start: Any = connection.channel.stream_stream(f"/weir.v1.{method}")
        self._call = start(requests, metadata=connection.metadata)

    def send(self, message: Message) -> None:
        self._outbox.put(message.SerializeToString())

    def receive(self) -> M:
        try:
            return self._kind.FromString(next(self._call))
        except grpc.RpcError as error:
            self.close()
            raise self._connection.explain(error) from None
        except StopIteration:
            self.close()
            raise Unavailable("the coordinator has ended the stream") from None

    def close(self) -> None:
        self._call.cancel()
        self._outbox.put(None)
