"""What both SDKs' connections must do, over links that are slow, frozen, locked or not gRPC."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import unittest
from pathlib import Path

from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import RequestReceived
from hyperframe.frame import GoAwayFrame

from tests.harness.peers import Proxy, Upstream, in_background
from tests.harness.processes import PATIENCE, ROOT, Process, eventually, main, run

WEIR = os.environ["WEIR"]
GRPC = [(":status", "200"), ("content-type", "application/grpc")]


class SlowProxy(Proxy):
    """What it has not yet passed on waits in the sockets' buffers, as before a slow link."""

    def __init__(self, address, megabits):
        self.seconds_per_byte = 8 / (megabits * 1e6)
        super().__init__(address)

    def forward(self, source, sink, number):
        free_at = 0
        with source, contextlib.suppress(OSError):
            while data := source.recv(16384):
                free_at = max(free_at, time.monotonic() - 0.01) + len(data) * self.seconds_per_byte
                time.sleep(max(0, free_at - time.monotonic()))
                sink.sendall(data)


class Scripted:
    """An HTTP/2 server that gives each request to the next of `answers`."""

    def __init__(self, *answers):
        self.answers, self.connections = list(answers), 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        in_background(self.accept)

    def accept(self):
        with contextlib.suppress(OSError):
            while sock := self.listener.accept()[0]:
                self.connections += 1
                in_background(self.serve, sock)

    def serve(self, sock):
        http2 = H2Connection(H2Configuration(client_side=False))
        http2.initiate_connection()
        with sock, contextlib.suppress(OSError):
            while data := sock.recv(65536):
                for event in http2.receive_data(data):
                    if isinstance(event, RequestReceived):
                        sock.sendall(http2.data_to_send())
                        self.answers.pop(0)(http2, event.stream_id, sock)
                sock.sendall(http2.data_to_send())


def headers_only(*headers):
    return lambda http2, id, _: http2.send_headers(id, headers, end_stream=True)


def count_of_seven(http2, id, _):
    http2.send_headers(id, GRPC)
    for byte in b"\0\0\0\0\2\x08\7":
        http2.send_data(id, bytes([byte]))
    http2.send_headers(id, [("grpc-status", "0")], end_stream=True)


