"""What workers talk to in the tests, other than a coordinator."""

import contextlib
import http.server
import socket
import threading


def in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


class Proxy:
    """Forwards connections, until it is told to drop their bytes without closing them."""

    def __init__(self, address):
        host, port = address.split(":")
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.sockets = contextlib.ExitStack()
        self.sockets.enter_context(self.listener)
        self.connections = 0
        self.silent_until = 0
        in_background(self.accept, (host, int(port)))

    def silence(self, new_ones_too):
        self.silent_until = float("inf") if new_ones_too else self.connections

    def accept(self, target):
        with contextlib.suppress(OSError):
            while True:
                near = self.sockets.enter_context(self.listener.accept()[0])
                far = self.sockets.enter_context(socket.create_connection(target))
                self.connections += 1
                in_background(self.forward, near, far, self.connections)
                in_background(self.forward, far, near, self.connections)

    def forward(self, source, sink, number):
        with source, contextlib.suppress(OSError):
            while data := source.recv(65536):
                if number > self.silent_until:
                    sink.sendall(data)


class Upstream(http.server.ThreadingHTTPServer):
    """Records its requests. It answers with the statuses in `script`, and then with 200."""

    def __init__(self, script=()):
        self.script, self.requests = list(script), []
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        in_background(self.serve_forever)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests.append(self.rfile.read(int(self.headers["Content-Length"] or 0)))
            self.send_response(self.server.script.pop(0) if self.server.script else 200)
            self.end_headers()
            self.wfile.write(b"answer\n")

        do_POST = do_GET

        def log_message(self, *_):
            pass
