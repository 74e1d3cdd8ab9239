"""gRPC on one HTTP/2 connection.

Callers write to the socket themselves while it has room. One thread connects, reads, writes the rest,
and tells the calls' listeners, with no lock held.
"""

import contextlib
import logging
import select
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any
from urllib.parse import unquote

from google.protobuf.message import DecodeError
from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import H2Error
from h2.settings import SettingCodes, Settings

from ._dial import NO_SIGPIPE, Dialer, Line
from ._errors import NotAllowed, StreamEnded, Unavailable, WeirError, error_for
from ._process import locked, not_inherited, spawn, this_process, when_dropped

# Its debug log has every header, and so the API key.
logging.getLogger("hpack").setLevel(logging.INFO)

Listener = Callable[["Rpc", bytes | WeirError], None]
_News = list[tuple["Rpc", bytes | WeirError]]

_UNIMPLEMENTED = 12
_WINDOW = 1 << 30
_CHUNK = 1 << 16
# After so many seconds of silence it pings, and after so many more it gives up. A ping waits behind
# all that was sent before it, so one also goes after so many bytes: on a slow link, answers then keep
# coming while the data arrives. With replicas to choose from, a silent one is left within 2 seconds.
_PINGS = 10.0, 10.0, 1 << 17
_PINGS_WITH_CHOICE = 0.5, 0.9, 1 << 15
_BY_HTTP_STATUS = dict.fromkeys((b"401", b"403"), NotAllowed) | dict.fromkeys(
    (b"429", b"502", b"503", b"504"), Unavailable
)


class Rpc:
    """One call. Its listener is told each message, and then an error, which may be StreamEnded.

    With a `request` it is unary, and its listener is told just one thing.
    """

    def __init__(
        self,
        method: str,
        headers: list[tuple[str, str]],
        listener: Listener,
        request: bytes | None = None,
    ) -> None:
        self.method, self.headers, self.listener = method, headers, listener
        self.is_unary = request is not None
        self.is_closing = self.is_unary  # No more will be added to its outbox.
        self.on_room: Callable[[], None] | None = None  # Told when a message leaves the outbox.
        self.transport: Transport
        self.id = 0  # Until it is opened.
        self.moved_at = 0.0  # When its bytes were last known to arrive, at either end.
        self.outbox = deque([] if request is None else [request])
        self.unsent = memoryview(b"")  # Of the message that is on its way.
        self._received = bytearray()
        self._response: bytes | None = None

    def send(self, message: bytes, is_last: bool = False) -> None:
        if not self.transport.is_inherited:
            self.transport.send(self, message, is_last)

    def cancel(self) -> None:
        """Its listener may still be told what has already been read."""
        if not self.transport.is_inherited:
            self.transport.cancel(self)

    def next_message(self) -> None:
        message = self.outbox.popleft()
        self.unsent = memoryview(len(message).to_bytes(5, "big") + message)
        if self.on_room:
            self.on_room()

    def messages_in(self, data: bytes) -> Iterable[bytes]:
        received = self._received
        received += data
        while len(received) >= (end := 5 + int.from_bytes(received[1:5], "big")):
            message = bytes(memoryview(received)[5:end])
            del received[:end]
            if self.is_unary:
                self._response = message
            else:
                yield message

    def ending(self, trailers: dict[bytes, bytes]) -> bytes | WeirError:
        status = trailers.get(b"grpc-status", b"")
        if not status.isdigit():
            http = trailers.get(b":status", b"200")
            kind = Unavailable if http == b"200" else _BY_HTTP_STATUS.get(http, WeirError)
            return kind(f"{self.method} was answered with HTTP {http.decode()}, and not with gRPC")
        if code := int(status):
            message = unquote(trailers.get(b"grpc-message", b"").decode(errors="replace"))
            if code == _UNIMPLEMENTED and not message:
                message = f"the coordinator has no {self.method}, so it may need an upgrade"
            return error_for(code, message or f"{self.method} failed with gRPC status {code}")
        return StreamEnded("it has ended the stream") if self._response is None else self._response


class _Http2(H2Connection):
    def __init__(self) -> None:
        super().__init__(
            H2Configuration(validate_outbound_headers=False, normalize_outbound_headers=False)
        )
        settings = {
            SettingCodes.ENABLE_PUSH: 0,
            SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW,
            SettingCodes.MAX_FRAME_SIZE: _CHUNK,
        }
        self.local_settings = Settings(initial_values=settings)
        self.max_inbound_frame_size = _CHUNK
        self.initiate_connection()
        self.increment_flow_control_window(_WINDOW)

    def _receive_goaway_frame(self, frame: Any) -> Any:
        """h2 would refuse all further frames, though the calls that have begun may finish."""
        event = events.ConnectionTerminated()
        event.last_stream_id = frame.last_stream_id
        return [], [event]


