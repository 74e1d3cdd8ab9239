"""Connecting to whichever of the coordinator's addresses answers first."""

import encodings.idna  # noqa: F401  # A child would hang, if forked while a lookup imports it.
import socket
import ssl
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ._errors import Unavailable, WeirError
from ._inbox import Inbox
from ._process import not_inherited, spawn, this_process
from ._tls import Tls

NO_SIGPIPE: int = getattr(socket, "MSG_NOSIGNAL", 0)

_TIMEOUT = 5
_AGAIN_AFTER = 0.1
_SETTINGS_FRAME = 4


@dataclass
class Line:
    """A socket on which a server has begun to speak HTTP/2."""

    socket: socket.socket
    tls: Tls | None
    authority: str
    received: bytes


class Dialer:
    """Tries all addresses at once, as a frozen host takes connections and never answers.

    One that fails is tried again, until one has answered or all have failed.
    """

    def __init__(self, addresses: Sequence[tuple[str, int]]) -> None:
        self.has_choice = len(addresses) > 1
        """Whether there are several replicas, and not just one's IPv4 and IPv6 addresses."""
        self._addresses = addresses
        self._process = this_process()
        self._lock = threading.Lock()
        self._untried = len(addresses)
        self._failure: Exception | None = None
        self._outcome: Inbox[Line | WeirError] = Inbox()
        self._over = False

    def dial(self, context: ssl.SSLContext | None, preface: bytes) -> Line:
        self._context, self._preface = context, preface
        try:
            for host, port in self._addresses:
                spawn(self._look_up, host, port)
            if isinstance(outcome := self._outcome.get(), WeirError):
                raise outcome
            return outcome
        finally:
            with self._lock:
                self._over = True
            for late in self._outcome.take_all():
                if isinstance(late, Line):
                    late.socket.close()

    def abort(self, error: WeirError) -> None:
        self._outcome.put(error)

    def _look_up(self, host: str, port: int) -> None:
        try:
            found = list(dict.fromkeys(socket.getaddrinfo(host, port, 0, socket.SOCK_STREAM)))
        except Exception as error:
            return self._fail(OSError(f"cannot look up {host}: {error}"))
        with self._lock:
            self._untried += len(found) - 1
            self.has_choice |= len(found) > len({family for family, *_ in found})
        for each in found[1:]:
            spawn(self._keep_trying, host, port, each)
        self._keep_trying(host, port, found[0])

    def _keep_trying(self, host: str, port: int, found: Any) -> None:
        has_failed = False
        while not self._over and self._process == this_process():
            try:
                line = self._connect(host, port, found)
            except Exception as error:
                if not has_failed:
                    self._fail(error)
                has_failed = True
                time.sleep(_AGAIN_AFTER)
                continue
            with self._lock:
                return line.socket.close() if self._over else self._outcome.put(line)

    def _fail(self, error: Exception) -> None:
        with self._lock:
            # What a server did says more than that another address has none.
            telling = ssl.SSLError | ConnectionAbortedError | ConnectionResetError | TimeoutError
            if self._failure is None or isinstance(error, telling):
                self._failure = error
            self._untried -= 1
            if not self._untried:
                self._outcome.put(Unavailable(str(self._failure)))

    def _connect(self, host: str, port: int, found: Any) -> Line:
        family, kind, protocol, _, address = found
        sock = not_inherited(socket.socket(family, kind, protocol))
        try:
            sock.settimeout(_TIMEOUT)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sock.connect(address)
            tls = Tls(self._context, host) if self._context else None
            received = b""
            while tls:
                reply, is_done = tls.handshake(received)
                sock.sendall(reply, NO_SIGPIPE)
                if is_done:
                    break
                received = _receive(sock)
            sock.sendall(tls.encrypt(self._preface) if tls else self._preface, NO_SIGPIPE)
            received = tls.decrypt(b"") if tls else b""
            while len(received) < 4:
                received += tls.decrypt(_receive(sock)) if tls else _receive(sock)
            if received[3] != _SETTINGS_FRAME:
                raise ConnectionAbortedError("what listens there does not speak gRPC")
            sock.setblocking(False)
        except BaseException:
            sock.close()
            raise
        return Line(sock, tls, f"[{host}]:{port}" if ":" in host else f"{host}:{port}", received)


def _receive(sock: socket.socket) -> bytes:
    if not (data := sock.recv(1 << 16)):
        raise ConnectionAbortedError("it hung up")
    return data