class Connections:
    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.address = "127.0.0.1:0"

    def options(self, **variables):
        common = {"WEIR_ADDRESS": self.address, "PYTHONPATH": f"{ROOT}/sdk/python"}
        return {"cwd": ROOT, "env": os.environ | common | variables}

    def start(self, *command, **variables):
        process = Process(*command, **self.options(**variables))
        self.addCleanup(process.kill)
        return process

    def start_coordinator(self, *flags):
        places = ["--data", self.home / "data", "--listen", self.address, "--http", "127.0.0.1:0"]
        self.coordinator = self.start(WEIR, "coordinator", *places, *flags)
        self.address = self.coordinator.expect(r"is ready address=(\S+)")

    def start_worker(self, **variables):
        worker = self.start(*self.worker, "--slots", "16", **variables)
        worker.expect("connected to the coordinator")
        return worker

    def start_caller(self, patience=30, **variables):
        self.log = self.home / "log"
        self.caller = subprocess.Popen(
            [*self.client, str(patience)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.enterContext(self.log.open("w")),
            text=True,
            **self.options(**variables),
        )
        self.enterContext(self.caller)
        self.addCleanup(self.caller.kill)
        watchdog = threading.Timer(PATIENCE, self.caller.kill)
        watchdog.start()
        self.addCleanup(watchdog.cancel)

    def tell(self, line):
        print(line, file=self.caller.stdin, flush=True)

    def answer(self):
        return self.caller.stdout.readline().strip()

    def ask(self, line):
        self.tell(line)
        return self.answer()

    def proxy(self, kind=Proxy, *more):
        proxy = kind(self.address, *more)
        self.enterContext(proxy.sockets)
        self.addCleanup(proxy.listener.shutdown, socket.SHUT_RDWR)
        return proxy

    def unused_address(self):
        """Its port is kept, and refuses connections."""
        sock = self.enterContext(socket.socket())
        sock.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{sock.getsockname()[1]}"

    def echo_slowly(self, megabits, jobs):
        self.start_coordinator()
        proxies = [self.proxy(SlowProxy, megabits) for _ in range(2)]
        lists = [f"{self.unused_address()},{proxy.address}" for proxy in proxies]
        self.start_worker(WEIR_ADDRESS=lists[0])
        self.start_caller(WEIR_ADDRESS=lists[1])
        self.assertEqual(self.ask(f"echo {jobs} 1000000"), "the same")
        self.assertEqual([proxy.connections for proxy in proxies], [1, 1])

    def test_a_megabyte_goes_each_way_at_4_megabits(self):
        self.echo_slowly(4, jobs=1)

    def test_ten_megabytes_go_each_way_at_20_megabits(self):
        self.echo_slowly(20, jobs=10)

    def test_a_frozen_address_is_left_for_another(self):
        self.start_coordinator()
        first, second = self.proxy(), self.proxy()
        second.silence(new_ones_too=True)
        self.start_caller(patience=5, WEIR_ADDRESS=f"{second.address}, {first.address}")
        self.assertEqual(self.ask("count"), "0")
        first.silence(new_ones_too=True)
        second.silence(new_ones_too=False)
        self.assertEqual(self.ask("submit any 0s"), "created 1")
        self.caller.stdin.close()
        self.assertEqual((self.caller.wait(), self.log.read_text()), (0, ""))

    def test_a_first_call_waits_for_the_coordinator_and_says_why(self):
        self.start_coordinator()
        for line, answer in (
            ("submit any 0s", "created 1"),
            ("wait 9", "NotFound: there is no job 9"),
        ):
            self.coordinator.kill()
            self.start_caller()
            self.tell(line)
            eventually("it warns", self.log.read_text)
            time.sleep(1)
            self.start_coordinator()
            self.assertIn(answer, self.answer())
            (warning,) = self.log.read_text().splitlines()
            self.assertRegex(warning, f"{self.address}; start one with `weir dev`.*trying for 30 s")

    def test_patience_ends_but_not_that_of_a_wait_that_has_begun(self):
        self.start_caller(patience=0.2, WEIR_ADDRESS=self.unused_address())
        for line in "count", "submit any 0s", "echo 1 1", "wait 1":
            self.assertRegex(self.ask(line), "^Unavailable: cannot reach .*(?i:refused)")
        away = headers_only(*GRPC, ("grpc-status", "14"))
        back = headers_only(*GRPC, ("grpc-status", "3"), ("grpc-message", "back"))
        server = Scripted(*[away] * 5, back)
        self.enterContext(server.listener)
        self.start_caller(patience=0.2, WEIR_ADDRESS=server.address)
        self.assertEqual(self.ask("wait 1"), "Invalid: back")

    def test_forms_of_address(self):
        self.address = "[::]:0"
        self.start_coordinator("--insecure")
        port = self.address.rpartition(":")[2]
        has_ipv6 = (
            Path("/proc/net/if_inet6").exists() and "lo" in Path("/proc/net/if_inet6").read_text()
        )
        for address in f"localhost:{port}", *[f"[::1]:{port}"] * has_ipv6:
            self.start_caller(WEIR_ADDRESS=address)
            self.assertEqual(self.ask("count"), "0")
        self.start_caller(WEIR_ADDRESS="grpc://ann:secret@one:1")
        self.assertRegex(self.ask("count"), "^Invalid: address: write .grpc://one:1. as HOST:PORT$")
        upstream = self.enterContext(Upstream())
        self.start_caller(patience=0, WEIR_ADDRESS=upstream.address)
        self.assertIn("does not speak gRPC", self.ask("count"))
        upstream.shutdown()

    def test_what_proxies_answer(self):
        def going_away(http2, id, sock):
            sock.sendall(GoAwayFrame(last_stream_id=id).serialize())
            count_of_seven(http2, id, sock)

        server = Scripted(
            headers_only(*GRPC, ("grpc-status", "3"), ("grpc-message", "100%25 caf%C3%A9 %zz")),
            headers_only((":status", "503")),
            headers_only((":status", "403")),
            lambda http2, id, _: http2.reset_stream(id, 7),
            lambda http2, id, _: http2.reset_stream(id, 11),
            going_away,
            count_of_seven,
        )
        self.enterContext(server.listener)
        self.start_caller(patience=0, WEIR_ADDRESS=server.address)
        self.assertEqual(self.ask("count"), "Invalid: 100% café %zz")
        self.assertRegex(self.ask("count"), "^Unavailable: .*HTTP 503")
        self.assertRegex(self.ask("count"), "^NotAllowed: .*HTTP 403")
        self.assertRegex(self.ask("count"), "^Unavailable: ")
        self.assertRegex(self.ask("count"), "^Unavailable: .*no memory for the requests")
        self.assertEqual((self.ask("count"), server.connections), ("7", 1))
        self.assertEqual((self.ask("count"), server.connections), ("7", 2))

    def test_renewed_tls_files_are_read_once_they_are_whole(self):
        def make(name):
            request = f"""req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}
                -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"""
            run("openssl", *request.split(), cwd=self.home)
            return self.home / f"{name}.pem", self.home / f"{name}.key"

        def restart(pem, key):
            self.coordinator.kill()
            self.start_coordinator("--tls-cert", pem, "--tls-key", key, "--tls-client-ca", pem)

        old, new = make("old"), make("new")
        ca, cert, key = (self.home / name for name in ("ca", "cert", "key"))
        for source, target in (old[0], ca), (old[0], cert), (old[1], key):
            shutil.copy(source, target)
        files = {"WEIR_TLS_CA": str(ca), "WEIR_TLS_CERT": str(cert), "WEIR_TLS_KEY": str(key)}
        self.start_coordinator()
        restart(*old)
        self.start_caller(0, WEIR_ADDRESS=self.address.replace("127.0.0.1", "localhost"), **files)
        self.assertRegex(self.ask("count"), "^Unavailable: .*Hostname")
        self.start_caller(**files)
        self.assertEqual(self.ask("count"), "0")
        shutil.copy(new[0], cert)
        restart(*old)
        self.assertEqual(self.ask("count"), "0")
        shutil.copy(new[1], key)
        ca.write_text(new[0].read_text() + old[0].read_text()[:300])
        restart(*old)
        self.assertEqual(self.ask("count"), "0")
        shutil.copy(new[0], ca)
        restart(*new)
        self.assertEqual(self.ask("count"), "0")
        (warning,) = self.log.read_text().splitlines()
        self.assertIn("keeping the old TLS files", warning)
        key.unlink()
        self.start_caller(**files)
        self.assertRegex(self.ask("count"), f"^Invalid: .*cannot use {cert} with {key}")

    def test_a_job_that_submits_its_own_key_gets_a_follow_up(self):
        self.start_coordinator()
        self.start_worker()
        self.start_caller()
        self.assertEqual(self.ask("again"), "1 created 2")
        script = f"echo submit own 1h | {' '.join(self.client)} 30"
        self.start(WEIR, "worker", "--type", "own", "--", "sh", "-c", script)
        said = run(WEIR, "submit", "own", "--raw", "", "--key", "k", "--wait", **self.options())
        self.assertEqual(said.strip(), "created 4")


class Python(Connections, unittest.TestCase):
    client = ["/usr/bin/python3", "tests/sdk/caller.py"]
    worker = ["/usr/bin/python3", "-m", "weir", "tests.sdk.caller"]


class TypeScript(Connections, unittest.TestCase):
    client = ["node", "tests/sdk/caller.mjs"]
    worker = ["node", "sdk/typescript/dist/worker/cli.js", "tests/sdk/caller.mjs"]


if __name__ == "__main__":
    main()