class Transport:
    """No method blocks."""

    def __init__(
        self,
        addresses: Sequence[tuple[str, int]],
        tls: Callable[[], ssl.SSLContext | None],
        on_connect: Callable[[bool], None],
        first: Rpc,
    ) -> None:
        """`on_connect` is told whether there were replicas to choose from."""
        self._process = this_process()
        self._dialer = Dialer(addresses)
        self._lock = threading.RLock()
        self._http2 = _Http2()
        self._line: Line | None = None
        self._open: dict[int, Rpc] = {}
        self._rpcs: set[Rpc] = set()
        self._writing: dict[Rpc, None] = {}  # In the order of their turns.
        self._unwritten = memoryview(b"")
        self._since_ping = 0
        self._going_away = False
        self._error: WeirError | None = None
        self._bell, self._ringer = map(not_inherited, socket.socketpair())
        for sock in self._bell, self._ringer:
            sock.setblocking(False)
            when_dropped(self, sock.close)  # Not sooner, as `abort` takes no lock.
        self.start(first)
        try:
            spawn(self._run, tls, on_connect)
        except BaseException:
            self.abort(Unavailable("a caller was interrupted"))
            raise

    @property
    def has_ended(self) -> bool:
        return self._error is not None

    @property
    def is_inherited(self) -> bool:
        """In a forked child its calls send nothing, and no listener is told anything."""
        return self._process != this_process()

    @locked
    def start(self, rpc: Rpc) -> bool:
        """Returns False if it takes no more calls."""
        if self._error or self._going_away:
            return False
        rpc.transport = self
        self._rpcs.add(rpc)
        self._writing[rpc] = None
        self._write_now()
        return True

    @locked
    def send(self, rpc: Rpc, message: bytes, is_last: bool) -> None:
        if rpc in self._rpcs:
            rpc.outbox.append(message)
            rpc.is_closing = is_last
            self._writing[rpc] = None
            self._write_now()

    @locked
    def cancel(self, rpc: Rpc) -> None:
        if rpc in self._rpcs:
            self._write_now(ending=rpc)

    def abort(self, error: WeirError) -> None:
        """Ends all calls. It is safe in a signal handler or a finalizer."""
        if not self.is_inherited:
            self._error = self._error or error
            self._dialer.abort(error)
            self._wake()

    def _wake(self) -> None:
        with contextlib.suppress(OSError):
            self._ringer.send(b"!")

    def _write_now(self, ending: Rpc | None = None) -> None:
        try:
            if ending:
                self._forget(ending)
            if self._line and not self._unwritten:
                self._write(self._line)
                if self._unwritten:
                    self._wake()
        except BaseException as error:
            # Part of a frame may have been lost, so the connection can't go on.
            is_broken = isinstance(error, OSError) and error.errno or isinstance(error, H2Error)
            self.abort(Unavailable(str(error) if is_broken else "a caller was interrupted"))
            if not is_broken:
                raise

    def _write(self, line: Line) -> None:
        while not self._error:
            if not self._unwritten:
                self._make_frames(line)
                if not (data := self._http2.data_to_send()):
                    return
                self._unwritten = memoryview(line.tls.encrypt(data) if line.tls else data)
            try:
                self._unwritten = self._unwritten[line.socket.send(self._unwritten, NO_SIGPIPE) :]
            except BlockingIOError:
                return

    def _make_frames(self, line: Line) -> None:
        """Of about one chunk, so that a large message holds up no other call."""
        http2, room = self._http2, _CHUNK
        for rpc in list(self._writing):
            if not rpc.id and not self._begin(rpc, line):
                continue
            while room > 0 and (rpc.unsent or rpc.outbox):
                window = http2.local_flow_control_window(rpc.id)
                if (size := min(window, room, http2.max_outbound_frame_size, self._pings[2])) <= 0:
                    break
                if not rpc.unsent:
                    rpc.next_message()
                data, rpc.unsent = bytes(rpc.unsent[:size]), rpc.unsent[size:]
                is_end = rpc.is_closing and not (rpc.unsent or rpc.outbox)
                http2.send_data(rpc.id, data, end_stream=is_end)
                room -= len(data)
                self._since_ping += len(data)
                if self._since_ping >= self._pings[2]:
                    self._ping(rpc.id)
            del self._writing[rpc]
            if rpc.unsent or rpc.outbox:
                self._writing[rpc] = None
            if room <= 0:
                return

    def _begin(self, rpc: Rpc, line: Line) -> bool:
        if len(self._open) >= self._http2.remote_settings.max_concurrent_streams:
            return False
        rpc.id = self._http2.get_next_available_stream_id()
        self._open[rpc.id] = rpc
        headers = [
            (":method", "POST"),
            (":scheme", "https" if line.tls else "http"),
            (":path", f"/weir.v1.{rpc.method}"),
            (":authority", line.authority),
            ("te", "trailers"),
            ("content-type", "application/grpc"),
        ]
        self._http2.send_headers(rpc.id, headers + rpc.headers)
        return True

    def _ping(self, after_data_of: int = 0) -> None:
        self._http2.ping(after_data_of.to_bytes(8, "big"))
        self._since_ping = 0

    def _forget(self, rpc: Rpc) -> None:
        self._rpcs.discard(rpc)
        self._writing.pop(rpc, None)
        stream = self._open.pop(rpc.id, None) and self._http2.streams.get(rpc.id)
        if stream and not stream.closed:
            self._http2.reset_stream(rpc.id, ErrorCodes.CANCEL)

    def _run(
        self, tls: Callable[[], ssl.SSLContext | None], on_connect: Callable[[bool], None]
    ) -> None:
        try:
            line = self._dialer.dial(tls(), self._http2.data_to_send())
            try:
                on_connect(self._dialer.has_choice)
                self._serve(line)
            finally:
                with self._lock:
                    self._line = None
                    line.socket.close()
        except Exception as error:
            failure = error if isinstance(error, WeirError) else Unavailable(str(error))
            self._error = self._error or failure
        if not self.is_inherited:  # A greenlet outlasts a fork.
            with self._lock:
                rpcs, self._rpcs = self._rpcs, set()
                self._open.clear()
                self._writing.clear()
            for rpc in rpcs:
                rpc.listener(rpc, self._error or Unavailable("it has closed the connection"))

    def _serve(self, line: Line) -> None:
        self._pings = _PINGS_WITH_CHOICE if self._dialer.has_choice else _PINGS
        ping_after, give_up_after, _ = self._pings
        has_pinged, now, check_at, is_heard = False, 0.0, 0.0, True
        self._tell(self._read(line.received))
        self._line = line
        while not self._error:
            with self._lock:
                if is_heard:
                    has_pinged, check_at = False, time.monotonic() + ping_after
                elif now >= check_at:
                    if has_pinged:
                        raise Unavailable("it has stopped answering")
                    self._ping()
                    has_pinged, check_at = True, time.monotonic() + give_up_after
                # What it has last said may still be unread, and reading finds the break too.
                with contextlib.suppress(ConnectionError):
                    self._write(line)
                is_writing = bool(self._unwritten)
            if self._going_away and not self._rpcs:
                raise Unavailable("it is going away")
            if _wait(line.socket, is_writing, self._bell, check_at - time.monotonic()):
                self._bell.recv(4096)
            if self.is_inherited:
                return
            now = time.monotonic()  # Before reading, as this thread may be held up at any point.
            try:
                data, is_heard = line.socket.recv(_CHUNK), True
            except BlockingIOError:
                data, is_heard = b"", False
            if data:
                self._tell(self._read(line.tls.decrypt(data) if line.tls else data))
            elif is_heard:
                raise Unavailable("it has closed the connection")

    def _tell(self, news: _News) -> None:
        for rpc, item in news:
            try:
                rpc.listener(rpc, item)
            except DecodeError as error:
                self.cancel(rpc)
                rpc.listener(rpc, WeirError(f"{rpc.method} has a bad answer: {error}"))

    @locked
    def _read(self, data: bytes) -> _News:
        news: _News = []
        if self._error:  # A caller may have been interrupted in the middle of a frame.
            return news

        def end(rpc: Rpc, ending: bytes | WeirError) -> None:
            self._forget(rpc)
            news.append((rpc, ending))

        event: Any
        for event in self._http2.receive_data(data):
            if isinstance(event, events.DataReceived):
                self._http2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            if isinstance(event, events.ConnectionTerminated):
                self._going_away = True
                for each in list(self._rpcs):
                    if not 0 < each.id <= (event.last_stream_id or 0):
                        end(each, Unavailable("it is going away"))
            elif isinstance(event, events.PingAckReceived):
                if rpc := self._open.get(int.from_bytes(event.ping_data or b"", "big")):
                    rpc.moved_at = time.monotonic()
            elif not (rpc := self._open.get(getattr(event, "stream_id", 0))):
                continue
            elif isinstance(event, events.DataReceived):
                rpc.moved_at = time.monotonic()
                news += ((rpc, message) for message in rpc.messages_in(event.data))
            elif isinstance(event, events.ResponseReceived | events.TrailersReceived):
                headers = dict(event.headers)
                if event.stream_ended or headers.get(b":status") != b"200":
                    end(rpc, rpc.ending(headers))
            elif getattr(event, "error_code", None) == ErrorCodes.ENHANCE_YOUR_CALM:
                end(rpc, Unavailable("it has no memory for the requests that are arriving"))
            elif isinstance(event, events.StreamEnded | events.StreamReset):
                end(rpc, Unavailable("it has cut the call short"))
        return news


def _wait(sock: socket.socket, is_writing: bool, bell: socket.socket, timeout: float) -> bool:
    """Returns whether the bell has rung."""
    timeout = max(timeout, 0)
    if not hasattr(select, "poll"):  # Which is better, as `select` fails with over 1,024 files.
        return bell in select.select([sock, bell], [sock] * is_writing, [], timeout)[0]
    poll = select.poll()
    poll.register(sock, select.POLLIN | select.POLLOUT * is_writing)
    poll.register(bell, select.POLLIN)
    return any(fd == bell.fileno() for fd, _ in poll.poll(timeout * 1000))
